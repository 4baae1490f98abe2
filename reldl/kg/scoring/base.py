"""What every scoring function has: a vector for each entity, and a way to ask which tails fit a head and relation."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from reldl.kg.settings import Settings


class Scorer(nn.Module):
    """A higher score is a likelier fact. By default it is the dot product of `query` and the tail's vector.

    Methods take entity vectors, not positions, so a batch looks each entity up once, and an encoder can supply
    them by overriding `vectors`. Relations are positions, reciprocals included.
    """

    defaults: ClassVar[Settings] = Settings()
    """How it trains best, before the graph's size is taken into account."""
    spread: ClassVar[float] = 1e-3
    """The standard deviation of the first weights."""
    tolerates_bfloat16: ClassVar[bool] = True
    """Whether training may round the inputs and results of matrix products to 8 bits of precision."""

    def __init__(self, entities: int, relations: int, dim: int) -> None:
        super().__init__()
        self.entity = nn.Parameter(self.spread * torch.randn(entities, dim))
        self.relation = nn.Parameter(self.spread * torch.randn(relations, dim))

    def vectors(self, entities: Tensor | None = None) -> Tensor:
        """[n, dim] for some entities, whose gradient is then sparse, or for all."""
        return self.entity if entities is None else nn.functional.embedding(entities, self.entity, sparse=True)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        """[b, dim], [b] -> [b, dim]: what the tails are compared with."""
        raise NotImplementedError

    def against(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """[b, dim], [b], [n, dim] -> [b, n]: every query's score for every tail."""
        return queries @ tails.T

    def paired(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """[b, dim], [b], [b, dim] -> [b]: each query's score for its own tail."""
        return (queries * tails).sum(1)

    def relation_scores(self, heads: Tensor, tails: Tensor) -> Tensor | None:
        """[b, dim], [b, dim] -> [b, relations], where that is cheap: for relation prediction as a second loss."""
        return None

    def penalty(self, vectors: Tensor) -> Tensor:
        """[n, dim] -> [n]: the N3 norm of entity or relation vectors."""
        return Cubes.apply(vectors, False)

    def relation_penalty(self) -> Tensor:
        return self.penalty(self.relation)

    def forward(self, heads: Tensor, relations: Tensor) -> Tensor:
        """[b], [b] -> [b, entities]: every entity's score as the tail."""
        vectors = self.vectors()
        return self.against(self.query(vectors[heads], relations), relations, vectors)


class DistanceScorer(Scorer):
    """The score is minus the Euclidean distance from the query to the tail, which one matrix product gives for all."""

    spread = 0.05

    def against(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return negative_distance(queries, tails, tails.square().sum(1), queries.square().sum(1))

    def paired(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return -(queries - tails).norm(dim=1)


def negative_distance(queries: Tensor, tails: Tensor, tail_squares: Tensor, query_squares: Tensor) -> Tensor:
    """-sqrt(|q|^2 + |t|^2 - 2 q.t). The floor keeps the root's gradient finite."""
    squares = (query_squares[:, None] + tail_squares).add_(queries @ tails.T, alpha=-2)
    return -squares.clamp_min(1e-8).sqrt()


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The product of complex vectors, stored with each real part beside its imaginary part."""
    return torch.view_as_real(as_complex(left) * as_complex(right)).flatten(1)


def as_complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(vectors.unflatten(1, (-1, 2)))


class Cubes(torch.autograd.Function):
    """Each row's sum of cubed moduli. It runs over a whole table at every step, and autograd's version is slow."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, are_complex: bool) -> Tensor:
        if are_complex:
            numbers = as_complex(vectors)
            moduli = (numbers.real * numbers.real).addcmul_(numbers.imag, numbers.imag).sqrt_()
            scaled = torch.view_as_real(numbers * moduli).flatten(1)
        else:
            scaled = vectors.abs().mul_(vectors)
        context.save_for_backward(scaled)
        return (scaled * vectors).sum(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * (3 * gradient[:, None]), None

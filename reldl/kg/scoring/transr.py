"""TransR (Lin et al., 2015): -|M h + r - M t|, with a matrix M for each relation.

Expresses antisymmetry, inverses, composition and one-to-many relations, since M can ignore whatever tells two entities
apart. That gives symmetry too, but only together with each entity's fact with itself.
"""

import torch
from torch import Tensor, nn

from reldl.kg.scoring.base import DistanceScorer, negative_distance
from reldl.kg.settings import Settings


class TransR(DistanceScorer):
    defaults = Settings(dim=32, regularization=0)

    def __init__(self, entities: int, relations: int, dim: int) -> None:
        super().__init__(entities, relations, dim)
        self.projection = nn.Parameter(torch.eye(dim).repeat(relations, 1, 1))

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return self._project(heads, relations) + self.relation.index_select(0, relations)

    def against(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """q.(M t) is (M'q).t, so only the tails' lengths need working out for each relation."""
        distinct, which = relations.unique(return_inverse=True)
        squares = torch.stack([(tails @ matrix.T).square().sum(1).float() for matrix in self.projection[distinct]])
        back = self._project(queries, relations, transposed=True)
        return negative_distance(back, tails, squares.index_select(0, which), queries.square().sum(1))

    def paired(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return super().paired(queries, relations, self._project(tails, relations))

    def _project(self, vectors: Tensor, relations: Tensor, transposed: bool = False) -> Tensor:
        """One product for each distinct relation, which is quicker than copying a matrix for each vector."""
        order = relations.argsort(stable=True)
        distinct, counts = relations[order].unique_consecutive(return_counts=True)
        matrices = self.projection[distinct] if transposed else self.projection[distinct].mT
        groups = zip(vectors.index_select(0, order).split(counts.tolist()), matrices, strict=True)
        return torch.cat([group @ matrix for group, matrix in groups]).index_select(0, order.argsort()).float()

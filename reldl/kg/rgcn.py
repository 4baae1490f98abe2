"""R-GCN (Schlichtkrull et al., 2018) as an encoder: an entity's vector is worked out from its neighbours' vectors."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from reldl.errors import ModelError
from reldl.kg.batches import Batch, Batches
from reldl.kg.graph import Graph, Ids
from reldl.kg.losses import Objective
from reldl.kg.scoring.distmult import DistMult
from reldl.kg.settings import Settings

LAYERS = 2
BLOCK = 2
"""The side of the blocks of a relation's matrix. It divides every `dim`."""
MOST_FACTS = 1_000_000
"""Every step encodes the whole graph."""


class Layer(nn.Module):
    """W x_i + (1 / c_i) sum_r sum_j W_r x_j, where W_r is block-diagonal and c_i counts the messages to i."""

    def __init__(self, relations: int, dim: int) -> None:
        super().__init__()
        self.own = nn.Linear(dim, dim, bias=False)
        self.blocks = nn.Parameter(torch.randn(relations, BLOCK, BLOCK, dim // BLOCK) / BLOCK**0.5)

    def forward(self, x: Tensor, messages: "Messages") -> Tensor:
        """Neighbours are summed for each entity and relation first, so a matrix is applied once to each such pair."""
        sums = nn.functional.embedding_bag(
            messages.senders, x, messages.starts, mode="sum", per_sample_weights=messages.shares
        )
        turned = (self.blocks.index_select(0, messages.relations) * sums.view(len(sums), 1, BLOCK, -1)).sum(2)
        return self.own(x).index_add(0, messages.receivers, turned.flatten(1))


class Messages:
    """Facts (receiver, relation, sender), sorted, as the layers take them."""

    def __init__(self, facts: Ids, device: torch.device) -> None:
        self.facts = facts
        receivers, relations, senders = facts.T
        starts = np.flatnonzero((np.diff(receivers, prepend=-1) != 0) | (np.diff(relations, prepend=-1) != 0))
        shares = (1 / np.bincount(receivers)[receivers]).astype(np.float32)
        self.receivers, self.relations, self.starts, self.senders, self.shares = (
            torch.from_numpy(np.ascontiguousarray(array)).to(device)
            for array in (receivers[starts], relations[starts], starts, senders, shares)
        )


class RGCN(DistMult):
    """Leaving training mode encodes every entity from all the training facts. Those vectors are scored and saved."""

    defaults = Settings(
        dim=128,
        learning_rate=0.01,
        batch_size=256,
        tails_per_question=8,
        regularization=0.005,
        relation_prediction=0,
        dropout=0.2,
    )
    spread = 0.5
    encoded: Tensor

    def __init__(self, entities: int, relations: int, dim: int) -> None:
        super().__init__(entities, relations, dim)
        self.layers = nn.ModuleList(Layer(relations, dim) for _ in range(LAYERS))
        self.register_buffer("encoded", torch.zeros(entities, dim))
        self._facts = self._keys = self._sent = np.empty((0, 3), np.int64)

    def losses(self, batches: Batches, done: int = 0) -> Iterator[Tensor]:
        graph, objective = batches.graph, Objective(self, batches, self.entity.device)
        if len(graph.train) > MOST_FACTS:
            raise ModelError(
                f"rgcn takes {MOST_FACTS:,} training facts at most, and there are {len(graph.train):,}. "
                "Use the model complex."
            )
        self._facts = np.unique(graph.both_ways(graph.train), axis=0)
        self._keys = self._key(self._facts)

        def loss(batch: Batch) -> Tensor:
            self._sent = self._without(batch, graph)
            return objective(batch)

        return map(loss, batches.after(done))

    def vectors(self, entities: Tensor | None = None) -> Tensor:
        x = self._encode(self._sent) if self.training else self.encoded
        return x if entities is None else x.index_select(0, entities)

    def train(self, mode: bool = True) -> Self:
        if not mode and len(self._facts):
            with torch.no_grad():
                self.encoded = self._encode(self._facts)
        return super().train(mode)

    def _encode(self, facts: Ids) -> Tensor:
        messages, x = Messages(facts, self.entity.device), self.entity
        for number, layer in enumerate(self.layers):
            x = layer(x.relu() if number else x, messages)
        return x

    def _without(self, batch: Batch, graph: Graph) -> Ids:
        """A fact that the batch is scored on carries no message, in either direction.

        Otherwise the network would learn to look for the edge, which no test fact has.
        """
        scored = np.stack([batch.heads[batch.rows], batch.relations[batch.rows], batch.tails], axis=1)
        both = graph.both_ways(scored)
        both[:, 1] %= len(self.relation)
        return np.delete(self._facts, np.searchsorted(self._keys, self._key(both)), axis=0)

    def _key(self, facts: Ids) -> Ids:
        return (facts[:, 0] * len(self.relation) + facts[:, 1]) * len(self.entity) + facts[:, 2]

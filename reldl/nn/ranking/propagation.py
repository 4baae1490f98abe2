"""Networks that spread learned vectors over the whole graph of entities and items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from reldl.database.database import Rows
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.parts import GAIN, RankingNetwork
from reldl.nn.rows import tensor


class Propagation(RankingNetwork):
    """Maps vectors E [nodes, channels] and a symmetric, normalised adjacency A to the vectors of the wanted nodes."""

    def __init__(self, slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(slots, config.channels)
        self.depth = config.depth

    def inputs(self, entity_slots: Rows, item_slots: Rows, nodes: Rows) -> Tensor:
        """E, for nodes that are numbered as in `Snapshot.adjacency`."""
        entities, items = self.vectors("entities"), self.vectors("items")
        slots = np.concatenate([entity_slots, item_slots])[nodes]
        index = items.index(slots) + len(entities.weight) * tensor(nodes >= len(entity_slots), items.weight)
        return (GAIN * torch.cat([entities.weight, items.weight])).index_select(0, index)


class LightGCNNetwork(Propagation):
    """The mean of E, A E, ..., A^depth E (He et al., 2020)."""

    def forward(self, x: Tensor, adjacency: sparse.csr_array, wanted: Tensor) -> Tensor:
        edges, layers = _edges(adjacency, x), [x.index_select(0, wanted)]
        for _ in range(self.depth):
            x = _Spread.apply(x, *edges)
            layers.append(x.index_select(0, wanted))
        return torch.stack(layers).mean(dim=0)


class NGCFNetwork(Propagation):
    """E' = LeakyReLU((A E + E) W1 + (A E * E) W2), with all layers side by side (Wang et al., 2019).

    The output has each layer after the first at unit length. Messages are dropped out there alone.
    """

    def __init__(self, slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(slots, config)
        self.sums = nn.ModuleList(nn.Linear(config.channels, config.channels) for _ in range(self.depth))
        self.products = nn.ModuleList(nn.Linear(config.channels, config.channels, False) for _ in range(self.depth))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, adjacency: sparse.csr_array, wanted: Tensor) -> Tensor:
        edges, layers = _edges(adjacency, x), [x.index_select(0, wanted)]
        for layer, (sums, products) in enumerate(zip(self.sums, self.products, strict=True), 1):
            spread = _Spread.apply(x, *edges)
            if last := layer == self.depth:  # no later layer reads the other nodes
                x, spread = x.index_select(0, wanted), spread.index_select(0, wanted)
            x = functional.leaky_relu(sums(spread + x) + products(spread * x), 0.2)
            layers.append(functional.normalize(self.dropout(x if last else x.index_select(0, wanted))))
        return torch.cat(layers, dim=1)


def _edges(adjacency: sparse.csr_array, like: Tensor) -> list[Tensor]:
    return [tensor(part, like) for part in (adjacency.indices, adjacency.indptr[:-1], adjacency.data)]


class _Spread(torch.autograd.Function):
    """A x for a symmetric A, whose gradient is the same product and so needs no transpose."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, indices: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(indices, starts, weights)
        return functional.embedding_bag(
            indices, x.detach().contiguous(), starts, mode="sum", per_sample_weights=weights
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return _Spread.apply(gradients[0], *ctx.saved_tensors), None, None, None

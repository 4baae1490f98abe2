"""PinSAGE's network (Ying et al., 2018): convolutions over the items that random walks visit most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from reldl.database.database import Rows
from reldl.inputs.batches import Batch, Layout
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.parts import RankingNetwork, pooled
from reldl.nn.rows import RowEmbedding, tensor


@dataclass(frozen=True)
class Block:
    """One layer's inputs, as positions among the items of the layer below."""

    own: Rows
    """[items]"""
    neighbors: Rows
    """[items, T]"""
    visits: Rows
    """[items, T], and 0 for padding."""


class ImportanceConv(nn.Module):
    """n_u = sum_v a_v ReLU(Q h_v), where a_v is v's share of the visits; h_u' = ReLU(W [h_u, n_u]) at unit length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.message, self.update = nn.Linear(channels, channels), nn.Linear(2 * channels, channels)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        targets, places = np.nonzero(block.visits)
        shares = block.visits[targets, places] / block.visits.sum(axis=1)[targets]
        near = pooled(self.message(x).relu_(), block.neighbors[targets, places], shares, targets, len(block.own))
        joined = torch.cat([x.index_select(0, tensor(block.own, x)), near], dim=1)
        return functional.normalize(self.update(joined).relu_())


class PinSAGENetwork(RankingNetwork):
    """Embeds items from their columns and keyed vectors. An entity is the mean of its latest items, rescaled."""

    def __init__(self, layout: Layout, slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(slots, channels := config.channels)
        self.embed = RowEmbedding.of(layout, layout.entity, channels)
        self.convs = nn.ModuleList(ImportanceConv(channels) for _ in range(config.depth))
        self.out = nn.Linear(channels, channels)
        self.query = nn.Linear(channels, channels)
        self.query.weight.data = 2 * torch.eye(channels)

    def forward(self, batch: Batch, slots: Rows, blocks: Sequence[Block]) -> Tensor:
        """An item's own input is added to the result, which keeps apart items that have the same neighbours."""
        own = x = self.embed(batch) + self.vectors("items")(slots)
        kept = np.arange(len(x))
        for conv, block in zip(self.convs, blocks, strict=True):
            x, kept = conv(x, block), kept[block.own]
        return own.index_select(0, tensor(kept, x)) + self.out(x)

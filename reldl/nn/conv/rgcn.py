"""R-GCN: Schlichtkrull and others, "Modeling Relational Data with Graph Convolutional Networks" (2018)."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import RGCNConv

from reldl.nn.conv.base import Convolution, Neighbors, edges


class _RGCN(Convolution):
    """W x_i + b + sum_r W_r mean_j x_j, where the matrices W_r have fewer parameters than entries."""

    decomposition: ClassVar[dict[str, int]]

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.conv = RGCNConv(channels, channels, relations, aggr="sum", **self.decomposition)

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        messages = torch.cat([neighbors.x * neighbors.shares() for neighbors in relations])
        types = torch.cat([torch.full_like(neighbors.target, r) for r, neighbors in enumerate(relations)])
        return self.conv((messages, x), edges(torch.cat([neighbors.target for neighbors in relations])), types)


class BasisRGCN(_RGCN):
    """W_r = sum_b a_rb V_b, with two bases V_b that a table's relations share."""

    decomposition: ClassVar = {"num_bases": 2}


class BlockRGCN(_RGCN):
    """W_r is block-diagonal, with four blocks."""

    decomposition: ClassVar = {"num_blocks": 4}

"""GIN: Xu, Hu, Leskovec and Jegelka, "How Powerful are Graph Neural Networks?" (2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.nn import GINConv

from reldl.nn.conv.base import Convolution, Neighbors, edges


class GIN(Convolution):
    """sum_r MLP_r((1 + eps_r) x_i + sum_j x_j), with eps_r learned."""

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.convs = nn.ModuleList(
            GINConv(
                nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels)), train_eps=True
            )
            for _ in range(relations)
        )

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        out = torch.zeros_like(x)
        for conv, neighbors in zip(self.convs, relations, strict=True):
            out = out + conv((neighbors.weighed(neighbors.x), x), edges(neighbors.target))
        return out

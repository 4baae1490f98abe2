"""GCN: Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks" (2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reldl.nn.conv.base import Convolution, Neighbors, scatter_sum


class GCN(Convolution):
    """sum_r (D^-1/2 (A_r + I) D^-1/2 X W_r + b_r) at the targets, where A_r joins each neighbour to its target.

    Degrees are those of the sampled tree, since a row's degree in the database would count its future.
    PyG's layer has no form for two sets of nodes, and would transform every neighbour.
    """

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.linears = nn.ModuleList(nn.Linear(channels, channels) for _ in range(relations))

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        out = torch.zeros_like(x)
        for linear, neighbors in zip(self.linears, relations, strict=True):
            weights, degrees = neighbors.weights[:, None], 1 + neighbors.degrees()[:, None]
            gathered = scatter_sum(neighbors.x * (weights * (1 + weights).rsqrt()), neighbors.target, len(x))
            out = out + linear(x / degrees + gathered * degrees.rsqrt())
        return out

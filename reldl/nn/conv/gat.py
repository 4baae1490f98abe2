"""GAT: Veličković and others, "Graph Attention Networks" (2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from reldl.nn.conv.base import HEADS, Convolution, Neighbors, attend, by_head


class GAT(Convolution):
    """b + sum_r sum_j a_ij W_r x_j for each head, where j runs over i and its neighbours in relation r.

    a_ij = softmax_j leaky_relu(u_r . W_r x_i + v_r . W_r x_j). PyG's layer cannot weigh a term of that softmax.
    """

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.linears = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in range(relations))
        self.attention = nn.Parameter(torch.randn(relations, 2, HEADS, channels // HEADS) * (HEADS / channels) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        out, targets = self.bias.expand_as(x), len(x)
        for linear, (u, v), neighbors in zip(self.linears, self.attention, relations, strict=True):
            values = by_head(linear(torch.cat([x, neighbors.x])))
            target = torch.cat([torch.arange(targets, device=x.device), neighbors.target])
            scores = functional.leaky_relu((values[:targets] * u).sum(2)[target] + (values * v).sum(2), 0.2)
            out = out + attend(scores, values, torch.cat([x.new_ones(targets), neighbors.weights]), target, targets)
        return out

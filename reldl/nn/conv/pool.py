"""reldl's default convolution: pool each history by sum and by attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reldl.nn.conv.base import HEADS, Convolution, Neighbors, scatter_sum


class PoolConv(Convolution):
    """W [x_i, then for each relation: sum_j x_j / 8, sum_j a_j x_j, log(1 + total_i)].

    The sum tells how much happened, and attention finds the few rows that matter. Each head weighs its own
    slice of the channels: a_j = e_j / (1 + sum_k e_k) with e_j = exp(6 tanh(q . x_j / 6)). The 1 lets a head
    attend to nothing. All matrix products but q run once a target, not once a neighbour.
    """

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.queries = nn.ModuleList(nn.Linear(channels, HEADS) for _ in range(relations))
        self.mix = nn.Linear(channels + relations * (2 * channels + 1), channels)

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        targets, channels = x.shape
        parts = [x]
        for query, neighbors in zip(self.queries, relations, strict=True):
            scores = neighbors.weighed(torch.exp(6 * torch.tanh(query(neighbors.x) / 6)))
            weighted = (neighbors.x.view(-1, HEADS, channels // HEADS) * scores[..., None]).view(-1, channels)
            attended = scatter_sum(weighted, neighbors.target, targets).view(targets, HEADS, channels // HEADS)
            parts += [
                scatter_sum(neighbors.weighed(neighbors.x), neighbors.target, targets) / 8,
                (attended / (1 + scatter_sum(scores, neighbors.target, targets))[..., None]).flatten(1),
                torch.log1p(neighbors.totals)[:, None] / 2,
            ]
        return self.mix(torch.cat(parts, dim=1))

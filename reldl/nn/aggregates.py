"""Joins an example's exact aggregates to what the GNN made of its sampled rows."""

import torch
from torch import Tensor, nn

from reldl.nn.config import NetworkConfig

INPUT_DROPOUT = 0.3


class AggregateEmbedding(nn.Module):
    """x / 2 + W a, for x [examples, channels] and scaled aggregates a [examples, width].

    Many aggregates say nearly the same, so each weight's steps are scaled down by their number.
    """

    def __init__(self, width: int, config: NetworkConfig) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.1 * torch.randn(width, config.channels))
        self.scale = 2 / max(width, 16) ** 0.5

    def forward(self, x: Tensor, aggregates: Tensor) -> Tensor:
        scale = self.scale
        if self.training:  # dropout, at a third of the cost of torch's own on a CPU
            aggregates, scale = aggregates * (torch.rand_like(aggregates) >= INPUT_DROPOUT), scale / (1 - INPUT_DROPOUT)
        return torch.addmm(x, aggregates, self.weight, beta=0.5, alpha=scale)

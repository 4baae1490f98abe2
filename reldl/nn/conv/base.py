"""What every convolution takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class Neighbors:
    """One relation's sampled rows. Each sends a message to one target."""

    x: Tensor
    """[neighbors, channels]"""
    target: Tensor
    """[neighbors], positions among the targets."""
    totals: Tensor
    """[targets], how many neighbours each had before sampling."""


class Convolution(nn.Module):
    """Maps targets [targets, channels] and one `Neighbors` for each relation to [targets, channels]."""

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        raise NotImplementedError


def scatter_sum(values: Tensor, target: Tensor, targets: int) -> Tensor:
    return values.new_zeros(targets, *values.shape[1:]).index_add_(0, target, values)

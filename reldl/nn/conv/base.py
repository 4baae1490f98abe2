"""What every convolution takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

HEADS = 4


@dataclass(frozen=True)
class Neighbors:
    """One relation's sampled rows. Each sends a message to one target."""

    x: Tensor
    """[neighbors, channels]"""
    target: Tensor
    """[neighbors], positions among the targets."""
    totals: Tensor
    """[targets], how many neighbours each had before sampling."""
    weight: Tensor | None = None
    """[neighbors], from 0, as if the row had not been sampled, to 1, the default. Outputs are differentiable in it."""
    ages: Tensor | None = None
    """[neighbors], on a log scale. Given for dated rows, to layers that read the whole tree."""

    @property
    def weights(self) -> Tensor:
        return self.x.new_ones(len(self.x)) if self.weight is None else self.weight

    def weighed(self, values: Tensor) -> Tensor:
        """Values [neighbors, any], each row times its weight."""
        return values if self.weight is None else values * self.weight[:, None]

    def degrees(self) -> Tensor:
        """[targets], the summed weight of each one's neighbours."""
        return scatter_sum(self.weights, self.target, len(self.totals))

    def shares(self) -> Tensor:
        """[neighbors, 1], the factors that make a sum a mean. As all of a target's weights near 0, so does its mean."""
        return (self.weights / self.degrees().clamp_min(1)[self.target])[:, None]


class Convolution(nn.Module):
    """Maps targets [targets, channels] and one `Neighbors` for each relation to [targets, channels]."""

    whole_tree: ClassVar[bool] = False
    """Whether it runs once for each example, on all its sampled rows, and not once for each level."""

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__()

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        raise NotImplementedError


def scatter_sum(values: Tensor, target: Tensor, targets: int) -> Tensor:
    return values.new_zeros(targets, *values.shape[1:]).index_add_(0, target, values)


def attend(scores: Tensor, values: Tensor, weights: Tensor, target: Tensor, targets: int) -> Tensor:
    """For each target and head, sum_j w_j exp(s_j) v_j / sum_j w_j exp(s_j), or 0 with no rows.

    Shapes: scores [rows, heads], values [rows, heads, width], weights [rows]; the result is [targets, heads * width].
    It fades out as a target's weights sum to less than 1.
    """
    present = scores.detach().masked_fill((weights == 0)[:, None], -torch.inf)
    top = present.new_full((targets, scores.shape[1]), -torch.inf)
    top.scatter_reduce_(0, target[:, None].expand_as(present), present, "amax")
    raised = torch.exp((scores - top.nan_to_num(neginf=0)[target]).clamp_max(30)) * weights[:, None]
    total = scatter_sum(raised, target, targets)
    factor = scatter_sum(weights, target, targets).clamp_max(1)[:, None] / torch.where(total > 0, total, 1)
    return (scatter_sum(values * raised[..., None], target, targets) * factor[..., None]).flatten(1)


def by_head(x: Tensor) -> Tensor:
    """[rows, channels] as [rows, heads, channels / heads]."""
    return x.unflatten(1, (HEADS, -1))


def edges(target: Tensor) -> Tensor:
    """PyG's `edge_index` from neighbours to their targets."""
    return torch.stack([torch.arange(len(target), device=target.device), target])

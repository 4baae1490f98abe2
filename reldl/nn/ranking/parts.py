"""What the ranking networks share: vectors learned for single items or entities, and a term for popularity."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.nn.rows import tensor
from reldl.ranking.snapshot import POPULARITY_WIDTH

GAIN = 16
"""A keyed vector has a gradient in few of the steps, so each of them moves it this much further."""
UNKNOWN_SHARE = 0.15
BIAS_SCALE = 8


class KeyedVectors(nn.Module):
    """A vector for each slot of a `Vocabulary`. Training treats some keys as unknown, so slot 0 learns to stand in."""

    def __init__(self, slots: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.1 / GAIN * torch.randn(slots, channels))

    def forward(self, slots: Rows) -> Tensor:
        return GAIN * self.weight.index_select(0, self.index(slots))

    def index(self, slots: Rows) -> Tensor:
        index = tensor(slots, self.weight)
        return index * (torch.rand(len(index), device=index.device) >= UNKNOWN_SHARE) if self.training else index

    def rearrange(self, sources: Rows) -> None:
        """Move to another vocabulary, whose slot i starts as the present slot `sources[i]`."""
        self.weight = nn.Parameter(self.weight.detach()[tensor(sources, self.weight)])


class RankingNetwork(nn.Module):
    """Every score has a term for the item's recent popularity, which orders the list of an entity with no history."""

    def __init__(self, slots: Mapping[str, int], channels: int) -> None:
        super().__init__()
        self.keyed = nn.ModuleDict({f"{side}_vectors": KeyedVectors(size, channels) for side, size in slots.items()})
        self.popularity = nn.Parameter(torch.full((POPULARITY_WIDTH,), 1 / POPULARITY_WIDTH))

    def vectors(self, side: str) -> KeyedVectors:
        found = self.keyed[f"{side}_vectors"]
        assert isinstance(found, KeyedVectors)
        return found

    def log_counts(self, counts: Floats) -> Tensor:
        return torch.log1p(tensor(counts, self.popularity))

    def bias(self, counts: Floats) -> Tensor:
        """[items], from `Snapshot.popularity`."""
        return self.log_counts(counts) @ self.popularity

    def with_bias(self, entities: Tensor, items: Tensor, counts: Floats) -> tuple[Tensor, Tensor]:
        """One more column, which adds the bias to each dot product. The items' is small, to spare their similarity."""
        return (
            torch.cat([entities, entities.new_full((len(entities), 1), BIAS_SCALE)], dim=1),
            torch.cat([items, self.bias(counts)[:, None] / BIAS_SCALE], dim=1),
        )


def pooled(x: Tensor, members: Rows, weights: np.ndarray, groups: Rows, count: int) -> Tensor:
    """[count, channels]: for each group, the weighted sum of its members' rows of x. `groups` ascends."""
    starts = tensor(np.searchsorted(groups, np.arange(count)), x)
    return nn.functional.embedding_bag(tensor(members, x), x, starts, mode="sum", per_sample_weights=tensor(weights, x))

"""A network for entities and one for items, whose outputs meet only in a dot product."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from reldl.database.database import Rows
from reldl.graph.sampler import Branch
from reldl.inputs.batches import Batch, Layout
from reldl.nn.config import NetworkConfig
from reldl.nn.network import Network
from reldl.nn.ranking.parts import UNKNOWN_SHARE, RankingNetwork, pooled
from reldl.nn.rows import tensor
from reldl.ranking.lists import Mask


class Tower(nn.Module):
    """What a row's columns and its parents' say, plus the relational GNN's output if the row has a history.

    Few rows are new in training, so some are treated as new. Otherwise the columns would not learn to stand alone.
    """

    def __init__(self, layout: Layout, config: NetworkConfig) -> None:
        super().__init__()
        self.plan = layout.plan
        self.histories = [i for i, branch in enumerate(self.plan) if branch.step.down]
        upward = layout.model_copy(update={"plan": _upward(self.plan)})
        plain = config.replace(layer="pool", dropout=0.0, pre_layers=0, post_layers=0)
        self.columns = Network(upward, plain, config.channels)
        self.gnn = Network(layout, config, config.channels) if self.histories else None

    def forward(self, batch: Batch, learned: Tensor | None = None, as_new: Mask | None = None) -> Tensor:
        """`learned` [rows, channels] is added for rows that are not treated `as_new`."""
        x = self.columns(_trimmed(batch, self.plan))
        rest = torch.zeros_like(x) if learned is None else learned
        if self.gnn:
            has_history = sum(batch.below[i].level.totals for i in self.histories) > np.zeros(len(x))
            rest = rest + self.gnn(batch) * tensor(has_history, x)[:, None]
        return x + (rest if as_new is None else rest * tensor(~as_new, x)[:, None])


class Towers(RankingNetwork):
    """An item adds its keyed vector to its tower, and an entity the mean of those of its items."""

    def __init__(self, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(slots, config.channels)
        self.entity, self.item = Tower(layouts["entities"], config), Tower(layouts["items"], config)
        self.taste = nn.Parameter(torch.full((config.channels,), 2.0))

    def as_new(self, count: int) -> Mask:
        """Which of some rows to treat as new: none, outside training."""
        return (torch.rand(count) < UNKNOWN_SHARE).numpy() if self.training else np.zeros(count, dtype=bool)

    def tastes(self, slots: Rows, weights: np.ndarray, entities: Rows, count: int) -> Tensor:
        """[count, channels], from each event's item slot, weight and entity."""
        distinct, members = np.unique(slots, return_inverse=True)
        return self.taste * pooled(self.vectors("items")(distinct), members, weights, entities, count)


def _upward(plan: Sequence[Branch]) -> tuple[Branch, ...]:
    return tuple(replace(branch, branches=_upward(branch.branches)) for branch in plan if not branch.step.down)


def _trimmed(batch: Batch, plan: Sequence[Branch]) -> Batch:
    """The part of a batch that `_upward(plan)` would have sampled."""
    levels = zip(batch.below, plan, strict=True)
    return replace(batch, below=tuple(_trimmed(below, b.branches) for below, b in levels if not b.step.down))

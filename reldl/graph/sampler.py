"""Samples each example's past as a tree, following a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.graph import kernels
from reldl.graph.graph import Step, TemporalGraph

Strategy = Literal["latest", "uniform"]


@dataclass(frozen=True)
class Branch:
    """A part of a plan: take a step from the rows so far, then go on along `branches`."""

    step: Step
    fanout: int = 1
    """The most children that a step down takes from each row."""
    branches: tuple["Branch", ...] = ()
    latest_only: bool = False
    """Take this step only from rows of rank 0: the newest of a history, or its parents."""


@dataclass(frozen=True)
class Level:
    """The rows that one branch reached, for a whole batch. The examples themselves are the top level."""

    table: str
    rows: Rows
    cutoffs: Times
    """The cutoff of the example that each row belongs to."""
    sources: Rows
    """Each row's position in the level above, ascending."""
    ranks: Rows
    """0 for the newest of the rows that share a source, then 1, and so on. A parent has its source's rank."""
    totals: Rows
    """For each row of the level above, how many rows there were to sample from."""
    below: tuple["Level", ...]
    """One for each branch."""


@dataclass(frozen=True)
class Sampler:
    """Every row it returns, at any depth, was known and valid at its example's cutoff."""

    graph: TemporalGraph
    strategy: Strategy = "latest"
    lookback: int | None = None
    """In microseconds. Children of a dated table that are this old or older are passed over."""
    seed: int = 0

    def sample(self, table: str, rows: Rows, cutoffs: Times, plan: Sequence[Branch]) -> Level:
        ranks = np.zeros(len(rows), dtype=np.int64)
        below = tuple(self._follow(branch, rows, cutoffs, ranks) for branch in plan)
        return Level(table, rows, cutoffs, np.arange(len(rows)), ranks, ranks + 1, below)

    def _follow(self, branch: Branch, rows: Rows, cutoffs: Times, ranks: Rows) -> Level:
        starting = np.flatnonzero(ranks == 0) if branch.latest_only else np.arange(len(rows))
        totals = np.zeros(len(rows), dtype=np.int64)
        if branch.step.down:
            found, sources, ranks, totals[starting] = self._down(branch, rows[starting], cutoffs[starting])
            sources = starting[sources]
        else:
            found, known = self._up(branch.step, rows[starting], cutoffs[starting])
            sources = starting[known]
            ranks, totals[sources] = ranks[sources], 1
        cutoffs = cutoffs[sources]
        below = tuple(self._follow(further, found, cutoffs, ranks) for further in branch.branches)
        return Level(branch.step.end, found, cutoffs, sources, ranks, totals, below)

    def _down(self, branch: Branch, rows: Rows, cutoffs: Times) -> tuple[Rows, Rows, Rows, Rows]:
        link, child = self.graph.link(branch.step), branch.step.child
        reach = self.lookback if self.lookback is not None and self.graph.db.schema.tables[child].dated else -1
        seed = self.seed % 2**63 if self.strategy == "uniform" else -1
        until = self.graph.expiries(child)
        return kernels.sample_children(
            link.starts, link.children, link.times, until, rows, cutoffs, reach, branch.fanout, seed
        )

    def _up(self, step: Step, rows: Rows, cutoffs: Times) -> tuple[Rows, Rows]:
        link = self.graph.link(step)
        known = np.flatnonzero((link.parents[rows] >= 0) & (link.since[rows] <= cutoffs))
        parents = link.parents[rows[known]].astype(np.int64, copy=False)
        visible = self.graph.db.times(step.parent)[parents] <= cutoffs[known]
        if len(until := self.graph.expiries(step.parent)):
            visible &= until[parents] > cutoffs[known]
        return parents[visible], known[visible]

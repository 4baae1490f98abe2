"""The events of a sample of one table's rows up to some time, and the totals that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reldl.auditing.scope import Flags, Floats, Scope, Values, spread
from reldl.database.clock import ALWAYS, DAY
from reldl.database.database import Rows
from reldl.graph.graph import Step
from reldl.schemas.schema import ColumnType

MAX_OWNERS = 2000
MAX_EVENTS = 150_000
MAX_PATHS = 6
MAX_AMOUNTS = 8
MAX_CATEGORIES = 2
EARLIER = 0.6
"""The history "at a cutoff" is this share of the events."""


@dataclass(frozen=True)
class Total:
    """One summary of each owner's events."""

    name: str
    now: Floats
    earlier: Floats
    """Of the events up to `History.cutoff`."""
    first: Floats
    """Of the owner's first day."""


@dataclass(frozen=True)
class History:
    """Times are in days. Events are in order of owner, then time, and every owner has one at least."""

    table: str
    rows: Rows
    """The owners' rows in their own table."""
    born: Floats
    owner: Rows
    """For each event, its owner's place in `rows`."""
    time: Floats
    amounts: dict[str, Floats]

    @cached_property
    def end(self) -> float:
        return float(self.time.max())

    @cached_property
    def cutoff(self) -> float:
        return float(np.quantile(self.time, EARLIER))

    @cached_property
    def first(self) -> Floats:
        return self.time[np.searchsorted(self.owner, np.arange(len(self.rows)))]

    @cached_property
    def last(self) -> Floats:
        return self.time[np.searchsorted(self.owner, np.arange(len(self.rows)), side="right") - 1]

    @cached_property
    def gaps(self) -> Floats:
        """The waits between one visit of an owner and its next."""
        steps = np.diff(self.time)[np.diff(self.owner) == 0]
        return steps[steps > 1 / 24]

    @cached_property
    def sums(self) -> list[Total]:
        new_day = np.append(True, (np.diff(self.owner) != 0) | (np.diff(np.floor(self.time)) != 0))
        weights = {
            f"the number of its {self.table}": np.ones(len(self.time)),
            f"the number of its days with {self.table}": new_day.astype(np.float64),
            **{f"the sum of its {self.table}.{name}": values for name, values in self.amounts.items()},
        }
        return [Total(name, *self._add(values)) for name, values in weights.items()]

    @cached_property
    def means(self) -> list[Total]:
        means = []
        for name, values in self.amounts.items():
            pairs = zip(self._add(values), self._add(np.isfinite(values).astype(np.float64)), strict=True)
            means.append(Total(f"the mean of its {self.table}.{name}", *(s / np.maximum(n, 1) for s, n in pairs)))
        return means

    @cached_property
    def wins(self) -> list[Total]:
        """For what looks like a position, how often it was the first."""
        return [
            Total(f"the number of its {self.table} whose {name} is 1", *self._add((values == 1).astype(np.float64)))
            for name, values in self.amounts.items()
            if (values == 1).any() and (values > 1).any() and not (np.nan_to_num(values) % 1).any()
        ]

    @cached_property
    def extremes(self) -> list[Total]:
        starts = np.searchsorted(self.owner, np.arange(len(self.rows)))
        return [
            Total(
                f"the {word} of its {self.table}.{name}",
                *(pick.reduceat(np.where(period, values, np.nan), starts) for period in self._periods),
            )
            for name, values in self.amounts.items()
            for word, pick in (("lowest", np.fmin), ("highest", np.fmax))
        ]

    @cached_property
    def last_year(self) -> Total:
        days = np.stack([self.last, self.first]) - 1e-6  # a row dated by day is known at the next midnight
        last, first = np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[Y]").astype(np.float64) + 1970
        return Total(f"the year of its last {self.table} row", last, last, first)

    def active(self, after: float, until: float) -> Flags:
        return np.bincount(self.owner[(self.time > after) & (self.time <= until)], minlength=len(self.rows)) > 0

    @cached_property
    def _periods(self) -> list[Flags]:
        return [self.time <= limit for limit in (self.end, self.cutoff, self.first[self.owner] + 1)]

    def _add(self, values: Floats) -> list[Floats]:
        values = np.nan_to_num(values)
        return [np.bincount(self.owner, values * period, len(self.rows)).astype(np.float64) for period in self._periods]


def event_paths(scope: Scope, table: str) -> list[tuple[Step, ...]]:
    """The ways down to dated tables, one or two foreign keys long."""
    paths: list[tuple[Step, ...]] = [(step,) for step in scope.downs(table) if step.child != table]
    paths += [(*path, step) for path in paths for step in scope.downs(path[0].child) if step.child != step.parent]
    return [path for path in paths if scope.schema.tables[path[-1].child].dated][:MAX_PATHS]


def owners_of(scope: Scope, path: tuple[Step, ...], until: int) -> Rows:
    """For each event up to a time, the row at the top of the path, or -1 if that link was not there by then."""
    rows = np.arange(scope.count_until(path[-1].child, until))
    for step in reversed(path):
        link = scope.graph.link(step)
        if not len(link.parents):
            return np.full(len(rows), -1)
        rows = np.where((rows >= 0) & (link.since[rows] <= until), link.parents[rows], -1)
        rows[rows >= scope.count_until(step.parent, until)] = -1
    return rows


def histories(scope: Scope, table: str, until: int) -> Iterator[History]:
    """They depend on no row dated after `until`, and neither does the choice of the sample."""
    for path in event_paths(scope, table):
        child, owners = path[-1].child, owners_of(scope, path, until)
        counts = np.bincount(owners[owners >= 0], minlength=scope.count_until(table, until))
        rows = np.flatnonzero(counts)
        if len(rows) < 20:
            continue
        rows = rows[spread(len(rows), int(np.clip(MAX_EVENTS * len(rows) / counts.sum(), 100, MAX_OWNERS)))]
        places = np.full(len(counts) + 1, -1)  # the extra place is for the owner -1
        places[rows] = np.arange(len(rows))
        events = np.flatnonzero(places[owners] >= 0)
        events = events[np.argsort(owners[events], kind="stable")]
        amounts = _amounts(scope, child, events)
        born = scope.db.times(table)[rows]
        times = scope.db.times(child)[events] / DAY
        yield History(child, rows, np.where(born == ALWAYS, np.inf, born / DAY), places[owners[events]], times, amounts)


def repeated(scope: Scope, table: str, history: History, until: int) -> Iterator[Values]:
    """What a dated table says of each owner from its start and never changes, as a flat file does in every row."""
    for step in scope.downs(table):
        if step.child == table or not scope.schema.tables[step.child].dated:
            continue
        link = scope.graph.link(step)
        seen, starts = np.append(0, np.cumsum(link.times <= until)), link.starts[history.rows]
        counts = seen[link.starts[history.rows + 1]] - seen[starts]
        if not counts.any():
            continue
        early = (counts > 0) & (link.times.take(starts, mode="clip") / DAY <= history.first + 7)
        if early.mean() < 0.9:  # a row that comes later, such as a cancellation, may rightly tell what has happened
            continue
        ends = [np.where(early, link.children.take(at, mode="clip"), -1) for at in (starts, starts + counts - 1)]
        for values in scope.read(step.child, scope.suspects(step.child), np.concatenate(ends)):
            first, last = np.split(values.numbers, 2)
            if np.array_equal(first, last, equal_nan=True):
                yield replace(values, numbers=first)


def _amounts(scope: Scope, table: str, events: Rows) -> dict[str, Floats]:
    """What can be added up: numbers, and 1 or 0 for the commonest values of categories."""
    columns = scope.schema.tables[table].columns
    plain = [name for name in scope.graph.columns(table) if not columns[name].known_at]
    numbers = [name for name in plain if columns[name].type in (ColumnType.NUMBER, ColumnType.BOOLEAN)]
    amounts = {str(values.column): values.numbers for values in scope.read(table, numbers[:MAX_AMOUNTS], events)}
    categories = [name for name in plain if columns[name].type is ColumnType.CATEGORY][:MAX_CATEGORIES]
    for values in scope.read(table, categories, events):
        amounts |= {f"{values.column} = {name}": rows.astype(np.float64) for name, rows in values.frequent(most=4)}
    return amounts

"""The rows at the end of a path, arranged by the row at its start and by when each became known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from reldl.aggregates import kernels
from reldl.database.clock import ALWAYS, NEVER, Times
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph, arranged
from reldl.graph.plan import Path
from reldl.graph.sampler import Branch, Sampler

PIECE = 1 << 21
"""Long arrays are worked through in pieces of this size, to bound what is held meanwhile."""


@dataclass(frozen=True)
class Stream:
    """Parent p's history is `rows[starts[p]:starts[p + 1]]`, oldest first."""

    starts: Rows
    rows: Rows
    """In the table where the path ends, or -1 where an undated parent is missing."""
    times: Times
    ended: "Stream | None" = None
    """Where rows expire: the same rows, by when they did. The valid ones are the difference."""

    def after(self, parents: Rows, bounds: Times) -> Rows:
        """The first position later than each bound [examples, bounds]."""
        found = np.empty(bounds.shape, dtype=np.int64)
        kernels.positions(self.starts, self.times, parents, np.ascontiguousarray(bounds), found)
        return found


def is_dated(graph: TemporalGraph, path: Path) -> bool:
    return any(graph.db.schema.tables[step.end].dated for step in path)


def build_stream(graph: TemporalGraph, path: Path, gate: str | None = None) -> Stream:
    """`path` takes some steps down, then perhaps some up. A row enters once everything along it is known.

    With `gate`, a column of the last table that is filled in later, it waits for that column too.
    """
    if len(path) == 1 and gate is None and not graph.db.schema.tables[path[0].end].valid_to:
        link = graph.link(path[0])
        return Stream(link.starts, link.children, link.times)
    starts, rows, times, *ended = derived(graph, path, ("histories", gate), lambda: _arrays(graph, path, gate))
    return Stream(starts, rows, times, Stream(*ended) if ended else None)


def derived(graph: TemporalGraph, path: Path, what: tuple[object, ...], make: Callable[[], list[Any]]) -> list[Any]:
    """Arrays that depend on the tables along a path. A subclass may change the links, so it shares nothing."""
    tables = [*(step.end for step in reversed(path)), path[0].start]
    return graph.db.arrays(tables, (*what, path), make) if type(graph) is TemporalGraph else make()


def _arrays(graph: TemporalGraph, path: Path, gate: str | None) -> list[Rows]:
    db, downs = graph.db, [step for step in path if step.down]
    link = graph.link(downs[-1])
    owners, since = link.parents, link.since.copy()
    until = graph.expiries(downs[-1].child).copy() if db.schema.tables[downs[-1].child].valid_to else None

    def wait_for(known: Times, rows: Rows, missing: int = NEVER) -> None:
        """By default a missing row is never known, exactly as if it were still to come."""
        for start in range(0, len(rows), PIECE):
            part = slice(start, start + PIECE)
            np.maximum(since[part], _at(known, rows[part], missing), out=since[part])

    def expire_with(table: str, rows: Rows) -> Times | None:
        if not db.schema.tables[table].valid_to:
            return until
        return np.minimum(_at(graph.expiries(table), rows, NEVER), NEVER if until is None else until)

    for step in reversed(downs[:-1]):
        wait_for(graph.link(step).since, owners)
        until, owners = expire_with(step.child, owners), _at(graph.link(step).parents, owners, -1)
    reached = None
    for step in path[len(downs) :]:
        up = graph.link(step)
        if reached is None:
            np.maximum(since, up.since, out=since)
        else:
            wait_for(up.since, reached, ALWAYS)
        reached = up.parents if reached is None else _at(up.parents, reached, -1)
        if db.schema.tables[step.parent].dated:
            wait_for(db.times(step.parent), reached)
            until = expire_with(step.parent, reached)
    if gate is not None and (revealed := db.reveals(path[-1].end, gate)) is not None:
        wait_for(revealed, np.arange(len(since)) if reached is None else reached)

    found: list[Rows] = []
    for times in [since] if until is None else [since, np.maximum(until, since)]:
        starts, rows, ordered = arranged(owners, times, db.size(path[0].start))
        found += [starts, rows if reached is None else reached[rows], ordered]
    return found


def follow(graph: TemporalGraph, path: Path, found: dict[Path, Rows], cutoffs: Times) -> Rows:
    """The one row that a path leads to from each of `found[()]`, or -1. A step down takes the latest row."""
    if path not in found:
        rows = follow(graph, path[:-1], found, cutoffs)
        there = np.flatnonzero(rows >= 0)
        level = Sampler(graph).sample(path[-1].start, rows[there], cutoffs[there], [Branch(path[-1])]).below[0]
        found[path] = np.full(len(rows), -1)
        found[path][there[level.sources]] = level.rows
    return found[path]


def _at(values: Rows, rows: Rows, missing: int) -> Rows:
    """Row -1 gives `missing`."""
    found = values[rows] if len(values) else np.empty(len(rows), dtype=values.dtype)
    found[rows < 0] = missing
    return found

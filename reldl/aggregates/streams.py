"""The rows at the end of a path, arranged by the row at its start and by when each became known."""

from dataclasses import dataclass

import numpy as np

from reldl.aggregates import kernels
from reldl.database.clock import NEVER, Times
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph
from reldl.graph.kernels import group
from reldl.graph.plan import Path
from reldl.graph.sampler import Branch, Sampler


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
    db, downs = graph.db, [step for step in path if step.down]
    link = graph.link(downs[-1])
    owners, since = link.parents, link.since
    until = _expiry(graph, downs[-1].child, np.arange(len(owners)), None)
    for step in reversed(downs[:-1]):
        since, until = _once(graph.link(step).since, owners, since), _expiry(graph, step.child, owners, until)
        owners = _parents(graph.link(step).parents, owners)
    reached = None
    for step in path[len(downs) :]:
        rows = np.arange(len(owners)) if reached is None else reached
        reached = _parents(graph.link(step).parents, rows)
        since = np.where(rows >= 0, _once(graph.link(step).since, rows, since), since)
        if db.schema.tables[step.parent].dated:
            since, until = _once(db.times(step.parent), reached, since), _expiry(graph, step.parent, reached, until)
    if gate is not None and (revealed := db.reveals(path[-1].end, gate)) is not None:
        since = np.maximum(since, revealed) if reached is None else _once(revealed, reached, since)

    def arrange(times: Times, ended: Stream | None = None) -> Stream:
        if len(downs) == 1 and (times is link.since or np.array_equal(times, link.since)):
            starts, rows, ordered = link.starts, link.children, link.times
        else:
            starts, rows = group(owners, np.argsort(times, kind="stable"), db.size(path[0].start))
            ordered = times[rows]
        return Stream(starts, rows if reached is None else reached[rows], ordered, ended)

    return arrange(since, None if until is None else arrange(np.maximum(until, since)))


def follow(graph: TemporalGraph, path: Path, found: dict[Path, Rows], cutoffs: Times) -> Rows:
    """The one row that a path leads to from each of `found[()]`, or -1. A step down takes the latest row."""
    if path not in found:
        rows = follow(graph, path[:-1], found, cutoffs)
        there = np.flatnonzero(rows >= 0)
        level = Sampler(graph).sample(path[-1].start, rows[there], cutoffs[there], [Branch(path[-1])]).below[0]
        found[path] = np.full(len(rows), -1)
        found[path][there[level.sources]] = level.rows
    return found[path]


def _parents(parents: Rows, rows: Rows) -> Rows:
    return np.append(parents, -1)[rows]


def _once(known: Times, rows: Rows, since: Times) -> Times:
    """A missing row is never known, exactly as if it were still to come."""
    return np.maximum(since, np.append(known, NEVER)[rows])


def _expiry(graph: TemporalGraph, table: str, rows: Rows, until: Times | None) -> Times | None:
    if not graph.db.schema.tables[table].valid_to:
        return until
    own = np.append(graph.expiries(table), NEVER)[rows]
    return own if until is None else np.minimum(own, until)

"""Derives what to sample from the schema: which paths, and how many rows along each."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from reldl.database.clock import DAY, Times
from reldl.database.database import Rows
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.sampler import Branch, Level, Sampler

Path = tuple[Step, ...]

MAX_PATHS = 48
"""On a wide schema, the paths nearest to the entity are kept."""
ROWS_PER_FANOUT = 16
"""An example may cost this many rows for each unit of fan-out, on average. Past that, fan-outs shrink."""


def make_plan(
    graph: TemporalGraph, table: str, rows: Rows, cutoffs: Times, depth: int, fanout: int
) -> tuple[Branch, ...]:
    """A plan for examples like the given ones. It reads nothing after their last cutoff."""
    paths = find_paths(graph, table, depth, int(cutoffs.max()))
    some = np.linspace(0, len(rows) - 1, min(len(rows), 256)).astype(np.int64)
    allowed = ROWS_PER_FANOUT * fanout * len(some)
    while True:
        plan = _branches((), paths, fanout)
        sample = Sampler(graph).sample(table, rows[some], cutoffs[some], plan)
        if fanout <= 4 or sum(len(level.rows) for level in _levels(sample)) <= allowed:
            return plan
        fanout = fanout * 3 // 4


def find_paths(graph: TemporalGraph, table: str, depth: int, until: int) -> list[Path]:
    """Paths with at most `depth` steps down, shortest first. A step up adds one row, so it does not count.

    From the entity, they reach its histories, the details of each row in them, each row's other parents,
    and (sideways) the histories of those parents, such as a player's team. Links with no row by `until`
    are passed over.
    """
    paths: list[Path] = []
    queue: deque[Path] = deque([()])
    taken_sideways: set[Step] = set()
    while queue and len(paths) < MAX_PATHS:
        path = queue.popleft()
        steps = [step for step in graph.steps(path[-1].end if path else table) if _may_follow(path, step, depth)]
        sizes = {step: int(np.count_nonzero(graph.link(step).times <= until)) for step in steps}
        for step in sorted((step for step in steps if sizes[step]), key=lambda step: -sizes[step]):
            if is_sideways((*path, step)):
                if step in taken_sideways or _is_one_event(graph, path[-1], until):
                    continue
                taken_sideways.add(step)
            paths.append((*path, step))
            queue.append(paths[-1])
    return paths[:MAX_PATHS]


def is_sideways(path: Path) -> bool:
    """Whether a path ends in the history of a parent of one of the entity's rows."""
    return [step.down for step in path[-3:]] == [True, False, True]


def _may_follow(path: Path, step: Step, depth: int) -> bool:
    recent = [earlier.down for earlier in path[-2:]]
    if is_sideways(path) or recent == [False, False]:
        return False
    if step.down:
        return sum(earlier.down for earlier in path) < depth
    return not path or step != path[-1].back


def _is_one_event(graph: TemporalGraph, up: Step, until: int) -> bool:
    """Whether children happen with their parent, as an order's lines do. Such a parent has no history."""
    link = graph.link(up)
    begun = int(np.searchsorted(graph.db.times(up.child), until, side="right"))
    known = np.arange(0, begun, begun // 100_000 + 1)
    known = known[(link.parents[known] >= 0) & (link.since[known] <= until)]
    lags = link.since[known] - graph.db.times(up.parent)[link.parents[known]]
    return graph.db.schema.tables[up.parent].dated and bool(len(lags) and np.median(np.abs(lags)) <= 2 * DAY)


def _branches(start: Path, paths: list[Path], fanout: int) -> tuple[Branch, ...]:
    branches = []
    for path in paths:
        if path[:-1] == start:
            deeper = any(step.down for step in start)
            rows = max(fanout // 4 if deeper else fanout, 1) if path[-1].down else 1
            branches.append(Branch(path[-1], rows, _branches(path, paths, fanout), is_sideways(path)))
    return tuple(branches)


def _levels(level: Level) -> Iterator[Level]:
    yield level
    for below in level.below:
        yield from _levels(below)

"""Which features suit a task: the paths come from the schema, and the windows from the horizon."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from reldl.aggregates.activity import Activity
from reldl.aggregates.histories import ALL, History, Window
from reldl.aggregates.labels import EarlierLabels, has_earlier_labels
from reldl.aggregates.measures import Measure
from reldl.aggregates.parts import Part, Request
from reldl.aggregates.rows import Calendar, Row
from reldl.database import rules
from reldl.database.clock import DAY
from reldl.database.database import Rows
from reldl.graph.plan import Path, find_paths, is_sideways
from reldl.tasks.task import Examples, Kind

MAX_NUMBERS = 256
MAX_FLAGS = 64
"""For one table of a history."""


def _windows(kind: Any, *sizes: float) -> list[Window]:
    return [(kind, size) for size in sizes]


DETAILS: list[dict[str, Any]] = [
    {
        "sums": [*_windows("time", 1, 2, 4, 12), ALL, *_windows("decay", 1, 4)],
        "means": [*_windows("rows", 3, 10, 30), *_windows("time", 1, 12), ALL, ("decay", 4)],
        "shares": [("rows", 3), ("rows", 10), ("decay", 4), ALL],
        "spread_rows": 10,
    },
    {
        "sums": [("decay", 1)],
        "means": [("rows", 3), ("rows", 10), ("decay", 4)],
        "shares": [("rows", 10), ("decay", 4)],
    },
    {"sums": [("decay", 1)], "means": [("decay", 4)], "shares": [("decay", 4)]},
    {"sums": [], "means": [("decay", 4)], "shares": [("decay", 4)]},
]
"""For the entity's own histories; for those of other rows; for the parents of their rows; and for very wide tables."""


def derive_parts(request: Request, examples: Examples) -> Iterator[Part]:
    """Nearest first. `request` holds a sample of the training examples, and nothing after their cutoffs is read."""
    graph, task = request.index.graph, request.index.task
    paths = find_paths(graph, task.entity, 2, int(examples.cutoffs.max()))
    suffixes = _suffixes(paths, task.entity)
    yield _row(request, (), "")
    yield _calendar(task.entity, examples)
    if has_earlier_labels(task):
        counts = Counter(map(str, examples.labels) if task.kind is Kind.MULTICLASS else ())
        yield EarlierLabels(classes=tuple(sorted(counts, key=lambda name: (-counts[name], name))[:16]))
    for path in paths:
        anchor, rest = _split(path)
        if not rest or (not anchor and len(path) <= 2 and sum(step.down for step in path) == 1):
            yield _row(request, path, suffixes["row", path])
        if rest:
            # A row with no history of its own, such as an order, is best described by those of its parents.
            near = not anchor or (task.horizon is None and len(anchor) == 1)
            yield from _history(request, anchor, rest, near, suffixes["history", path])


def _split(path: Path) -> tuple[Path, Path]:
    """The steps to one row, and those from there into its history."""
    first_down = next((i for i, step in enumerate(path) if step.down), len(path))
    cut = len(path) - 1 if is_sideways(path) else first_down
    return path[:cut], path[cut:]


def _row(request: Request, path: Path, suffix: str) -> Row:
    index, table = request.index, path[-1].end if path else request.index.task.entity
    reached = request.follow(path)
    rows, measures = np.unique(reached[reached >= 0]), []
    for column in index.graph.columns(table):
        measures += index.columns.propose(table, column, _known(request, table, column, rows), 4 if path else 32, True)
    return Row(table=table, path=path, measures=measures[:MAX_NUMBERS] if path else measures, suffix=suffix)


def _history(request: Request, anchor: Path, path: Path, near: bool, suffix: str) -> Iterator[Part]:
    index, table, own = request.index, path[-1].end, path[-1].down
    graph, place = index.graph, {"anchor": anchor, "path": path, "suffix": suffix}
    if own and near:
        windows = [*_windows("time", 0.25, 0.5, 1, 2, 4, 8, 12, 24), *_windows("decay", 0.5, 2, 8)]
        others = [step for step in graph.steps(table) if not step.down and step != path[-1].back]
        others = [step for step in others if _always_there(request, step.child, step.columns, step.parent)]
        yield Activity(**place, windows=windows, gaps=8, others=tuple(others[:8]))
    elif own:
        yield Activity(**place, windows=_windows("time", 1, 12))

    groups: dict[str | None, list[str]] = defaultdict(list)
    for column in graph.columns(table):
        groups[rules.gate(graph.db.schema, table, column)].append(column)
    for date, columns in groups.items():
        gate = columns[0] if date else None
        rows = _latest_rows(request, anchor, path, gate)
        flags = min(8 if near and sum(not step.down for step in path) < 2 else 3, max(MAX_FLAGS // len(columns), 1))
        measures = [m for column in columns for m in index.columns.propose(table, column, rows, flags, False)]
        measures = [measure for measure in measures if (own and near) or measure.kind != "length"]
        numbers = [measure for measure in measures if not measure.is_flag][:MAX_NUMBERS]
        level = max(2 if not own else 0 if near else 1, int(np.searchsorted([16, 48, 96], len(numbers))))
        if gate and own:
            yield Activity(**place, gate=date if date in columns else gate, windows=_windows("time", 1, 4))
        if measures:
            yield History(**place, gate=gate, numbers=numbers, flags=_flags(measures), **DETAILS[level])


def _flags(measures: list[Measure]) -> list[Measure]:
    return [measure for measure in measures if measure.is_flag][:MAX_FLAGS]


def _always_there(request: Request, child: str, columns: tuple[str, ...], parent: str) -> bool:
    schema = request.index.graph.db.schema
    return not schema.tables[parent].dated and not any(rules.gate(schema, child, column) for column in columns)


def _known(request: Request, table: str, column: str, rows: Rows) -> Rows:
    revealed = request.index.graph.db.reveals(table, column)
    return rows if revealed is None else rows[revealed[rows] <= request.cutoffs.max()]


def _latest_rows(request: Request, anchor: Path, path: Path, gate: str | None) -> Rows:
    """A few of the rows that each example would add up."""
    stream, reached = request.index.stream(path, gate), request.follow(anchor)
    parents, cutoffs = reached[reached >= 0], request.cutoffs[reached >= 0]
    positions = stream.after(parents, cutoffs[:, None]) - np.array([1, 3, 9, 27])
    rows = stream.rows[positions[positions >= stream.starts[parents][:, None]]]
    return rows[rows >= 0]


def _calendar(table: str, examples: Examples) -> Calendar:
    span = int(examples.cutoffs.max() - examples.cutoffs.min())
    cycles = {"hour": 3 * DAY, "day_of_week": 21 * DAY, "day_of_year": 2 * 365 * DAY}
    return Calendar(table=table, fields=[name for name, needed in cycles.items() if span >= needed])


def _suffixes(paths: list[Path], entity: str) -> dict[tuple[str, Path], str]:
    """A name's end says whose rows they are. Where paths would read the same, all but the shortest list their keys."""

    def whose(path: Path) -> str:
        names = [f"the latest {step.end}" if step.down else f"the {step.end}" for step in reversed(path)]
        return " of ".join(names)

    found = {}
    for path in paths:
        anchor, rest = _split(path)
        is_parent = not path[-1].down and len(path) == 1 and path[-1].end != entity
        found["row", path] = "" if is_parent else f", of {whose(path)}" if not path[-1].down else ", latest row"
        over = "" if path[-1].down or not rest else f", over {[step for step in rest if step.down][-1].end}"
        found["history", path] = over + (f", for {whose(anchor)}" if anchor else "")
    rivals = defaultdict(list)
    for (role, path), suffix in found.items():
        if role == "row" or _split(path)[1]:
            rivals[role, path[-1].end, suffix].append(path)
    for (role, _, _), same in rivals.items():
        for path in same:
            if any(other != path and len(other) <= len(path) for other in same):
                found[role, path] += ", via " + " and ".join(f"{step.child}.{'+'.join(step.columns)}" for step in path)
    return found

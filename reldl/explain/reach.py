"""The rows that a model can read for one entity, found by walking the graph from it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reldl.aggregates.activity import Activity
from reldl.aggregates.features import FeatureSet
from reldl.aggregates.histories import HistoryPart
from reldl.aggregates.labels import EarlierLabels
from reldl.aggregates.rows import Row
from reldl.aggregates.streams import Stream
from reldl.database.database import Rows
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.plan import Path, is_sideways
from reldl.graph.sampler import Branch
from reldl.models.learner import Problem
from reldl.ranking.lists import Mask
from reldl.tasks.query.plan import aggregates
from reldl.tasks.query.task import ForecastTask

Node = tuple[str, int]
"""A table and one of its rows."""

MOST_OWN, MOST_OTHERS = 20_000, 2_000
"""Of the entity's own history along one path, and of other rows' histories, only the newest so many are taken."""
GENERATIONS = 3
"""Removing a row removes its children, and so on this far."""


@dataclass(frozen=True)
class Reached:
    """The rows at the end of one path, for each of several variants of the entity. Each source's newest is first."""

    table: str
    variants: Rows
    rows: Rows
    sources: Rows
    """Each row's position at the end of the path that is one step shorter."""
    valid: Mask
    """False once a row has expired. Earlier labels may still count it."""
    newest: Mask
    is_whole: bool = True


class Reach:
    """One entity at one cutoff. No row that it finds came after the cutoff."""

    def __init__(self, problem: Problem, paths: Collection[Path], row: int, cutoff: int) -> None:
        self.problem, self.row, self.cutoff = problem, row, cutoff
        self.graph, self.entity = problem.graph, problem.task.entity
        self.paths = sorted(
            {path[:n] for path in paths for n in range(1, len(path) + 1)}, key=lambda p: (len(p), repr(p))
        )

    @cached_property
    def levels(self) -> dict[Path, Reached]:
        """As the data stands, along the paths that the model itself may follow."""
        return {path: level for path, level in self.walk([()]).items() if all(map(self._is_open, path))}

    @cached_property
    def removable(self) -> dict[Node, tuple[Path, int]]:
        """Each row of a history, with the shortest path to it and its position there."""
        fixed, found = (
            self.ancestors((self.entity, self.row)) | {(self.entity, self.row)},
            dict[Node, tuple[Path, int]](),
        )
        for path, level in self.levels.items():
            if path and path[-1].down:
                for place in np.flatnonzero(level.valid).tolist():
                    if (node := (level.table, int(level.rows[place]))) not in fixed:
                        found.setdefault(node, (path, place))
        return found

    def ancestors(self, node: Node, generations: int = GENERATIONS) -> set[Node]:
        found: set[Node] = set()
        for step in self.ups(node[0]) if generations else ():
            if (parent := int(self.parents(step, np.array([node[1]]))[0])) >= 0:
                found |= {(step.parent, parent)} | self.ancestors((step.parent, parent), generations - 1)
        return found

    def ups(self, table: str) -> list[Step]:
        """The foreign keys of a table that some path takes, in either direction."""
        return self._ups.get(table, [])

    def parents(self, step: Step, rows: Rows) -> Rows:
        """Each row's parent, or -1 where it had none by the cutoff."""
        link = self._graph_of(step).link(step)
        parents = link.parents[rows].astype(np.int64)
        linked = np.flatnonzero(parents >= 0)
        known = np.maximum(link.since[rows[linked]], self.graph.db.times(step.parent)[parents[linked]])
        parents[linked[known > self.cutoff]] = -1
        return parents

    def walk(self, removed: Sequence[Collection[Node]]) -> dict[Path, Reached]:
        """The rows of each variant, which lacks some rows and all that belongs to them."""
        count, gone = len(removed), self._codes(removed)
        every, true = np.arange(count), np.ones(count, dtype=bool)
        levels = {(): Reached(self.entity, every, np.full(count, self.row), every, true, true)}  # type: dict[Path, Reached]
        for path in self.paths:
            above, step, is_whole = levels[path[:-1]], path[-1], True
            if step.down:
                starting = np.flatnonzero(above.newest) if is_sideways(path) else np.arange(len(above.rows))
                most = MOST_OWN if is_own(path) else MOST_OTHERS
                sources, rows, is_whole = self._children(step, above, starting, most)
                kept = ~self._is_gone(step.end, rows, above.variants[sources], gone, count)
            else:
                sources, rows = np.arange(len(above.rows)), self.parents(step, above.rows)
                kept = rows >= 0
            sources, rows = sources[kept], rows[kept]
            valid, until = above.valid[sources], self._graph_of(step).expiries(step.end)
            valid = valid & (until[rows] > self.cutoff) if len(until) else valid
            newest = valid & above.newest[sources]
            if step.down:
                newest = np.zeros(len(rows), dtype=bool)
                newest[np.flatnonzero(valid)[np.unique(sources[valid], return_index=True)[1]]] = True
            levels[path] = Reached(step.end, above.variants[sources], rows, sources, valid, newest, is_whole)
        return levels

    def descendants(self, nodes: Collection[Node]) -> set[Node]:
        """The rows that go when these are removed, themselves included."""
        gone, found = self._codes([nodes]), set[Node]()
        for level in self.levels.values():
            is_gone = self._is_gone(level.table, level.rows, level.variants, gone, 1)
            found |= {(level.table, row) for row in level.rows[is_gone].tolist()}
        return found

    def _children(self, step: Step, above: Reached, starting: Rows, most: int) -> tuple[Rows, Rows, bool]:
        link, parents, variants = self._graph_of(step).link(step), above.rows[starting], above.variants[starting]
        ends = Stream(link.starts, link.children, link.times).after(parents, np.full((len(parents), 1), self.cutoff))
        sizes = ends[:, 0] - link.starts[parents]
        before = np.cumsum(sizes) - sizes
        taken = np.clip(most - (before - before[np.searchsorted(variants, variants)]), 0, sizes)
        sources = np.repeat(np.arange(len(parents)), taken)
        ranks = np.arange(len(sources)) - (np.cumsum(taken) - taken)[sources]
        rows = link.children[ends[sources, 0] - 1 - ranks].astype(np.int64)
        return starting[sources], rows, bool((taken == sizes).all())

    def _is_gone(
        self, table: str, rows: Rows, variants: Rows, gone: Mapping[str, Rows], count: int, depth: int = GENERATIONS
    ) -> Mask:
        found = np.isin(rows * count + variants, gone[table]) if table in gone else np.zeros(len(rows), dtype=bool)
        for step in self.ups(table) if depth and gone else ():
            if step.parent in gone or self.ups(step.parent):
                linked = np.flatnonzero((parents := self.parents(step, rows)) >= 0)
                found[linked] |= self._is_gone(step.parent, parents[linked], variants[linked], gone, count, depth - 1)
        return found

    @staticmethod
    def _codes(removed: Sequence[Collection[Node]]) -> dict[str, Rows]:
        codes: dict[str, list[int]] = {}
        for variant, nodes in enumerate(removed):
            for table, row in nodes:
                codes.setdefault(table, []).append(row * len(removed) + variant)
        return {table: np.array(found, dtype=np.int64) for table, found in codes.items()}

    @cached_property
    def _ups(self) -> dict[str, list[Step]]:
        steps = dict.fromkeys(path[-1].back if path[-1].down else path[-1] for path in self.paths)
        return {step.child: [other for other in steps if other.child == step.child] for step in steps}

    def _is_open(self, step: Step) -> bool:
        return step in self.graph.steps(step.start)

    def _graph_of(self, step: Step) -> TemporalGraph:
        """A label may be counted along a key that is hidden from the model."""
        if self._is_open(step):
            return self.graph
        return self.problem.cache.setdefault("whole graph", TemporalGraph(self.graph.db, undated=True))


def is_own(path: Path) -> bool:
    """Whether a path leads to the entity's own history, and not to that of a row it is linked to."""
    return all(step.down for step in path)


def relation(entity: str, path: Path) -> str:
    """A path in words, such as `customers > orders (customer_id) > stores (store_id)`."""
    return " > ".join([entity, *(f"{step.end} ({'+'.join(step.columns)})" for step in path)])


def feature_paths(problem: Problem, features: FeatureSet) -> Iterator[Path]:
    for part in features.parts:
        if isinstance(part, Row):
            yield part.path
        elif isinstance(part, HistoryPart):
            yield part.anchor + part.path
            if isinstance(part, Activity):
                yield from ((*part.anchor, *part.path, step) for step in part.others)
        elif isinstance(part, EarlierLabels) and isinstance(task := problem.task, ForecastTask):
            for counted in aggregates(task.plan.target, task.plan.assuming):
                yield tuple(Step(hop.table, hop.key.columns, hop.key.table, True) for hop in reversed(counted.path))


def plan_paths(plan: Sequence[Branch], start: Path = ()) -> Iterator[Path]:
    """Each branch's path, followed by those below it."""
    for branch in plan:
        yield (*start, branch.step)
        yield from plan_paths(branch.branches, (*start, branch.step))

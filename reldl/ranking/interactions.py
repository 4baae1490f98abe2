"""Which entity had which item, and since when."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reldl.aggregates.streams import Stream, build_stream
from reldl.database.clock import ALWAYS, NEVER, Times
from reldl.database.database import Rows
from reldl.database.implied import why_not_implied
from reldl.errors import TaskError
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.kernels import group
from reldl.graph.plan import Path
from reldl.ranking.conditions import passing_since
from reldl.ranking.lists import ItemSets, Mask, Wanted
from reldl.tasks.given import exists
from reldl.tasks.query.compile import item_key
from reldl.tasks.query.plan import Aggregate
from reldl.tasks.query.task import ForecastTask
from reldl.tasks.task import Examples, Task


@dataclass(frozen=True, eq=False)
class Interactions:
    """Entities and items are rows of their tables. The streams hold all of time: cut them with `Stream.after`."""

    graph: TemporalGraph
    path: Path
    """From the entity down to the events, and up to their items."""
    horizon: int
    """In microseconds. Windows and half-lives are multiples of it."""
    passing: Times | None = None
    """Where the target has a filter: since when each row of the events' table passes it. Only those rows count."""

    @classmethod
    def of(cls, task: Task, graph: TemporalGraph) -> "Interactions":
        assert task.horizon
        for path in _paths(task):
            downs = [step.down for step in path]
            if downs[0] and downs == sorted(downs, reverse=True) and all(s in graph.steps(s.start) for s in path):
                return cls(graph, path, task.horizon.micros, passing_since(task, graph))
        raise TaskError(
            f"No dated rows link {task.entity} to the items to rank. The listed column, and each key on the way to "
            "it, must be known at the time of its row, and the items' table needs a time or `static: true`: see the "
            "schema file."
        )

    @property
    def items(self) -> str:
        """The items' table."""
        return self.path[-1].end

    @property
    def event_table(self) -> str:
        return [step for step in self.path if step.down][-1].end

    @property
    def item_count(self) -> int:
        return self.graph.db.size(self.items)

    @cached_property
    def unfiltered(self) -> "Interactions":
        """Every event, whether or not it passes the target's filter."""
        return self if self.passing is None else replace(self, passing=None)

    @cached_property
    def by_entity(self) -> Stream:
        """Each entity's items, oldest first, once for each event."""
        entities, items, times = self.events
        starts, order = group(entities, np.arange(len(items)), self.graph.db.size(self.path[0].start))
        return Stream(starts, items[order], times[order])

    @cached_property
    def by_item(self) -> Stream:
        """Each item's entities, oldest first, once for each event."""
        entities, items, times = self.events
        starts, order = group(items, np.arange(len(items)), self.item_count)
        return Stream(starts, entities[order], times[order])

    @cached_property
    def event_rows(self) -> Rows:
        """For each position in `by_entity`, its row in the events' table."""
        entities, _, _, rows = self._table
        return rows[np.argsort(entities, kind="stable")]

    @property
    def events(self) -> tuple[Rows, Rows, Times]:
        """Entities, items and times, in order of time."""
        return self._table[:3]

    @cached_property
    def positions_by_item(self) -> Rows:
        """For each position in `by_item`, the same event's position in `by_entity`."""
        entities, items, _ = self.events
        return np.argsort(np.argsort(entities, kind="stable"))[np.argsort(items, kind="stable")]

    @cached_property
    def gaps(self) -> NDArray[np.float32]:
        """For each of `events`, the horizons since its entity last had the item. Infinite the first time."""
        entities, items, times = self.events
        order = np.argsort(pairs := entities * self.item_count + items, kind="stable")
        again, gaps = np.diff(pairs[order]) == 0, np.full(len(order), np.inf, dtype=np.float32)
        gaps[order[1:][again]] = np.diff(times[order])[again] / self.horizon
        return gaps

    def until(self, cutoff: int) -> tuple[Rows, Rows, Times]:
        return self.between(ALWAYS, cutoff)

    def between(self, start: int, end: int) -> tuple[Rows, Rows, Times]:
        """The events with start < time <= end."""
        entities, items, times = self.events
        some = slice(*np.searchsorted(times, [start, end], side="right"))
        return entities[some], items[some], times[some]

    def had(self, rows: Rows, cutoffs: Times | int) -> ItemSets:
        """Each entity's items by its cutoff, once for each event."""
        stream = self.by_entity
        sizes = stream.after(rows, np.broadcast_to(cutoffs, rows.shape)[:, None].copy())[:, 0] - stream.starts[rows]
        return ItemSets.of_ranges(stream.starts[rows], sizes, stream.rows)

    def available(self, cutoff: int, wanted: Wanted | None = None) -> Mask:
        """For each item, whether it exists at a cutoff and is allowed."""
        there = exists(self.graph.db, self.items, np.arange(self.item_count), np.full(self.item_count, cutoff))
        return there if wanted is None or wanted.allowed is None else there & wanted.allowed

    def labels(self, examples: Examples) -> ItemSets:
        """The labels' items as rows. One that the items' table lacks is -1."""
        db, sizes = self.graph.db, np.fromiter(map(len, examples.labels), np.int64, len(examples.labels))
        if not sizes.sum():
            return ItemSets.of_sizes(sizes, np.empty(0, dtype=np.int64))
        listed = list(chain.from_iterable(examples.labels))
        try:
            keys = pa.array(listed).dictionary_encode()
        except (OverflowError, pa.ArrowInvalid):  # integers past the signed 64 bits, such as hashes
            keys = pa.array(list(map(str, listed))).dictionary_encode()
        rows = db.find(self.items, {db.schema.tables[self.items].primary_key[0]: keys.dictionary})
        return ItemSets.of_sizes(sizes, rows[np.asarray(keys.indices)])

    @cached_property
    def _table(self) -> tuple[Rows, Rows, Times, Rows]:
        graph, downs = self.graph, tuple(step for step in self.path if step.down)
        stream = build_stream(graph, downs)
        entities = np.repeat(np.arange(len(stream.starts) - 1), np.diff(stream.starts))
        items = stream.rows.astype(np.int64)
        times = stream.times if self.passing is None else np.maximum(stream.times, self.passing[items])
        for step in self.path[len(downs) :]:
            times = np.maximum(times, np.append(graph.link(step).since, NEVER)[items])
            items = np.append(graph.link(step).parents, -1)[items]
            times = np.maximum(times, np.append(graph.db.times(step.parent), NEVER)[items])
        order = np.argsort(times, kind="stable")[: (times < NEVER).sum()]
        return entities[order], items[order], times[order], stream.rows[order]


def _paths(task: Task) -> list[Path]:
    if not isinstance(task, ForecastTask):
        return list(getattr(task, "item_paths", ()))
    target = task.plan.target
    assert isinstance(target, Aggregate)
    assert target.column
    if not (key := item_key(task.db, target.column)):
        cause = why_not_implied(task.db.schema, target.table, (target.column.name,))
        raise TaskError(f"The values of {target.column} cannot be ranked. {cause or 'List a foreign key instead.'}")
    down = [Step(hop.table, hop.key.columns, hop.key.table, down=True) for hop in reversed(target.path)]
    return [(*down, Step(target.table, key.columns, key.table, down=False))]

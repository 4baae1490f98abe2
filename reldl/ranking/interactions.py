"""Which entity had which item, and since when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reldl.aggregates.streams import Stream, build_stream
from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.kernels import group
from reldl.graph.plan import Path
from reldl.tasks.query.compile import item_key
from reldl.tasks.query.plan import Aggregate
from reldl.tasks.query.task import ForecastTask
from reldl.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Interactions:
    """Entities and items are rows of their tables. The streams hold all of time: cut them with `Stream.after`."""

    graph: TemporalGraph
    path: Path
    """From the entity down to the events, and up to their items."""

    @classmethod
    def of(cls, task: Task, graph: TemporalGraph) -> "Interactions":
        for path in _paths(task):
            downs = [step.down for step in path]
            if downs[0] and downs == sorted(downs, reverse=True) and all(s in graph.steps(s.start) for s in path):
                return cls(graph, path)
        raise TaskError(
            f"No dated rows link {task.entity} to the items to rank. The listed column, and each key on the way to "
            "it, must be known at the time of its row: see `known` in the schema file."
        )

    @property
    def items(self) -> str:
        """The items' table."""
        return self.path[-1].end

    @cached_property
    def by_entity(self) -> Stream:
        """Each entity's items, oldest first, once for each event."""
        stream = build_stream(self.graph, self.path)
        known = stream.rows >= 0
        starts = np.append(0, np.cumsum(known))[stream.starts]
        return Stream(starts, stream.rows[known], stream.times[known])

    @cached_property
    def by_item(self) -> Stream:
        """Each item's entities, oldest first, once for each event."""
        entities, items, times = self.events
        starts, order = group(items, np.arange(len(items)), self.graph.db.size(self.items))
        return Stream(starts, entities[order], times[order])

    @cached_property
    def events(self) -> tuple[Rows, Rows, Times]:
        """Entities, items and times, in order of time."""
        stream = self.by_entity
        order = np.argsort(stream.times, kind="stable")
        entities = np.repeat(np.arange(len(stream.starts) - 1), np.diff(stream.starts))
        return entities[order], stream.rows[order], stream.times[order]


def _paths(task: Task) -> list[Path]:
    if not isinstance(task, ForecastTask):
        return list(getattr(task, "item_paths", ()))
    target = task.plan.target
    if not (isinstance(target, Aggregate) and target.column and (key := item_key(task.db, target.column))):
        return []
    down = [Step(hop.table, hop.key.columns, hop.key.table, down=True) for hop in reversed(target.path)]
    return [(*down, Step(target.table, key.columns, key.table, down=False))]

"""A feature set is a list of parts. Each is plain data, and turns examples into named columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel

from reldl.aggregates.kernels import Doubles
from reldl.aggregates.measures import Columns
from reldl.aggregates.streams import Stream, build_stream, follow
from reldl.database.clock import UNITS, Duration, Times
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph
from reldl.graph.plan import Path
from reldl.tasks.task import Task

T = TypeVar("T")


class Feature(NamedTuple):
    name: str
    table: str
    column: str | None = None
    """None for one that counts or times whole rows."""
    path: Path = ()
    """From the entity to `table`."""
    categories: tuple[str, ...] | None = None
    """Where the feature is a category: what each of its codes stands for."""


Output = Iterator[tuple[Feature, Doubles]]


@dataclass(eq=False)
class Index:
    """All that parts derive from one database and keep between calls."""

    graph: TemporalGraph
    task: Task
    _kept: dict[Any, Any] = field(default_factory=dict)

    def keep(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @property
    def columns(self) -> Columns:
        return self.keep("columns", lambda: Columns(self.graph.db))

    def stream(self, path: Path, gate: str | None = None) -> Stream:
        return self.keep((path, gate), lambda: build_stream(self.graph, path, gate))


class Request:
    """Some examples, and the rows that paths lead to from them."""

    def __init__(self, index: Index, rows: Rows, cutoffs: Times, unit: int) -> None:
        self.index, self.rows, self.cutoffs = index, rows, cutoffs
        self.unit = unit
        """The horizon in microseconds. Windows are multiples of it."""
        self._found: dict[Path, Rows] = {(): rows}

    def follow(self, path: Path) -> Rows:
        return follow(self.index.graph, path, self._found, self.cutoffs)

    def length(self, horizons: float) -> int:
        """A window's length in microseconds: whole days, or else whole minutes."""
        grain = UNITS["days" if horizons * self.unit >= UNITS["days"] <= self.unit else "minutes"]
        return max(round(horizons * self.unit / grain), 1) * grain

    def named(self, horizons: float) -> str:
        length = self.length(horizons)
        unit = next(unit for unit in ("days", "hours", "minutes") if length % UNITS[unit] == 0)
        count = length // UNITS[unit]
        return str(Duration(1, unit)) if count == 1 else f"{count} {unit}"


class Part(BaseModel):
    suffix: str = ""
    """Ends each name, to say by which path the rows were reached."""

    def compute(self, request: Request) -> Output:
        raise NotImplementedError


def ratio(above: Doubles, below: Doubles) -> Doubles:
    return np.divide(above, below, out=np.full(np.broadcast(above, below).shape, np.nan), where=below > 0)

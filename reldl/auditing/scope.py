"""The part of a database that an audit reads, in samples of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from reldl.database import rules
from reldl.database.clock import DAY
from reldl.database.database import Rows
from reldl.database.sql import quote
from reldl.graph.graph import Step, TemporalGraph
from reldl.schemas.schema import ColumnType, Known
from reldl.tasks.task import Task

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_TABLES = 24
"""The tables nearest to the entity are audited."""
MAX_COLUMNS = 150
_NUMERIC = (ColumnType.NUMBER, ColumnType.BOOLEAN)
_CODED = (ColumnType.CATEGORY, ColumnType.TEXT)


@dataclass(frozen=True)
class Values:
    """A column at some rows: numbers, dates in days, or codes of classes. NaN is null."""

    table: str
    column: str | None
    """None stands for how many rows the table has for each parent."""
    numbers: Floats
    classes: Sequence[str] | None = None
    is_date: bool = False

    def frequent(self, among: slice = slice(None), most: int = 6) -> Iterator[tuple[str, Flags]]:
        """The commonest values, null included: each one's name, and the rows that have it."""
        filled = np.nan_to_num(self.numbers, nan=np.inf)
        values, counts = np.unique(filled[among], return_counts=True)
        for i in np.argsort(-counts, kind="stable")[:most]:
            if counts[i] >= max(5, 0.01 * counts.sum()):
                value = values[i]
                name = "null" if value == np.inf else repr(self.classes[int(value)]) if self.classes else f"{value:g}"
                yield name, filled == value


class Scope:
    def __init__(self, task: Task, graph: TemporalGraph) -> None:
        self.task, self.graph, self.db, self.schema = task, graph, task.db, task.db.schema
        tables = [task.entity]
        for name in tables:
            tables += [end for end in dict.fromkeys(step.end for step in graph.steps(name)) if end not in tables]
        self.tables = tables[:MAX_TABLES]

    def downs(self, table: str) -> list[Step]:
        return [step for step in self.graph.steps(table) if step.down and step.child in self.tables]

    def suspects(self, table: str) -> list[str]:
        """The inputs that are seen as soon as their row, and that the user has not vouched for."""
        columns = self.schema.tables[table].columns
        return [
            name
            for name in self.graph.columns(table)
            if columns[name].type in (*_NUMERIC, *_CODED, ColumnType.DATE)
            and not rules.gate(self.schema, table, name)
            and (columns[name].known is not Known.IN_ADVANCE or self._was_inferred(table, name))
        ][:MAX_COLUMNS]

    def set_aside(self, table: str) -> list[str]:
        """The dates that inference took for overwritten."""
        columns = self.schema.tables[table].columns
        return [c for c in columns if columns[c].known is Known.OVERWRITTEN and self._was_inferred(table, c)]

    def count_until(self, table: str, until: int) -> int:
        """Rows are in order of time, so these are the first ones, whatever comes later."""
        return int(np.searchsorted(self.db.times(table), until, side="right"))

    def read(self, table: str, columns: Sequence[str], rows: Rows) -> list[Values]:
        """Some columns at some rows, in their order. The row -1 gives nulls."""
        if not columns:
            return []
        kinds = [self.schema.tables[table].columns[column].type for column in columns]
        parts = [f"{_as_read(f't.{quote(c)}', kinds[i])} AS c{i}" for i, c in enumerate(columns)]
        found = self.db.store.arrow(
            f"""SELECT w.place, {", ".join(parts)} FROM wanted AS w
            LEFT JOIN {self.db.table(table)} AS t ON t.{rules.ROW} = w.wanted""",
            wanted=pa.table({"place": np.arange(len(rows)), "wanted": rows}),
        )
        found = found.take(np.argsort(found.column(0).to_numpy()))
        read = []
        for column, kind, data in zip(columns, kinds, found.columns[1:], strict=True):
            if kind in _CODED:
                codes, classes = pd.factorize(data.to_pandas(), sort=True)
                read.append(Values(table, column, np.where(codes < 0, np.nan, codes), classes.tolist()))
            else:
                read.append(Values(table, column, data.to_numpy(), is_date=kind is ColumnType.DATE))
        return read

    def attributes(self, table: str, rows: Rows) -> list[Values]:
        """What describes some rows: their own columns, and the tables without time that point at them."""
        found = self.read(table, self.suspects(table), rows)
        for step in self.downs(table):
            if step.child != table and not self.schema.tables[step.child].dated:
                link = self.graph.link(step)
                counts = np.diff(link.starts)[rows]
                found.append(Values(step.child, None, counts.astype(np.float64)))
                if counts.max(initial=0) == 1:
                    only = np.where(counts == 1, link.children.take(link.starts[rows], mode="clip"), -1)
                    found += self.read(step.child, self.suspects(step.child), only)
        return found

    def _was_inferred(self, table: str, column: str) -> bool:
        """Inference settles `known` only for dates, and gives its reason."""
        is_date = self.schema.tables[table].columns[column].type is ColumnType.DATE
        starts = (f"{column} is known in advance", f"{column} is taken as overwritten")
        return is_date and any(reason.startswith(starts) for reason in self.db.reasons.get(table, ()))


def spread(count: int, most: int) -> Rows:
    """At most `most` of the first `count` rows, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


def _as_read(value: str, kind: ColumnType | None) -> str:
    if kind in _CODED:
        return f"left(CAST({value} AS VARCHAR), 60)"
    return f"epoch_us({value}) / {DAY}" if kind is ColumnType.DATE else f"CAST({value} AS DOUBLE)"

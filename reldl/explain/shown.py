"""Rows in the user's own names and values. Only what the model may see at the cutoff is ever read."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from reldl.aggregates.parts import Feature
from reldl.database import clock, rules
from reldl.database.clock import ALWAYS
from reldl.database.database import Database, Rows
from reldl.database.sql import quote
from reldl.explain.reach import Node, Reach, is_own, relation
from reldl.explain.results import SourceRow
from reldl.graph.plan import Path
from reldl.schemas.schema import ColumnType

Weights = Mapping[tuple[Path, str | None], float]
"""How much each column counted, by the path to it."""

HISTORY_SHOWN = 300


class Shown:
    def __init__(self, reach: Reach) -> None:
        self._reach, self._db = reach, reach.graph.db
        self.rows, self.values = cache(self._rows), cache(self._values)

    def heading(self) -> dict[str, Any]:
        reach = self._reach
        cutoff = clock.show(reach.cutoff, self._db.schema.timezone)
        return {"table": reach.entity, "entity": self.keys(reach.entity, np.array([reach.row]))[0], "cutoff": cutoff}

    def keys(self, table: str, rows: Rows) -> list[dict[str, Any]]:
        if not self._db.schema.tables[table].primary_key:
            return [{} for _ in rows]
        found = self._db.keys(table, rows).to_dict("records")
        return [{str(name): plain(value) for name, value in key.items()} for key in found]

    def refs(self, table: str, rows: Rows) -> list[str]:
        """Such as orders:1001. With no primary key, payments:#1 is the newest that the model reads."""
        if not self._db.schema.tables[table].primary_key:
            return [f"{table}:#{len(self.rows(table)) - place}" for place in np.searchsorted(self.rows(table), rows)]
        return [f"{table}:{','.join(map(str, key.values()))}" for key in self.keys(table, rows)]

    def value(self, node: Node, column: str) -> Any:
        found = self.values(node[0])[column][int(np.searchsorted(self.rows(node[0]), node[1]))].as_py()
        if found is not None and self._db.schema.tables[node[0]].columns[column].type is ColumnType.DATE:
            return clock.show(found, self._db.schema.timezone)
        return plain(found)

    def row(
        self, node: Node, weights: Weights, effect: float | None, weight: float | None, why: str | None = None
    ) -> SourceRow:
        (table, row), (path, place), found = node, self._reach.removable[node], []
        places = {path: place}
        for below, level in self._reach.levels.items():
            if below[:-1] in places and below and not below[-1].down:
                for parent in np.flatnonzero((level.sources == places[below[:-1]]) & level.valid):
                    places[below] = int(parent)
        for below, position in places.items():
            level, prefix = self._reach.levels[below], self._prefix(path, below)
            at = level.table, int(level.rows[position])
            for name in self.values(level.table).column_names:
                if (value := self.value(at, name)) is not None:
                    found.append((-weights.get((below, name), 0), prefix + name, value))
            if prefix:
                found += [(0, prefix + name, v) for name, v in self.keys(at[0], np.array([at[1]]))[0].items()]
        values = {name: value for _, name, value in sorted(found, key=lambda entry: entry[0])}
        rows, through = np.array([row]), relation(self._reach.entity, path)
        key, time, ref = self.keys(table, rows)[0], times(self._db, table, rows)[0], self.refs(table, rows)[0]
        return SourceRow(table, key, time, ref, through, effect, weight, values, why)

    def history(self) -> dict[str, list[str]]:
        """The entity's own histories, or those of its parents if it has none."""
        levels = {
            path: level for path, level in self._reach.levels.items() if path and path[-1].down and len(level.rows)
        }
        found: dict[str, list[str]] = {}
        for level in [level for path, level in levels.items() if is_own(path)] or levels.values():
            if known := list(filter(None, times(self._db, level.table, np.unique(level.rows)[-HISTORY_SHOWN:]))):
                found.setdefault(level.table, known)
        return found

    def _prefix(self, path: Path, below: Path) -> str:
        """What goes before a parent's columns. Where a row has several in one table, its keys tell them apart."""
        if not (steps := below[len(path) :]):
            return ""
        rivals = [
            other
            for other in self._reach.levels
            if other[: len(path)] == path != other and not any(step.down for step in other[len(path) :])
            if other[-1].end == below[-1].end
        ]
        keys = f" ({'.'.join('+'.join(step.columns) for step in steps)})" if rivals[1:] else ""
        return f"{below[-1].end}{keys}."

    def _rows(self, table: str) -> Rows:
        return np.unique(np.concatenate([level.rows for level in self._reach.levels.values() if level.table == table]))

    def _values(self, table: str) -> pa.Table:
        """For each of `rows`, its input columns. Dates are microseconds."""
        db, described, selected = self._db, self._db.schema.tables[table], [f"t.{rules.ROW}"]
        cutoff = f"make_timestamp({self._reach.cutoff})"
        for name in self._reach.graph.columns(table):
            value = rules.value_at(db.schema, table, "t", name, cutoff)
            if (kind := described.columns[name].type) is not ColumnType.VECTOR:
                selected.append(f"{f'epoch_us({value})' if kind is ColumnType.DATE else value} AS {quote(name)}")
        return db.store.arrow(
            f"""SELECT {", ".join(selected)} FROM {db.table(table)} AS t
            JOIN wanted AS w ON w.place = t.{rules.ROW} ORDER BY 1""",
            wanted=pa.table({"place": self.rows(table)}),
        ).remove_column(0)


def times(db: Database, table: str, rows: Rows) -> list[str | None]:
    """A row that is dated by day alone shows that day, and not the next midnight, when it became known."""
    described, known = db.schema.tables[table], db.times(table)[rows]
    while key := described.time_parent:
        described = db.schema.tables[key.table]
    if not described.own_time or (known == ALWAYS).any():
        return [None] * len(rows)
    by_day = bool(described.columns[described.own_time].day_only)
    return list(
        clock.wall_clock(known - by_day, db.schema.timezone).strftime("%Y-%m-%d" if by_day else "%Y-%m-%d %H:%M:%S")
    )


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list):
        return list(map(plain, value))
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)


def feature_value(feature: Feature, value: float) -> Any:
    if feature.categories is None:
        return "none" if np.isnan(value) else float(f"{value:.6g}")
    return "rare or null" if np.isnan(value) else feature.categories[int(value)]

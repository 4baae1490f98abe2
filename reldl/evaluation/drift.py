"""How each input column was distributed at training, and how far newer rows have moved from that.

The distance is the population stability index (PSI): the sum over bins of (new - old) * ln(new / old).
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel
from scipy.special import chdtri

from reldl.database import rules
from reldl.database.clock import DAY
from reldl.database.database import Database, Rows
from reldl.database.sql import quote
from reldl.database.values import as_key
from reldl.graph.graph import TemporalGraph
from reldl.graph.plan import find_paths
from reldl.schemas.schema import ColumnType

SAMPLE = 10_000
MIN_ROWS = 30
MAX_VALUES = 20
DRIFTED = 0.1
"""The PSI from which a column has drifted, on top of what sampling alone gives once in a thousand times."""
RATE_CHANGE = 2.0
"""A table has drifted if it gains rows this many times as fast, or as slowly."""


class Histogram(BaseModel):
    """A number's deciles or a category's frequent values, then all other values, then nulls."""

    edges: list[float] = []
    values: list[str] = []
    counts: list[int] = []
    mean: float | None = None

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        counts = column.value_counts()
        if column.dtype.kind != "f":
            frequent = counts[counts >= max(5, len(column) / 100)].sort_index()
            return cls(values=frequent.nlargest(MAX_VALUES).index.tolist()).of(column)
        deciles = np.quantile(column.dropna(), np.arange(1, 10) / 10, method="lower") if len(counts) else []
        common = counts.index[counts >= max(5, len(column) / 20)].to_numpy()  # each gets a bin of its own
        return cls(edges=np.unique(np.r_[deciles, common, np.nextafter(common, np.inf)]).tolist()).of(column)

    def of(self, column: pd.Series) -> Self:
        """The same bins, filled from other values."""
        present, mean = column.dropna(), None
        if column.dtype.kind == "f":
            bins, mean = np.searchsorted(self.edges, present, side="right"), present.mean()
        else:
            bins = pd.Index(self.values, dtype=str).get_indexer(present) % (len(self.values) + 1)
        counts = np.bincount(bins, minlength=len(self.edges) + len(self.values) + 1).tolist()
        mean = float(mean) if mean is not None and np.isfinite(mean) else None
        return self.model_copy(update={"counts": [*counts, len(column) - len(present)], "mean": mean})

    def against(self, new: Self) -> dict[str, Any]:
        counts = np.array([self.counts, new.counts])
        used = counts[:, counts.any(axis=0)] + 0.5
        before, after = used / used.sum(axis=1, keepdims=True)
        psi = float((after - before) @ np.log(after / before))
        noise = chdtri(max(len(before) - 1, 1), 0.001) * (1 / counts.sum(axis=1)).sum()
        old, now = counts / counts.sum(axis=1, keepdims=True)
        moved = np.abs(now - old)
        most = len(moved) - 1 if moved[-1] >= 0.9 * moved.max() > 0 else int(moved.argmax())
        if most < len(moved) - 1 and self.mean is not None and new.mean is not None:
            change = f"mean {self.mean:,.6g}, now {new.mean:,.6g}"
        else:
            which = [*map(repr, self.values), *["rare or new values"] * (len(self.edges) + 1), "empty"][most]
            change = f"{which} in {old[most]:.0%} of rows, now {now[most]:.0%}"
        return {"psi": psi, "drifted": bool(psi > DRIFTED + noise), "change": change}


class TableProfile(BaseModel):
    rows_a_day: float | None
    columns: dict[str, Histogram]


class Profile(BaseModel):
    version: int = 1
    tables: dict[str, TableProfile]

    @classmethod
    def fit(cls, graph: TemporalGraph, entity: str, until: int) -> Self:
        """A dated table is described by the later half of its rows up to `until`, which models weigh most."""
        db, tables = graph.db, {}
        for name in sorted({entity, *(path[-1].end for path in find_paths(graph, entity, 2, until))}):
            times, dated = db.times(name), db.schema.tables[name].dated
            stop = int(np.searchsorted(times, until, side="right"))
            start = int(np.searchsorted(times, times[stop // 2])) if dated and stop else 0
            days = (until - int(times[start])) / DAY if dated and stop - start >= MIN_ROWS else 0
            columns = dict(_sampled(db, name, graph.columns(name), start, stop, until))
            histograms = {column: Histogram.fit(values) for column, values in columns.items()}
            tables[name] = TableProfile(rows_a_day=(stop - start) / days if days >= 7 else None, columns=histograms)
        return cls(tables=tables)

    def drift(self, db: Database, since: int, until: int) -> list[dict[str, Any]]:
        """Every column that has enough rows in a period, and each table whose pace changed. The worst come first."""
        found: list[dict[str, Any]] = []
        for name, table in self.tables.items():
            if name not in db.schema.tables:
                continue
            start, stop = np.searchsorted(db.times(name), [since, until], side="right").tolist()
            if table.rows_a_day and (days := (until - since) / DAY) >= 7:
                few, many = sorted([stop - start, table.rows_a_day * days])
                if many > RATE_CHANGE * few + MIN_ROWS:
                    change = f"{table.rows_a_day:,.1f} rows a day, now {(stop - start) / days:,.1f}"
                    found.append({"table": name, "column": None, "psi": None, "drifted": True, "change": change})
            start = start if db.schema.tables[name].dated else 0
            for column, values in _sampled(db, name, list(table.columns), start, stop, until):
                old = table.columns[column]
                found.append({"table": name, "column": column, **old.against(old.of(values))})
        return sorted(found, key=lambda entry: (not entry["drifted"], -(entry["psi"] or 0)))


def _sampled(
    db: Database, table: str, columns: list[str], start: int, stop: int, until: int
) -> Iterator[tuple[str, pd.Series]]:
    """Each column's values in a sample of a run of rows, as far as they were known by `until`."""
    read = {column: value for column in columns if (value := _expression(db, table, column))}
    if not read or stop - start < MIN_ROWS:
        return
    rows: Rows = start + np.sort(np.random.default_rng(0).choice(stop - start, min(stop - start, SAMPLE), False))
    found = db.store.arrow(
        f"SELECT {', '.join(read.values())} FROM {db.table(table)} AS t "
        f"WHERE t.{rules.ROW} IN (SELECT position FROM wanted) ORDER BY t.{rules.ROW}",
        wanted=pa.table({"position": rows}),
    )
    for column, values in zip(read, found.columns, strict=True):
        series = values.to_pandas().replace([np.inf, -np.inf], np.nan)
        if (revealed := db.reveals(table, column)) is not None:
            series = series[revealed[rows] <= until]
        if len(series) >= MIN_ROWS:
            yield column, series


def _expression(db: Database, table: str, column: str) -> str | None:
    """Dates move with time by their nature, so of them, as of text and lists, only the nulls are counted."""
    value = f"t.{quote(column)}"
    match db.schema.tables[table].columns[column].type:
        case ColumnType.NUMBER:
            return f"CAST({value} AS DOUBLE)"
        case ColumnType.BOOLEAN:
            return f"CAST(CAST({value} AS BOOLEAN) AS VARCHAR)"
        case ColumnType.CATEGORY:
            return as_key(value, db.storage(table, column), "VARCHAR")
    is_own_gate = rules.gate(db.schema, table, column) == column
    return None if is_own_gate else f"CASE WHEN {value} IS NOT NULL THEN 'filled in' END"

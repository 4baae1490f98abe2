"""A source's tables, seen through a schema."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from reldl import cache
from reldl.database import clock, rules, values
from reldl.database.clock import ALWAYS, NEVER, Times
from reldl.database.mapped import Array, mapped
from reldl.database.memory import check_fits
from reldl.database.prepare import GIVEN, check_unique, numbered, prepare
from reldl.database.span import Span, span_of
from reldl.database.sql import quote
from reldl.database.store import Store
from reldl.errors import SchemaError, TaskError, listed, suggest
from reldl.notes import note
from reldl.schemas.check import check_schema
from reldl.schemas.display import schema_html
from reldl.schemas.schema import ColumnType, ForeignKey, Schema

T = TypeVar("T")
Rows = NDArray[np.int64]
"""Positions in a prepared table. They never reach the user."""


class Database:
    """What `reldl.connect` returns. `schema` is public; the methods are reldl's own.

    A table is prepared when first used, so one that no task reads costs nothing more.
    """

    def __init__(self, store: Store, schema: Schema, reasons: Mapping[str, Sequence[str]] | None = None) -> None:
        self.store = store
        self.schema = schema
        self.reasons = reasons or {}
        """For each table, why its schema was inferred as it was."""
        self._namespace = store.new_namespace()
        self._prepared: set[str] = set()
        self._kept: dict[Hashable, Any] = {}
        self._base: Database | None = None
        self._check()

    def __repr__(self) -> str:
        return f"<Database: {listed(self.schema.tables, most=20)}>"

    def _repr_html_(self) -> str:
        """Counts the source's own rows, so that a look at a database prepares no table."""
        counts = {name: f"SELECT count(*) FROM {self.store.table(name)}" for name in self.schema.tables}
        return schema_html(self.schema, {name: self.store.row(sql)[0] for name, sql in counts.items()})

    def with_schema(self, schema: Schema) -> "Database":
        """The same data under another schema."""
        return self if schema == self.schema else Database(self.store, schema, self.reasons)

    def extended(self, store: Store, schema: Schema) -> "Database":
        """A database with more tables or foreign keys. Those that it shares with this one are prepared only once."""
        other = copy.copy(self)
        other.store, other.schema, other._namespace = store, schema, store.new_namespace()
        other._prepared, other._kept, other._base = set(), {}, self
        return other

    def table(self, name: str) -> str:
        """The SQL name of a prepared table: the schema's columns, typed, with `rules.ROW` and `rules.TIME`."""
        if self._base and name in self._base.schema.tables:
            return self._base.table(name)
        view = f"{self._namespace}.{quote(name)}"
        if name not in self._prepared:
            if name in self.store.large:
                target = self.store.derived(
                    self.digest(name), f"{name}: sorted rows", partial(self._prepare_large, name)
                )
            else:
                prepare(self, name, target := f"{self.store.new_namespace()}.sorted")
            self.store.run(f"CREATE VIEW {view} AS {numbered(self, name, target)}")
            self._prepared.add(name)
        return view

    def is_large(self, *tables: str) -> bool:
        """Whether work on these tables is worth a place in the cache. A subclass may hold other rows, so not its."""
        return type(self) is Database and any(table in self.store.large for table in tables)

    def arrays(self, tables: Sequence[str], what: tuple[object, ...], make: Callable[[], Sequence[Array]]) -> list[Any]:
        """Arrays that depend on nothing but some prepared tables and `what`, which starts with a name for them.

        For large tables they are mapped from the cache, and made only if no earlier run has.
        """
        if not self.is_large(*tables):
            return list(make())
        return mapped(cache.key_of([self.digest(table) for table in tables], what), f"{tables[0]}: {what[0]}", make)

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """Make something once. A database never changes."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def storage(self, table: str, column: str) -> str:
        """A prepared column's DuckDB type."""
        return values.typed_storage(self.store.types[table][column], self.schema.tables[table].columns[column])

    def select(self, table: str, *expressions: str) -> pa.Table:
        """Expressions over a prepared table, called `t`, for every row in order."""
        return self.store.arrow(f"SELECT {', '.join(expressions)} FROM {self.table(table)} AS t")

    def size(self, table: str) -> int:
        return len(self.times(table))

    def times(self, table: str) -> Times:
        """When each row is known, in ascending order. ALWAYS in a table without time."""
        if self._base and table in self._base.schema.tables:
            return self._base.times(table)
        return self._instants(table, f"t.{rules.TIME}", ALWAYS)

    def expiries(self, table: str) -> Times | None:
        """When each row stops being valid, or None where rows never expire."""
        until = rules.expiry(self.schema, table, "t")
        return self._instants(table, until, NEVER) if until else None

    def reveals(self, table: str, column: str) -> Times | None:
        """When each row's value in a column may be seen, or None if that is as soon as the row."""
        date = rules.gate(self.schema, table, column)
        return self._instants(table, rules.date_known(self.schema, table, "t", date), NEVER) if date else None

    def foreign_values(self, table: str, key: ForeignKey, alias: str) -> list[str]:
        """SQL for a foreign key's columns, in the types of the parent's key."""
        return [
            values.as_key(f"{alias}.{quote(own)}", self.storage(table, own), self.storage(key.table, theirs))
            for own, theirs in zip(key.columns, self.schema.referenced(key), strict=True)
        ]

    def join(self, table: str, key: ForeignKey, child: str, parent: str) -> str:
        """The SQL condition that joins `table`, called `child`, to the key's table, called `parent`."""
        pairs = zip(self.foreign_values(table, key, child), self.schema.referenced(key), strict=True)
        return " AND ".join(f"{value} = {parent}.{quote(column)}" for value, column in pairs)

    def parents(self, table: str, key: ForeignKey) -> Rows:
        """Each row's parent, or -1 where the key is null or an orphan."""
        parents = np.full(self.size(table), -1, dtype=np.int64)
        for found in self.store.batches(
            f"""SELECT c.{rules.ROW}, p.{rules.ROW} FROM {self.table(table)} AS c
            JOIN {self.table(key.table)} AS p ON {self.join(table, key, "c", "p")}"""
        ):
            parents[found.column(0).to_numpy()] = found.column(1).to_numpy()
        return parents

    def orphans(self, table: str, key: ForeignKey) -> int:
        """How many of the source's rows name a parent that it does not have."""

        def typed(name: str, columns: Iterable[str]) -> str:
            settings, stored, zone = (
                self.schema.tables[name].columns,
                self.store.types[name],
                self.schema.timezone,
            )
            parts = [f"{values.typed(quote(c), stored[c], settings[c], zone)} AS {quote(c)}" for c in columns]
            return f"(SELECT {', '.join(parts)} FROM {self.store.table(name)})"

        present = " AND ".join(f"c.{quote(column)} IS NOT NULL" for column in key.columns)
        sql = f"""SELECT count(*) FROM {typed(table, key.columns)} AS c
            ANTI JOIN {typed(key.table, self.schema.referenced(key))} AS p ON {self.join(table, key, "c", "p")}
            WHERE {present}"""
        return int(self.arrays([table, key.table], ("orphans", key), lambda: [np.array(self.store.row(sql))])[0][0])

    def keys(self, table: str, rows: Rows) -> pd.DataFrame:
        """The primary keys of some rows, with the user's own names and values."""
        described = self.schema.tables[table]
        given = [
            GIVEN + column if described.columns[column].type is ColumnType.DATE else column
            for column in described.primary_key
        ]
        found = self.keep(("keys", table), lambda: self.select(table, *map(quote, given)).combine_chunks()).take(rows)
        return found.rename_columns(list(described.primary_key)).to_pandas()

    def find(self, table: str, keys: Mapping[str, pa.Array | pa.ChunkedArray]) -> Rows:
        """The row for each key, or -1. `keys` holds, for each key column, values of any type that fits."""
        wanted = pa.table({f"k{i}": column for i, column in enumerate(keys.values())})
        described = self.store.arrow("SELECT column_type FROM (DESCRIBE wanted)", wanted=wanted)
        cast = []
        for i, (column, storage) in enumerate(zip(keys, described.column(0).to_pylist(), strict=True)):
            if self.schema.tables[table].columns[column].type is ColumnType.DATE:
                cast.append(values.instant(f"w.k{i}", storage, None, self.schema.timezone))
            else:
                cast.append(values.as_key(f"w.k{i}", storage, self.storage(table, column)))
        is_plain = self.storage(table, column) in ("INTEGER", "BIGINT", "VARCHAR")
        if is_plain and tuple(keys) == (column,) == self.schema.tables[table].primary_key:
            # An index, so that finding one entity does not read the whole table each time.
            index = self.keep(
                ("index", table, column), lambda: pd.Index(self.select(table, quote(column))[0].to_pandas())
            )
            given, rows = (
                self.store.arrow(f"SELECT {cast[0]} FROM wanted AS w", wanted=wanted)[0],
                np.full(len(wanted), -1),
            )
            rows[np.asarray(given.is_valid())] = index.get_indexer(given.drop_null().to_pandas())
            return rows
        matches = " AND ".join(f"{value} = t.{quote(column)}" for value, column in zip(cast, keys, strict=True))
        found = self.store.arrow(
            f"""SELECT coalesce(t.{rules.ROW}, -1) FROM wanted AS w
            LEFT JOIN {self.table(table)} AS t ON {matches} ORDER BY w.position""",
            wanted=wanted.append_column("position", pa.array(np.arange(len(wanted)))),
        )
        return np.array(found.column(0), dtype=np.int64)

    def span(self, tables: Iterable[str]) -> Span:
        """The period that some dated tables all cover: the first start and the earliest end."""
        spans = []
        for name in tables:
            span = self.span_of(name)
            if span is None:
                raise TaskError(f"Table {name!r} has no rows dated up to now, so the data has no end.")
            start, end = (clock.show(time, self.schema.timezone) for time in (span.start, span.end))
            if ignored := span.strays + span.upcoming:
                note(
                    f"{name} runs from {start} to {end}. Its {ignored:,} row(s) dated far outside that, or "
                    "after now, do not count towards the end of the data. --data-end sets another end."
                )
            spans.append(span)
        return Span(min(span.start for span in spans), min(span.end for span in spans))

    def span_of(self, table: str) -> Span | None:
        times = self.times(table)
        return self.keep(
            ("span", table, int(np.searchsorted(times, clock.now(), side="right"))), partial(span_of, times)
        )

    def _instants(self, table: str, expression: str, missing: int) -> Times:
        def read() -> list[Times]:
            sql = f"SELECT coalesce(epoch_us({expression}), {missing}) FROM {self.table(table)} AS t"
            return [
                np.concatenate(
                    [np.empty(0, np.int64), *(part.column(0).to_numpy() for part in self.store.batches(sql))]
                )
            ]

        return self.keep((table, expression), lambda: self.arrays([table], ("times", expression), read)[0])

    def digest(self, name: str) -> str:
        """Of all that decides a prepared table."""
        if self._base and name in self._base.schema.tables:
            return self._base.digest(name)

        def make() -> str:
            table = self.schema.tables[name]
            parent = table.time_parent and self.digest(table.time_parent.table)
            referenced = [key.references for _, key in self.schema.children(name) if key.references]
            return cache.key_of(name, self.store.digests[name], table, self.schema.timezone, parent, referenced)

        return self.keep(("digest", name), make)

    def _prepare_large(self, name: str, target: str) -> None:
        (rows,) = self.store.row(f"SELECT count(*) FROM {self.store.table(name)}")
        check_fits(name, rows, self.store.memory)
        prepare(self, name, target)

    def _check(self) -> None:
        for name, table in self.schema.tables.items():
            if name not in self.store.types:
                raise SchemaError(f"The source has no table {name!r}. {suggest(name, self.store.types)}")
            for column in table.columns:
                if column not in (stored := self.store.types[name]):
                    raise SchemaError(f"The source has no column {name}.{column}. {suggest(column, stored)}")
        check_schema(self.schema)
        tables = self.schema.tables
        keys = {(name, table.primary_key) for name, table in tables.items() if table.primary_key}
        keys |= {(key.table, self.schema.referenced(key)) for t in tables.values() for key in t.foreign_keys}
        for name, columns in sorted(keys):
            if self.is_large(name):
                key = cache.key_of("unique", self.digest(name), columns)
                cache.fetch(key, f"{name}: key check", lambda _: check_unique(self, name, columns))  # noqa: B023
            else:
                check_unique(self, name, columns)

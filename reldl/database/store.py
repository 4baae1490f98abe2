"""A source's tables as they arrived, in one DuckDB database."""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import duckdb
import pyarrow as pa

from reldl.database.sql import quote
from reldl.errors import SourceError

RESERVED_PREFIX = "_reldl_"
COMPRESS_BYTES = 128_000_000
"""A table is compressed each time that it has grown by this much. Smaller ones are not worth the time."""


class Store:
    """Raw tables, before any schema is applied. Several `Database` objects can share one."""

    def __init__(self, threads: int | None = None) -> None:
        self._spill = tempfile.TemporaryDirectory(prefix="reldl-")
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": self._spill.name}
        self.connection = duckdb.connect(config=config | ({"threads": threads} if threads else {}))
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        self.connection.execute("ATTACH ':memory:' AS raw (COMPRESS)")
        self.types: dict[str, dict[str, str]] = {}
        """The DuckDB type of each column of each table."""
        self._numbers = count(1)

    def add(self, name: str, data: pa.Table | Iterable[pa.Table]) -> None:
        """Store a table, whole or from one or more batches of the same types."""
        _check_names([*self.types, name], "Two tables")
        statement, uncompressed = f"CREATE TABLE {self.table(name)} AS FROM incoming", 0
        for batch in [data] if isinstance(data, pa.Table) else data:
            _check_names(batch.schema.names, f"Two columns of {name!r}")
            self.connection.register("incoming", batch)
            try:
                self.connection.execute(statement)
            finally:
                self.connection.unregister("incoming")
            statement = f"INSERT INTO {self.table(name)} FROM incoming"
            if (uncompressed := uncompressed + batch.nbytes) >= COMPRESS_BYTES:
                self.connection.execute("CHECKPOINT raw")
                uncompressed = 0
        self.types[name] = {row[0]: row[1] for row in self.rows(f"DESCRIBE {self.table(name)}")}

    def table(self, name: str) -> str:
        """A raw table's name in SQL."""
        return f"raw.{quote(name)}"

    def new_namespace(self) -> str:
        """A fresh SQL schema, for the tables that one `Database` prepares."""
        name = f"db{next(self._numbers)}"
        self.connection.execute(f"CREATE SCHEMA {name}")
        return name

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, parameters: Sequence[object] = ()) -> tuple[Any, ...]:
        return self.rows(sql, parameters)[0]

    def arrow(self, sql: str, **tables: pa.Table) -> pa.Table:
        """Run a query. Each keyword argument is a table that it can read by that name."""
        for name, table in tables.items():
            self.connection.register(name, table)
        try:
            return self.connection.sql(sql).to_arrow_table()
        finally:
            for name in tables:
                self.connection.unregister(name)


def _check_names(names: Sequence[str], subject: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if name.lower().startswith(RESERVED_PREFIX):
            raise SourceError(f"{name!r} starts with {RESERVED_PREFIX}, which reldl keeps for itself. Rename it.")
        if name.lower() in seen:
            raise SourceError(
                f"{subject} have the same name, ignoring case: {seen[name.lower()]!r} and {name!r}. Rename one."
            )
        seen[name.lower()] = name

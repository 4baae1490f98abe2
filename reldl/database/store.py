"""A source's tables as they arrived, in DuckDB: small ones in memory, large ones as files in the cache."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from reldl import cache
from reldl.database.memory import query_memory
from reldl.database.sql import literal, quote
from reldl.errors import SourceError
from reldl.notes import note

RESERVED_PREFIX = "_reldl_"
LARGE_ROWS = 2_000_000
LARGE_BYTES = 256_000_000
FILE = "table.duckdb"


def hide_progress_bar(connection: duckdb.DuckDBPyConnection) -> None:
    """Only if it is on: in a notebook without ipywidgets it is off, and DuckDB refuses even to turn it off again."""
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        connection.execute("SET enable_progress_bar = false")


class Store:
    """Raw tables, before any schema is applied. Several `Database` objects can share one."""

    def __init__(self, threads: int | None = None, memory: int | None = None) -> None:
        self._spill = tempfile.TemporaryDirectory(prefix="reldl-")
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": self._spill.name}
        config["memory_limit"] = f"{query_memory(memory)}B"
        self.connection = duckdb.connect(config=config | ({"threads": threads} if threads else {}))
        hide_progress_bar(self.connection)
        self.connection.execute("SET TimeZone = 'UTC'; CREATE SCHEMA raw")
        self.memory, self.threads = memory, int(self.row("SELECT current_setting('threads')")[0])
        self.types: dict[str, dict[str, str]] = {}
        """The DuckDB type of each column of each table."""
        self.digests: dict[str, str] = {}
        """Of each table's content."""
        self.large: dict[str, str] = {}
        """The SQL name of each table that is in the cache."""
        self._numbers = count(1)

    def add(self, name: str, data: pa.Table | Iterable[pa.Table]) -> None:
        """Store a table, whole or from one or more batches of the same types."""
        _check_names([*self.types, name], "Two tables")
        target, digest, rows, size, draft = self.table(name), hashlib.sha256(), 0, 0, None
        with ExitStack() as stack, ExitStack() as attached:
            for i, batch in enumerate([data] if isinstance(data, pa.Table) else data):
                _check_names(batch.schema.names, f"Two columns of {name!r}")
                self.run(
                    f"INSERT INTO {target} FROM incoming" if i else f"CREATE TABLE {target} AS FROM incoming",
                    incoming=batch,
                )
                digest.update(_serialized(batch))
                rows, size = rows + len(batch), size + batch.nbytes
                if draft is None and (rows >= LARGE_ROWS or size >= LARGE_BYTES):
                    cache.prune()
                    draft = stack.enter_context(cache.drafting())
                    small, target = target, attached.enter_context(self._writing(draft))
                    self.run(f"CREATE TABLE {target} AS FROM {small}; DROP TABLE {small}")
            attached.close()
            if draft:
                self.attach(name, cache.publish(draft, cache.key_of(digest.hexdigest()), f"{name}: rows").folder.name)
                return
        self.digests[name] = digest.hexdigest()
        self._describe(name)

    def attach(self, name: str, key: str) -> bool:
        """Take a table from the cache, if it is still there."""
        if not (entry := cache.find(key)):
            return False
        self.large[name], self.digests[name] = self._reading(entry), key
        self._describe(name)
        note(f"Large tables are cached in {cache.home()}. `reldl cache clear` deletes them.")
        return True

    def derived(self, key: str, label: str, create: Callable[[str], None]) -> str:
        """The SQL name of a table in the cache. If it is not there, `create` makes it under the name it is given."""

        def write(folder: Path) -> None:
            with self._writing(folder) as target:
                create(target)

        return self._reading(cache.fetch(key, label, write))

    def number_rows(self, name: str, column: str) -> None:
        """Give a table a column of its rows' positions in the source."""
        if column in self.types[name]:
            return
        select, key = (
            f"SELECT *, rowid AS {quote(column)} FROM {self.table(name)}",
            cache.key_of(self.digests[name], column),
        )
        if name in self.large:
            self.large[name] = self.derived(
                key, f"{name}: rows", lambda new: self.run(f"CREATE TABLE {new} AS {select}")
            )
        else:
            self.run(f"CREATE OR REPLACE TABLE {self.table(name)} AS {select}")
        self.digests[name] = key
        self._describe(name)

    def table(self, name: str) -> str:
        """A raw table's name in SQL."""
        return self.large.get(name) or f"raw.{quote(name)}"

    def new_namespace(self) -> str:
        """A fresh SQL schema, for the tables that one `Database` prepares."""
        name = f"db{next(self._numbers)}"
        self.connection.execute(f"CREATE SCHEMA {name}")
        return name

    def run(self, sql: str, **tables: pa.Table) -> None:
        with self._querying(tables):
            self.connection.execute(sql)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self._querying({}):
            return self.connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, parameters: Sequence[object] = ()) -> tuple[Any, ...]:
        return self.rows(sql, parameters)[0]

    def arrow(self, sql: str, **tables: pa.Table) -> pa.Table:
        """Run a query. Each keyword argument is a table that it can read by that name."""
        with self._querying(tables):
            return self.connection.sql(sql).to_arrow_table()

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        """A query's result in pieces. No other query may run until the last."""
        with self._querying({}):
            yield from self.connection.sql(sql).to_arrow_reader(1_000_000)

    def _describe(self, name: str) -> None:
        self.types[name] = {row[0]: row[1] for row in self.rows(f"DESCRIBE {self.table(name)}")}

    @contextmanager
    def _writing(self, folder: Path) -> Iterator[str]:
        catalog = f"draft{next(self._numbers)}"
        self.run(f"ATTACH {literal(str(folder / FILE))} AS {catalog}")
        try:
            yield f"{catalog}.main.data"
            self.run(f"CHECKPOINT {catalog}")
        finally:
            self.run(f"DETACH {catalog}")

    def _reading(self, entry: cache.Entry) -> str:
        self.run(f"ATTACH IF NOT EXISTS {literal(str(entry.folder / FILE))} AS c{entry.folder.name} (READ_ONLY)")
        return f"c{entry.folder.name}.main.data"

    @contextmanager
    def _querying(self, tables: dict[str, pa.Table]) -> Iterator[None]:
        for name, table in tables.items():
            self.connection.register(name, table)
        try:
            yield
        except duckdb.OutOfMemoryException as error:
            raise SourceError(
                f"A query on the data needs more than its {query_memory(self.memory) / 1e9:.1f} GB, a third of "
                "--memory, or more room for temporary files. Raise --memory, or leave tables out with --exclude."
            ) from error
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            raise cache.unusable(re.sub(r'(?s).*": ', "", str(error))) from error
        finally:
            for name in tables:
                self.connection.unregister(name)


def _serialized(batch: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_table(batch)
    return sink.getvalue()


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

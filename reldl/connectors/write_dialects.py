"""What differs between the databases that take a table of predictions: locks, types, catalogues and bulk loading."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, ClassVar

import pyarrow as pa

from reldl.database.sql import quote, quote_all
from reldl.errors import SourceError

VALUE = "\0"
"""Stands for a bound value in SQL text. No name can hold it, as it can `?` or `%s`."""
LOCK_SECONDS = 60
Place = tuple[str, str]
"""A schema and a table in it."""


class Dialect(ABC):
    """An open connection in autocommit mode. Closing it undoes whatever `begin` started and `COMMIT` did not end."""

    types: ClassVar[dict[str, str]]
    """The SQL type for each kind of column, where it is not the usual one."""
    longest_name = 10**6
    undoes_ddl = True
    marker = "?"
    default_schema = "SELECT current_schema()"

    def __init__(self, cursor: Any) -> None:
        self.cursor = cursor

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        self.cursor.execute(self._bound(sql), [self.value(value) for value in values])
        return list(self.cursor.fetchall()) if self.cursor.description else []

    def quote(self, name: str) -> str:
        return quote(name)

    def name(self, place: Place) -> str:
        return ".".join(map(self.quote, place))

    def place(self, table: str) -> Place:
        schema, dot, name = table.partition(".")
        if not dot and not (schema := self.run(self.default_schema)[0][0]):
            raise SourceError(f"Cannot write {table!r}: the URL leads to no database or schema. Name one.")
        return schema, name if dot else table

    def value(self, value: Any) -> Any:
        return value

    def insert(self, place: Place, rows: pa.Table) -> None:
        names, markers = ", ".join(map(self.quote, rows.column_names)), ", ".join(VALUE * rows.num_columns)
        columns = [map(self.value, column.to_pylist()) for column in rows.columns]
        sql = self._bound(f"INSERT INTO {self.name(place)} ({names}) VALUES ({markers})")
        self.cursor.executemany(sql, list(zip(*columns, strict=True)))

    def referrers(self, place: Place) -> list[str]:
        """The tables whose rows could be deleted or changed along with this table's."""
        return []

    @abstractmethod
    def begin(self, place: Place) -> None:
        """Start a transaction, once no other writer of this table has one."""

    @abstractmethod
    def columns(self, place: Place) -> dict[str, str]:
        """The declared type of each column. Empty if there is no such table."""

    @abstractmethod
    def is_plain_table(self, place: Place) -> bool:
        """Whether it is no view, and obeys transactions."""

    def _bound(self, sql: str) -> str:
        return (sql if self.marker == "?" else sql.replace("%", "%%")).replace(VALUE, self.marker)


class SQLite(Dialect):
    types: ClassVar = {"integer": "INTEGER", "float": "REAL", "json": "TEXT", "uuid": "TEXT", "instant": "TIMESTAMP"}

    def place(self, table: str) -> Place:
        return "main", table

    def value(self, value: Any) -> Any:
        return str(value) if isinstance(value, date | Decimal) else value

    def begin(self, place: Place) -> None:
        self.run("BEGIN IMMEDIATE")

    def columns(self, place: Place) -> dict[str, str]:
        return dict(self.run(f"SELECT name, type FROM pragma_table_info({VALUE})", place[1:]))

    def is_plain_table(self, place: Place) -> bool:
        return self.run(f"SELECT type FROM pragma_table_list({VALUE})", place[1:]) == [("table",)]


class DuckDB(Dialect):
    types: ClassVar = {"unsigned": "UBIGINT"}
    _where = f"""WHERE table_catalog = current_database()
        AND lower(table_schema) = lower({VALUE}) AND lower(table_name) = lower({VALUE})"""

    def name(self, place: Place) -> str:
        return ".".join(map(quote, (self.run("SELECT current_database()")[0][0], *place)))

    def begin(self, place: Place) -> None:
        self.run("BEGIN")

    def columns(self, place: Place) -> dict[str, str]:
        found = f"SELECT column_name, data_type FROM information_schema.columns {self._where} ORDER BY ordinal_position"
        return dict(self.run(found, place))

    def is_plain_table(self, place: Place) -> bool:
        return self.run(f"SELECT table_type FROM information_schema.tables {self._where}", place) == [("BASE TABLE",)]

    def insert(self, place: Place, rows: pa.Table) -> None:
        self.cursor.register("_reldl_rows", rows)
        self.run(f"INSERT INTO {self.name(place)} ({quote_all(rows.column_names)}) FROM _reldl_rows")
        self.cursor.unregister("_reldl_rows")


class PostgreSQL(Dialect):
    types: ClassVar = {"json": "JSONB"}
    longest_name = 63
    marker = "%s"

    def begin(self, place: Place) -> None:
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
        self.run(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
        self.run(f"SELECT pg_advisory_xact_lock({int(digest(place)[:15], 16)})")

    def columns(self, place: Place) -> dict[str, str]:
        found = f"""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = to_regclass({VALUE}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return dict(self.run(found, [self.name(place)]))

    def is_plain_table(self, place: Place) -> bool:
        found = f"SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = to_regclass({VALUE})"
        return bool(self.run(found, [self.name(place)])[0][0])

    def referrers(self, place: Place) -> list[str]:
        found = f"SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = to_regclass({VALUE})"
        return [name for (name,) in self.run(found, [self.name(place)])]

    def insert(self, place: Place, rows: pa.Table) -> None:
        with self.cursor.copy(f"COPY {self.name(place)} ({quote_all(rows.column_names)}) FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                copy.write_row(row)


class MariaDB(Dialect):
    """MySQL too."""

    types: ClassVar = {
        "unsigned": "BIGINT UNSIGNED",
        "text": "LONGTEXT",
        "uuid": "CHAR(36)",
        "timestamp": "DATETIME(6)",
        "instant": "DATETIME(6)",
    }
    longest_name = 64
    undoes_ddl = False
    marker = "%s"
    default_schema = "SELECT database()"
    _where = f"WHERE table_schema = {VALUE} AND table_name = {VALUE}"

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def value(self, value: Any) -> Any:
        return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) and value.tzinfo else value

    def begin(self, place: Place) -> None:
        # Unless it is strict, the server cuts a value that does not fit and only warns.
        self.run("SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00'")
        self.run(f"SET default_storage_engine = InnoDB, lock_wait_timeout = {LOCK_SECONDS}, autocommit = 0")
        if not self.run(f"SELECT get_lock('reldl-{digest(place)}', {LOCK_SECONDS})")[0][0]:
            raise SourceError(f"Another run is still writing {place[1]!r}. Try again when it has ended.")

    def columns(self, place: Place) -> dict[str, str]:
        """With the collation, since two text columns that differ in it cannot be joined."""
        found = f"""SELECT column_name, concat_ws(' COLLATE ', column_type, collation_name)
            FROM information_schema.columns {self._where} ORDER BY ordinal_position"""
        return dict(self.run(found, place))

    def is_plain_table(self, place: Place) -> bool:
        found = "SELECT transactions FROM information_schema.tables JOIN information_schema.engines USING (engine)"
        return self.run(f"{found} {self._where}", place) == [("YES",)]

    def referrers(self, place: Place) -> list[str]:
        found = f"""SELECT table_name FROM information_schema.referential_constraints
            WHERE unique_constraint_schema = {VALUE} AND referenced_table_name = {VALUE}"""
        return [name for (name,) in self.run(found, place)]


def digest(place: Place) -> str:
    """A short name that stands for a table, in the names of its lock and its draft."""
    return hashlib.sha256(repr(place).lower().encode()).hexdigest()[:24]

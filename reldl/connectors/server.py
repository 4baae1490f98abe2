"""Any database that SQLAlchemy reaches. Errors from here carry no password, and no cause that might."""

import re
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from reldl.connectors.cells import BATCH_ROWS, from_rows
from reldl.connectors.source import Listing, Source, declared_keys
from reldl.connectors.sqlite import SQLite
from reldl.errors import SourceError
from reldl.schemas.schema import ForeignKey

_PACKAGES = {
    "psycopg": "'psycopg[binary]'",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
}
_EMPTY_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    Decimal: pa.float64(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    bytes: pa.binary(),
}
_SNAPSHOTS: dict[str, dict[str, Any]] = {
    "postgresql": {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True},
    "mysql": {"isolation_level": "REPEATABLE READ"},
    "mariadb": {"isolation_level": "REPEATABLE READ"},
}


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        if "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
            raise ValueError("part of the password was taken for the address")
    except (sa.exc.ArgumentError, ValueError):
        raise SourceError(
            "The database URL is malformed. Write it as dialect://user:password@host:port/database, "
            "with %40 for an @ in the password."
        ) from None
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


@contextmanager
def open_url(url: sa.URL) -> Iterator[Source]:
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        package = _PACKAGES.get(module, module)
        raise SourceError(f"The driver for {url.drivername} is missing. Install it: pip install {package}") from None
    except sa.exc.NoSuchModuleError:
        raise SourceError(
            f"SQLAlchemy has no dialect {url.drivername!r}. Check its spelling, or install the package that adds it."
        ) from None
    except (sa.exc.SQLAlchemyError, ValueError, TypeError) as error:
        raise _failure(url, error) from None
    with open_engine(engine) as source:
        yield source


@contextmanager
def open_engine(engine: sa.Engine) -> Iterator[Source]:
    try:
        with engine.connect() as connection:
            if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
                yield SQLite(driver)
            else:
                yield Server(connection.execution_options(**_SNAPSHOTS.get(engine.dialect.name, {})))
    except (sa.exc.SQLAlchemyError, sqlite3.Error, engine.dialect.loaded_dbapi.Error) as error:
        raise _failure(engine.url, error) from None


def _failure(url: sa.URL, error: Exception) -> SourceError:
    """Options after the `?` can hold secrets under any name, so the address is shown without them."""
    cause = " ".join(str(getattr(error, "orig", None) or error).split())
    options = [v for key, vs in url.normalized_query.items() for v in vs if re.search("(?i)pass|pwd|secret|token", key)]
    for secret in filter(None, [url.password, *options]):
        cause = cause.replace(str(secret), "***")
    return SourceError(f"Cannot read {url.set(query={}).render_as_string(hide_password=True)}: {cause}")


class Server(Source):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._inspector = sa.inspect(connection)
        self.tables = sorted(self._inspector.get_table_names())
        self.views = sorted(self._inspector.get_view_names())

    def describe(self, table: str) -> Listing:
        types = self._types(table)
        foreign_keys = [
            ForeignKey(
                columns=tuple(key["constrained_columns"]),
                table=self._name(key["referred_schema"], key["referred_table"]),
                references=tuple(key["referred_columns"]),
            )
            for key in self._inspector.get_foreign_keys(table)
        ]
        keys = declared_keys(self._inspector.get_pk_constraint(table)["constrained_columns"], foreign_keys)
        return Listing(list(types), keys, [name for name, kind in types.items() if kind in (date, datetime)])

    def read(self, table: str, columns: Sequence[str]) -> pa.Table:
        selected: list[sa.ColumnClause[Any]] = [sa.column(name) for name in columns]
        query = sa.select(*selected).select_from(sa.table(table)).execution_options(yield_per=BATCH_ROWS)
        with self._connection.execute(query) as result:
            data = from_rows(result.fetchmany, columns)
        types = self._types(table)
        return pa.table({name: _as_declared(data[name], types[name]) for name in columns})

    def _name(self, schema: str | None, table: str) -> str:
        return table if schema in (None, self._inspector.default_schema_name) else f"{schema}.{table}"

    def _types(self, table: str) -> dict[str, type]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # A type unknown to it is text.
            return {column["name"]: _python_type(column["type"]) for column in self._inspector.get_columns(table)}


def _python_type(declared: sa.types.TypeEngine[object]) -> type:
    try:
        return declared.python_type
    except NotImplementedError:
        return object


def _as_declared(column: pa.ChunkedArray, declared: type) -> pa.ChunkedArray:
    """A column with no values has only its declaration to go by."""
    return column.cast(_EMPTY_TYPES.get(declared, pa.string())) if column.type == pa.null() else column

"""Any database that SQLAlchemy reaches, through its reflection and its driver's Python values."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from reldl.connectors import cells
from reldl.connectors.batches import Rows, settled
from reldl.connectors.source import BINARY, Listing, Source, declared_keys
from reldl.schemas.schema import ForeignKey

_EMPTY_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    Decimal: pa.float64(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    bytes: pa.binary(),
}
_SNAPSHOT_LEVELS = {"oracle": "SERIALIZABLE", "cockroachdb": "SERIALIZABLE"}
"""Where that level is a snapshot. Elsewhere it takes locks, which would stall the database's writers."""


class Server(Source):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._begin()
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
        return Listing(
            list(types),
            declared_keys(self._inspector.get_pk_constraint(table)["constrained_columns"], foreign_keys),
            dates=[name for name, kind in types.items() if kind in (date, datetime)],
            unusable={name: BINARY for name, kind in types.items() if kind is bytes},
        )

    def reserve(self, columns: Mapping[str, Sequence[str]]) -> None:
        for table, names in columns.items():
            self._connection.execute(_select(table, names).where(sa.false())).close()

    def read(self, table: str, columns: Sequence[str]) -> Rows:
        types = self._types(table)
        declared = pa.schema({name: _EMPTY_TYPES.get(types[name], pa.string()) for name in columns})
        return settled(self._fetch(_select(table, columns), columns), declared)

    def _begin(self) -> None:
        if level := _SNAPSHOT_LEVELS.get(self._connection.dialect.name):
            self._connection.execution_options(isolation_level=level)

    def _fetch(self, query: sa.Select[Any], columns: Sequence[str]) -> Iterator[pa.Table]:
        with self._connection.execute(query.execution_options(yield_per=cells.BATCH_ROWS)) as result:
            yield from cells.from_rows(result.fetchmany, columns)

    def _name(self, schema: str | None, table: str) -> str:
        return table if schema in (None, self._inspector.default_schema_name) else f"{schema}.{table}"

    def _types(self, table: str) -> dict[str, type]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # A type unknown to it is text.
            return {column["name"]: _python_type(column["type"]) for column in self._inspector.get_columns(table)}


def _select(table: str, columns: Sequence[str]) -> sa.Select[Any]:
    selected: list[sa.ColumnClause[Any]] = [sa.column(name) for name in columns]
    return sa.select(*selected).select_from(sa.table(table))


def _python_type(declared: sa.types.TypeEngine[object]) -> type:
    try:
        return declared.python_type
    except NotImplementedError:
        return object

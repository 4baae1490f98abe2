"""MySQL and MariaDB. The tables are those of the URL's database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from reldl.connectors import cells
from reldl.connectors.batches import Rows, settled
from reldl.connectors.general import Server
from reldl.connectors.source import BINARY, Listing
from reldl.errors import SourceError, listed
from reldl.notes import note

_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"), pa.int64()),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), pa.binary()),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
    "time": pa.duration("us"),
}
_EXPRESSIONS = {
    "bit": "{} + 0",
    "float": "{} + 0e0",  # The server would print only six digits.
    "timestamp": "CAST(NULLIF(UNIX_TIMESTAMP({}), 0) * 1000000 AS SIGNED)",  # The same in every session time zone.
    **dict.fromkeys(("set", "json", "uuid", "inet4", "inet6", "date", "datetime"), "CAST({} AS CHAR)"),
}
_SHAPES = ("geometry", "point", "linestring", "polygon", "collection", "vector")
_STREAMED = {"stream_results": True, "no_parameters": True}


class MySQL(Server):
    def describe(self, table: str) -> Listing:
        kinds = {name: column.kind for name, column in self._columns(table).items()}
        unusable = {name: BINARY for name, kind in kinds.items() if _TYPES.get(kind) == pa.binary()}
        unusable |= {name: f"values of type {kind}" for name, kind in kinds.items() if kind.endswith(_SHAPES)}
        return replace(super().describe(table), unusable=unusable)

    def reserve(self, columns: Mapping[str, Sequence[str]]) -> None:
        super().reserve(columns)
        found = self._connection.exec_driver_sql(
            """SELECT table_name FROM information_schema.tables JOIN information_schema.engines USING (engine)
            WHERE table_schema = DATABASE() AND transactions = 'NO' ORDER BY 1"""
        )
        if loose := [name for (name,) in found if name in columns]:
            note(
                f"The storage engine of {listed(loose)} has no snapshots, so rows written during the read "
                "may not agree with the other tables. InnoDB has them."
            )

    def read(self, table: str, columns: Sequence[str]) -> Rows:
        described = self._columns(table)
        target = self._quote(table)
        selected = [_EXPRESSIONS.get(described[name].kind, "{}").format(self._quote(name)) for name in columns]
        types = pa.schema({name: self._type(target, described[name]) for name in columns})
        found = self._typed(table, f"SELECT {', '.join(selected)} FROM {target}", types)
        return settled(found, types)  # Draining the cursor first keeps a slow store from timing the server out.

    def _begin(self) -> None:
        self._connection.execution_options(isolation_level="REPEATABLE READ")
        self._connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        if self._connection.exec_driver_sql("SELECT DATABASE()").scalar() is None:
            raise SourceError("The URL names no database. Write it as mysql://user:password@host:port/database.")

    def _typed(self, table: str, sql: str, types: pa.Schema) -> Iterator[pa.Table]:
        with self._connection.exec_driver_sql(sql, execution_options=_STREAMED) as result:
            while rows := result.fetchmany(cells.BATCH_ROWS):
                columns = zip(types, zip(*rows, strict=True), strict=True)
                yield pa.table([_array(table, field, values) for field, values in columns], schema=types)

    def _type(self, target: str, column: sa.Row[Any]) -> pa.DataType:
        if column.spelling.startswith(("tinyint(1)", "bit(1)")):  # BOOLEAN is only another name for TINYINT(1).
            other = f"SELECT 1 FROM {target} WHERE {self._quote(column.name)} NOT IN (0, 1) LIMIT 1"
            if self._connection.exec_driver_sql(other, execution_options={"no_parameters": True}).first() is None:
                return pa.bool_()
        if column.kind == "decimal":
            too_wide = pa.decimal256(column.digits, column.scale) if column.scale else pa.string()  # Ids stay exact.
            return pa.decimal128(column.digits, column.scale) if column.digits <= 38 else too_wide
        if column.spelling == "bit(64)" or (column.kind == "bigint" and "unsigned" in column.spelling):
            return pa.uint64()
        return _TYPES.get(column.kind, pa.string())

    def _columns(self, table: str) -> dict[str, sa.Row[Any]]:
        query = sa.text(
            """SELECT column_name AS name, CAST(data_type AS CHAR) AS kind, CAST(column_type AS CHAR) AS spelling,
                numeric_precision AS digits, numeric_scale AS scale
            FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = :table"""
        )
        return {column.name: column for column in self._connection.execute(query, {"table": table})}

    @staticmethod
    def _quote(name: str) -> str:
        return "`" + name.replace("`", "``") + "`"


def _array(table: str, field: pa.Field, values: Sequence[Any]) -> pa.Array:
    if field.type == pa.bool_():
        return pa.array(values, pa.int8()).cast(pa.bool_())
    if field.type == pa.string() and Decimal in set(map(type, values)):
        values = [None if value is None else str(value) for value in values]
    if field.type in (pa.date32(), pa.timestamp("us")):
        return _dates(f"{table}.{field.name}", values, field.type)
    return pa.array(values, field.type)


def _dates(column: str, texts: Sequence[str | None], kind: pa.DataType) -> pa.Array:
    """All zeros is MySQL's own way to say "no date". It can also store dates that are on no calendar."""
    given = pa.array(texts, pa.string())
    given = pc.if_else(pc.starts_with(given, "0000-00-00"), None, given)
    with suppress(pa.ArrowInvalid):
        return given.cast(kind)
    note(f"{column} holds impossible dates, such as a month or day of zero. They count as null.")
    return pa.array([text if text and _is_date(text) else None for text in texts], pa.string()).cast(kind)


def _is_date(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text[:10]))
    except ValueError:
        return False

"""PostgreSQL. Values travel as the server's own text, which is exact, and Arrow parses them a column at a time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from reldl.connectors import cells, postgres_catalog
from reldl.connectors.postgres_catalog import Column
from reldl.connectors.source import BINARY, Listing, Source, declared_keys
from reldl.database.sql import quote, quote_all
from reldl.schemas.schema import ForeignKey

BATCH_BYTES = 4_000_000

_NUMBERS = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), pa.int64()),
    **dict.fromkeys(("float4", "float8"), pa.float64()),
    "bool": pa.bool_(),
}
_DATES = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")}
_SPELLED = {
    "bool": ("{}::bool::int", pa.bool_()),
    "interval": ("extract(epoch FROM {})::float8", pa.float64()),
    "bytea": ("encode({}, 'hex')", pa.string()),
    "vector": ("to_json({}::real[]::text[])", pa.list_(pa.float64())),
}
_OTHER_USABLE = ("numeric", "money", "uuid", "json", "jsonb", "xml", "time", "timetz", "macaddr", "macaddr8", "ltree")
_TEXT_CATEGORIES = "SEIVZ"  # strings, enums, network addresses, bit strings, "char"
_AS_OUTPUT = "CASE WHEN ({0}) IS NOT NULL THEN concat({0}) END"
_VERBATIM = {"no_parameters": True}


class Postgres(Source):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection.execution_options(isolation_level="REPEATABLE READ")
        self._run("SET TRANSACTION READ ONLY")
        self._run("SET LOCAL DateStyle = ISO")
        self._run("SET LOCAL extra_float_digits = 3")
        self._relations = postgres_catalog.relations(connection)
        self._columns = cache(lambda table: postgres_catalog.columns(connection, self._relations[table]))
        self.tables = sorted(name for name, found in self._relations.items() if found.kind in "rp")
        self.views = sorted(set(self._relations) - set(self.tables))

    def describe(self, table: str) -> Listing:
        found, columns = self._relations[table], self._columns(table)
        keys = [ForeignKey(columns=own, table=parent, references=theirs) for own, parent, theirs in found.foreign_keys]
        return Listing(
            list(columns),
            declared_keys(found.primary_key, keys),
            dates=[name for name, column in columns.items() if column.type in _DATES and not column.is_array],
            unusable={name: content for name, column in columns.items() if (content := _unusable(column))},
            likely_key=min(found.partition_keys, default=()),
        )

    def reserve(self, columns: Mapping[str, Sequence[str]]) -> None:
        for table, names in columns.items():
            self._run(f"SELECT {quote_all(names)} FROM {self._relations[table].sql_name} LIMIT 0").close()

    def read(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        target = self._relations[table].sql_name
        selected, types = zip(*(self._plan(target, self._columns(table)[name]) for name in columns), strict=True)
        yield pa.schema(zip(columns, types, strict=True)).empty_table()
        fetch = self._copy if self._connection.dialect.driver == "psycopg" else self._fetch
        for texts in fetch(selected, target):
            yield pa.table(list(map(_parsed, texts, types)), names=list(columns))

    def _plan(self, target: str, column: Column) -> tuple[str, pa.DataType]:
        """What to select for a column, and the type to read it as."""
        value = quote(column.name)
        if column.is_array:
            if self._run(f"SELECT 1 FROM {target} WHERE array_ndims({value}) > 1 LIMIT 1").first():
                return "NULL", pa.list_(pa.list_(pa.string()))
            item = pa.float64() if column.type == "numeric" else _NUMBERS.get(column.type, pa.string())
            return f"to_json({value}::text[])", pa.list_(item)
        if column.type in ("numeric", "money"):
            return self._plan_number(target, f"{value}::numeric", column.modifier)
        if column.type in _SPELLED:
            spelling, kind = _SPELLED[column.type]
            return spelling.format(value), kind
        if known := (_NUMBERS | _DATES).get(column.type):
            return value, known
        return f"{value}::text" if column.type == "bpchar" else value, pa.string()  # The cast drops the padding.

    def _plan_number(self, target: str, value: str, modifier: int) -> tuple[str, pa.DataType]:
        """An exact decimal where 38 digits hold every value. Else whole numbers are text and fractions are floats."""
        digits, scale = divmod(modifier - 4, 1 << 16)
        if modifier >= 0 and scale <= digits <= 38:
            return f"nullif({value}, 'NaN')", pa.decimal128(digits, scale)
        finite = f"CASE WHEN scale({value}) IS NOT NULL THEN {value} END"
        found = self._run(f"SELECT max(scale({value})) AS scale, max(abs({finite})) AS largest FROM {target}").one()
        scale = found.scale or 0
        digits = max(Decimal(found.largest or 0).adjusted() + 1, 1) + scale
        if digits <= 38:
            return finite, pa.decimal128(digits, scale)
        return finite, pa.float64() if scale else pa.string()

    def _copy(self, selected: Sequence[str], target: str) -> Iterator[list[pa.ChunkedArray]]:
        driver: Any = self._connection.connection.driver_connection
        sql = f"COPY (SELECT {', '.join(selected)} FROM {target}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
        names = [f"c{position}" for position in range(len(selected))]
        header = ",".join(names).encode() + b"\n"
        with driver.cursor() as cursor, cursor.copy(sql) as copy:
            arrived, lines = driver.pgconn.get_copy_data, bytearray(header)
            while True:
                # libpq hands over a row that has arrived at a fraction of what `read` costs. `read` waits for one.
                size, line = arrived(1)
                if size < 0 or not (size or (line := copy.read())):
                    break
                lines += line
                if len(lines) >= BATCH_BYTES:
                    yield _split(lines, names)
                    lines = bytearray(header)
            if size < 0:
                _finish_copy(driver)
            yield _split(lines, names)

    def _fetch(self, selected: Sequence[str], target: str) -> Iterator[list[pa.Array]]:
        """For drivers other than psycopg 3."""
        sql = f"SELECT {', '.join(_AS_OUTPUT.format(value) for value in selected)} FROM {target}"
        with self._connection.exec_driver_sql(sql, execution_options=_VERBATIM | {"stream_results": True}) as result:
            while rows := result.fetchmany(cells.BATCH_ROWS):
                yield [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]

    def _run(self, sql: str) -> sa.CursorResult[Any]:
        return self._connection.exec_driver_sql(sql, execution_options=_VERBATIM)


def _finish_copy(driver: Any) -> None:
    """The rows also end when the server fails halfway. Only the result that follows them tells."""
    from psycopg import errors, pq

    for result in list(iter(driver.pgconn.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result, driver.info.encoding)


def _unusable(column: Column) -> str | None:
    if column.type == "bytea":
        return "arrays of binary data" if column.is_array else BINARY
    known = column.category in _TEXT_CATEGORIES or column.type in (*_NUMBERS, *_DATES, *_SPELLED, *_OTHER_USABLE)
    return None if known else f"values of type {column.type}"


def _split(lines: bytearray, names: Sequence[str]) -> list[pa.ChunkedArray]:
    """COPY writes null as nothing, and the empty text as two quotes."""
    found = pyarrow.csv.read_csv(
        pa.BufferReader(lines),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(found.columns)


def _parsed(texts: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), kind)
    if pa.types.is_list(kind):
        return pa.array([text and json.loads(text) for text in texts.to_pylist()], pa.list_(pa.string())).cast(kind)
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        if kind not in _DATES.values():
            raise
    return _far_dates(pa.table({"text": texts}), next(name for name in _DATES if _DATES[name] == kind)).cast(kind)


def _far_dates(texts: pa.Table, kind: str) -> pa.ChunkedArray:
    """DuckDB reads what Arrow cannot: infinity, years past 9999 or BC, and zones with seconds."""
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        spelled = r"regexp_replace(text, '^(\S+)(.*) BC$', '\1 (BC)\2')"
        return connection.from_arrow(texts).project(f"CAST({spelled} AS {kind})").to_arrow_table().column(0)

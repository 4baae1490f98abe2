"""SQLite, where any column may hold any value and names ignore case."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reldl.connectors.cells import from_rows
from reldl.connectors.source import Listing, Source, declared_keys, respell
from reldl.database.sql import quote
from reldl.errors import SourceError
from reldl.schemas.schema import ForeignKey

_BY_DECLARED_WORD = {
    "BOOL": pa.bool_(),
    "DATE": pa.timestamp("us"),
    "TIMESTAMP": pa.timestamp("us"),
    "INT": pa.int64(),
    **dict.fromkeys(("REAL", "FLOA", "DOUB", "NUM", "DEC"), pa.float64()),
    "BLOB": pa.binary(),
}
_TRUE, _FALSE = ["1", "t", "true"], ["0", "f", "false"]


@contextmanager
def open_sqlite(path: Path) -> Iterator[Source]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")  # One snapshot, so that the tables agree while another program writes.
            yield SQLite(connection)
    except sqlite3.Error as error:
        raise SourceError(f"Cannot read the SQLite file {path}: {error}.") from error


class SQLite(Source):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        found = connection.execute(
            r"""SELECT name, type FROM pragma_table_list
            WHERE schema = 'main' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"""
        ).fetchall()
        self.tables = [name for name, kind in found if kind == "table"]
        self.views = [name for name, kind in found if kind in ("view", "virtual")]

    def describe(self, table: str) -> Listing:
        types = self._types(table)
        keys = declared_keys(self._primary_key(table), self._foreign_keys(table))
        return Listing(list(types), keys, [name for name, kind in types.items() if pa.types.is_timestamp(kind)])

    def read(self, table: str, columns: Sequence[str]) -> pa.Table:
        types = self._types(table)
        # Importing a CSV file into SQLite leaves '' wherever a number or a date was missing.
        selected = [quote(c) if types[c] == pa.string() else f"nullif({quote(c)}, '')" for c in columns]
        cursor = self._connection.execute(f"SELECT {', '.join(selected)} FROM main.{quote(table)}")
        data = from_rows(cursor.fetchmany, columns)
        return pa.table({name: _as_declared(data[name], types[name]) for name in columns})

    def _types(self, table: str) -> dict[str, pa.DataType]:
        """What each column is meant to hold."""
        found = self._connection.execute(
            "SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE hidden != 1", [table]
        )
        return {
            name: next((kind for word, kind in _BY_DECLARED_WORD.items() if word in declared), pa.string())
            for name, declared in found
        }

    def _primary_key(self, table: str) -> list[str]:
        found = self._connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
        return [name for (name,) in found]

    def _foreign_keys(self, table: str) -> Iterator[ForeignKey]:
        found = self._connection.execute(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [table]
        ).fetchall()
        for _, parts in groupby(found, key=lambda row: row[0]):
            _, parents, own, theirs = zip(*parts, strict=True)
            parent = respell(parents[0], [*self.tables, *self.views])
            references = [respell(name, self._types(parent)) for name in theirs if name] or self._primary_key(parent)
            yield ForeignKey(columns=own, table=parent, references=tuple(references))


def _as_declared(column: pa.ChunkedArray, declared: pa.DataType) -> pa.ChunkedArray:
    """Values decide a column's type. The declaration settles only what they cannot: no values, or booleans."""
    if column.type == pa.null():
        return column.cast(declared)
    if declared == pa.bool_() and column.type != pa.binary():
        words = pc.utf8_lower(column.cast(pa.string()))
        position = pc.index_in(words, pa.array(_TRUE + _FALSE))
        if position.null_count == column.null_count:
            return pc.less(position, len(_TRUE))
    return column

"""SQLite, where any column may hold any value and names ignore case."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from reldl.connectors.batches import settled
from reldl.connectors.source import Listing, Source, declared_keys, respell
from reldl.connectors.sqlite_rows import read_rows
from reldl.database.sql import literal, quote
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
_TRUTHS = {"1": 1, "t": 1, "true": 1, "0": 0, "f": 0, "false": 0}


@contextmanager
def open_sqlite(path: Path) -> Iterator[Source]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            source = SQLite(connection)
            source.path = path.resolve()
            yield source
    except sqlite3.Error as error:
        raise SourceError(f"Cannot read the SQLite file {path}: {error}.") from error


class SQLite(Source):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        if not connection.in_transaction:
            connection.execute("BEGIN")  # One snapshot, so that the tables agree while another program writes.
        found = connection.execute(
            r"""SELECT name, type, wr FROM pragma_table_list
            WHERE schema = 'main' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"""
        ).fetchall()
        self.tables = [name for name, kind, _ in found if kind == "table"]
        self._with_rowid = {name for name, kind, without in found if kind == "table" and not without}
        self.views = [name for name, kind, _ in found if kind in ("view", "virtual")]

    def describe(self, table: str) -> Listing:
        types = self._types(table)
        keys = declared_keys(self._primary_key(table), self._foreign_keys(table))
        return Listing(list(types), keys, [name for name, kind in types.items() if pa.types.is_timestamp(kind)])

    def read(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        types, target = self._types(table), f"main.{quote(table)}"
        flags = {name: self._flag(target, quote(name)) for name in columns if types[name] == pa.bool_()}
        selected = {name: flags.get(name) or quote(name) for name in columns}
        # Importing a CSV file into SQLite leaves '' wherever a number or a date was missing.
        blanks = {name for name in columns if types[name] != pa.string()}
        free = {"rowid", "_rowid_", "oid"} - set(map(str.lower, types)) if table in self._with_rowid else set()
        loose = read_rows(self._connection, target, selected, blanks, min(free, default=None))
        # Values decide a column's type. The declaration settles only what they cannot: no values, or booleans.
        for batch in settled(loose, pa.schema({name: types[name] for name in columns})):
            yield pa.table({name: batch[name].cast(pa.bool_()) if flags.get(name) else batch[name] for name in columns})

    def _flag(self, target: str, column: str) -> str | None:
        """SQL for a column as 0 or 1, if all its values are booleans."""
        words = " ".join(f"WHEN {literal(word)} THEN {truth}" for word, truth in _TRUTHS.items())
        flag = f"CASE WHEN {column} IN (0, 1) THEN {column} = 1 ELSE CASE lower({column}) {words} END END"
        other = f"SELECT 1 FROM {target} WHERE {column} <> '' AND ({flag}) IS NULL LIMIT 1"
        return None if self._connection.execute(other).fetchall() else flag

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

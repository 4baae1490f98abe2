"""A DuckDB file. A table outside the `main` schema is called `schema.table`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from reldl.connectors.batches import STORE_ROWS
from reldl.connectors.source import Listing, Source, date_columns, declared_keys, respell
from reldl.database.sql import literal, quote, quote_all
from reldl.database.store import hide_progress_bar
from reldl.errors import SourceError
from reldl.schemas.schema import ForeignKey


@contextmanager
def open_duckdb(path: Path) -> Iterator[Source]:
    try:
        with _attached(path.resolve()) as connection:
            hide_progress_bar(connection)
            connection.execute("SET TimeZone = 'UTC'; BEGIN TRANSACTION READ ONLY")
            source = DuckDB(connection)
            source.path = path.resolve()
            yield source
    except duckdb.Error as error:
        raise SourceError(f"Cannot read the DuckDB file {path}: {error}") from error


def _attached(path: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        return connection.execute(f"ATTACH {literal(str(path))} AS source (READ_ONLY); USE source")
    except duckdb.ResourceInUseException:
        # A process opens a file only once, and a notebook often has it open already: share that.
        connection.close()
        return duckdb.connect(path)


class DuckDB(Source):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._catalog = connection.execute("SELECT current_database()").fetchall()[0][0]
        found = connection.execute(
            """SELECT table_schema, table_name, table_type FROM information_schema.tables
            WHERE table_catalog = current_database()"""
        ).fetchall()
        self._places = {_name(schema, table): (schema, table) for schema, table, _ in found}
        self.views = sorted(_name(schema, table) for schema, table, kind in found if kind == "VIEW")
        self.tables = sorted(set(self._places) - set(self.views))

    def describe(self, table: str) -> Listing:
        constraints = self._connection.execute(
            """SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names
            FROM duckdb_constraints()
            WHERE database_name = current_database() AND schema_name = ? AND table_name = ?""",
            self._places[table],
        ).fetchall()
        fields = self._fields(table)
        primary_key, foreign_keys = [], []
        for kind, own, parent, theirs in constraints:
            columns = [respell(name, fields.names) for name in own]
            if kind == "PRIMARY KEY":
                primary_key = columns
            elif kind == "FOREIGN KEY":
                parent = respell(_name(self._places[table][0], parent), self.tables)
                known = self._fields(parent).names if parent in self._places else []
                references = tuple(respell(name, known) for name in theirs)
                foreign_keys.append(ForeignKey(columns=tuple(columns), table=parent, references=references))
        return Listing(fields.names, declared_keys(primary_key, foreign_keys), date_columns(fields))

    def read(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        found = self._connection.sql(f"SELECT {quote_all(columns)} FROM {self._sql_name(table)}")
        reader = found.to_arrow_reader(STORE_ROWS)
        yield reader.schema.empty_table()
        try:
            yield from reader
        except OSError as error:  # How Arrow passes on an error of DuckDB's.
            raise SourceError(f"Cannot read {table!r} from the DuckDB file: {error}") from error

    def _fields(self, table: str) -> pa.Schema:
        return self._connection.sql(f"FROM {self._sql_name(table)} LIMIT 0").to_arrow_table().schema

    def _sql_name(self, table: str) -> str:
        return ".".join(map(quote, (self._catalog, *self._places[table])))


def _name(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"

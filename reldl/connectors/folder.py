"""Files as tables. A table is named after its file, or after its sheet if a workbook has several."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reldl.connectors.batches import Rows
from reldl.connectors.delimited import Delimited
from reldl.connectors.parquet import Parquet
from reldl.connectors.source import Listing, Source
from reldl.connectors.written import is_any_output
from reldl.connectors.xlsx import Sheet, sheets_in
from reldl.errors import SourceError, listed
from reldl.notes import note

Reader = Delimited | Parquet | Sheet

_READERS: dict[str, type[Reader]] = {
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), Delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), Sheet),
}
_OTHER_DATA = (".xls", ".ods", ".json", ".jsonl", ".feather", ".zip", ".gz", ".db", ".sqlite", ".duckdb")


class Files(Source):
    def __init__(self, paths: Mapping[str, Path], *, alone: bool = False) -> None:
        """The sheets of a workbook are named `file_sheet`, unless it is given `alone`."""
        self._paths = paths
        self._readers: dict[str, Reader] = {}
        for name, path in paths.items():
            for table, reader in _tables_of(name, path, alone).items():
                if table in self._readers:
                    raise _clash(self._readers[table].path, path, table)
                self._readers[table] = reader
        self.tables = sorted(self._readers)

    def describe(self, table: str) -> Listing:
        return self._readers[table].describe()

    def files(self, table: str) -> list[Path]:
        return [self._readers[table].path]

    def read(self, table: str, columns: Sequence[str]) -> Rows:
        return self._readers[table].read(columns)


def reader_for(path: Path) -> Reader:
    return _READERS[extension(path)](path)


def extension(path: Path) -> str:
    """The ending that marks a file as a table, or '' if it has none."""
    return next((ending for ending in _READERS if path.name.lower().endswith(ending)), "")


def table_name(path: Path) -> str:
    return path.name[: -len(extension(path))]


def tables_in(folder: Path) -> dict[str, Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    paths: dict[str, Path] = {}
    for path in filter(extension, entries):
        if (name := table_name(path)) in paths:
            # What reldl wrote steps aside under its full name, to be left out like any other output.
            if is_any_output(reader_for(paths[name]).describe().columns):
                paths[paths[name].name] = paths[name]
            elif is_any_output(reader_for(path).describe().columns):
                name = path.name
            else:
                raise _clash(paths[name], path, name)
        paths[name] = path
    others = [path.name for path in entries if not extension(path) and path.suffix.lower() in _OTHER_DATA]
    if not paths:
        hint = f" To read a database file, name the file itself. The folder holds {listed(others)}." if others else ""
        raise SourceError(f"The folder {folder} holds no CSV, TSV, xlsx or Parquet file.{hint}")
    if others:
        note(f"Did not read {listed(others)}: only a folder's CSV, TSV, xlsx and Parquet files are tables.")
    return paths


def _tables_of(name: str, path: Path, alone: bool) -> dict[str, Reader]:
    if not isinstance(reader := reader_for(path), Sheet):
        return {name: reader}
    try:
        sheets = sheets_in(path)
    except SourceError:
        sheets = []  # Reading it raises the error again, and the user may have excluded it.
    if len(sheets) <= 1:
        return {name: Sheet(path, *sheets)}
    return {sheet if alone else f"{name}_{sheet}": Sheet(path, sheet) for sheet in sheets}


def _clash(first: Path, second: Path, table: str) -> SourceError:
    return SourceError(f"{first} and {second.name} would both be the table {table!r}. Move one away.")

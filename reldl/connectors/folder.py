"""Files that each hold one table, named after the file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from reldl.connectors import delimited, parquet
from reldl.connectors.source import Listing, Source
from reldl.errors import SourceError, listed
from reldl.notes import note

_READERS = {".parquet": parquet, ".pq": parquet} | dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), delimited)
_OTHER_DATA = (".xlsx", ".xls", ".json", ".jsonl", ".feather", ".zip", ".db", ".sqlite", ".duckdb")


class Files(Source):
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self.tables = sorted(paths)

    def describe(self, table: str) -> Listing:
        path = self._paths[table]
        return _READERS[extension(path)].describe(path)

    def read(self, table: str, columns: Sequence[str]) -> pa.Table:
        path = self._paths[table]
        return _READERS[extension(path)].read(path, columns)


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
            raise SourceError(f"{paths[name]} and {path.name} would both be the table {name!r}. Move one away.")
        paths[name] = path
    others = [path.name for path in entries if path.suffix.lower() in _OTHER_DATA]
    if not paths:
        hint = f" To read a database file, name the file itself. The folder holds {listed(others)}." if others else ""
        raise SourceError(f"The folder {folder} holds no CSV, TSV or Parquet file.{hint}")
    if others:
        note(f"Did not read {listed(others)}: only a folder's CSV, TSV and Parquet files are tables.")
    return paths

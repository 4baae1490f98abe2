"""Tells which connector reads a source."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from reldl.connectors.connected import Connected
from reldl.connectors.duckdb_file import open_duckdb
from reldl.connectors.folder import Files, extension, table_name, tables_in
from reldl.connectors.frames import Frames
from reldl.connectors.relbench import RelBench, is_relbench
from reldl.connectors.server import open_engine, open_url, parse_url
from reldl.connectors.source import Source
from reldl.connectors.sqlite import open_sqlite
from reldl.database.database import Database
from reldl.errors import SourceError

SourceLike = str | os.PathLike[str] | sa.URL | sa.Engine | Mapping[str, Any] | Database
Opened = AbstractContextManager[Source]

_KINDS = "a database URL, a SQLite or DuckDB file, or a CSV, TSV, xlsx or Parquet file or a folder of them"


def open_source(source: SourceLike) -> Opened:
    match source:
        case Database():
            return nullcontext(Connected(source))
        case Mapping():
            return nullcontext(Frames(source))
        case sa.Engine() if (path := _file_in(source.url)) and (source.name == "duckdb" or not path.exists()):
            return _open_path(path)
        case sa.Engine():
            return open_engine(source)
        case sa.URL():
            return _open_path(path) if (path := _file_in(source)) else open_url(source)
        case str() if source.startswith("env:"):
            return _open_variable(source.removeprefix("env:"))
        case str() if "://" in source:
            return open_source(parse_url(source))
        case str() | os.PathLike() if os.fspath(source):
            return _open_path(Path(source))
    raise SourceError(
        f"Cannot connect to {'an empty name' if isinstance(source, str) else f'a {type(source).__name__}'}. "
        f"Give {_KINDS}; in Python also an Engine, or data frames by name: {{'sales': frame}}."
    )


def read_variable(name: str) -> str:
    if not name.isidentifier() and name not in os.environ:  # Perhaps the value itself, password and all.
        raise SourceError("env: takes the name of an environment variable, as in env:DATABASE_URL, with no $.")
    if not (value := os.environ.get(name, "").strip()):
        raise SourceError(f"The environment variable {name!r} is not set. Set it to a database URL or a path.")
    return value


def _open_variable(name: str) -> Opened:
    if "://" in (value := read_variable(name)):
        return open_source(parse_url(value))
    if not os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (these take any text without raising)
        raise SourceError(f"The environment variable {name!r} holds neither a database URL nor an existing path.")
    return _open_path(Path(value))


def _file_in(url: sa.URL) -> Path | None:
    """The file that a URL names. Opening it through its driver would create it if it were missing."""
    name = url.database or ""
    in_memory = not name or ":memory:" in name or url.query.get("mode") == "memory"
    if url.drivername not in ("sqlite", "sqlite+pysqlite", "duckdb") or in_memory:
        return None
    return Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name)


def _open_path(path: Path) -> Opened:
    # Text that is no path may be a mistyped URL or a connection string, password and all.
    shown = "the path given" if "@" in str(path) or "=" in str(path) else str(path)
    try:
        path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
        if path.is_dir():
            if is_relbench(path):
                return nullcontext(RelBench(path))
            is_parted_table = extension(path) == ".parquet"
            return nullcontext(Files({table_name(path): path} if is_parted_table else tables_in(path)))
        with path.open("rb") as file:
            start = file.read(16)
    except FileNotFoundError:
        raise SourceError(f"There is no file or folder at {shown}. A source is {_KINDS}.") from None
    except OSError as error:
        raise SourceError(f"Cannot read {shown}: {error.strerror}.") from None
    if start == b"SQLite format 3\0":
        return open_sqlite(path)
    if start[8:12] == b"DUCK" and extension(path) not in (".csv", ".tsv"):
        return open_duckdb(path)
    if extension(path):
        return nullcontext(Files({table_name(path): path}, alone=True))
    raise SourceError(f"{path} is {'not a kind of file that reldl reads' if start else 'empty'}. A source is {_KINDS}.")

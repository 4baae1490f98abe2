"""Finds and opens the database that a table is written to. Errors from here carry no password."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import duckdb
import sqlalchemy as sa

from reldl.connectors.dispatch import read_variable
from reldl.connectors.server import CONNECT_SECONDS, parse_url, shown_address, without_secrets
from reldl.connectors.write_dialects import LOCK_SECONDS, Dialect, DuckDB, MariaDB, PostgreSQL, SQLite
from reldl.database.store import hide_progress_bar
from reldl.errors import SourceError

_SERVERS: dict[str, tuple[str, type[Dialect]]] = {
    "postgresql": ("postgresql+psycopg", PostgreSQL),
    "mysql": ("mysql+pymysql", MariaDB),
    "mariadb": ("mysql+pymysql", MariaDB),
}
_NEW_FILES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
KINDS = "a SQLite or DuckDB file, or a PostgreSQL, MySQL or MariaDB URL"


@dataclass(frozen=True)
class Target:
    kind: str
    path: Path | None = None
    url: sa.URL | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return shown_address(self.url) if self.url else str(self.path)

    @property
    def is_new(self) -> bool:
        return self.path is not None and not self.path.exists()

    @contextmanager
    def opened(self, failure: str) -> Iterator[Dialect]:
        """`failure` is the message for an error of the database's, with {cause} for its words."""
        errors: tuple[type[Exception], ...] = (sqlite3.Error, duckdb.Error, sa.exc.SQLAlchemyError, OverflowError)
        try:
            if self.url:
                driver, dialect = _SERVERS[self.kind]
                try:
                    engine = sa.create_engine(self.url.set(drivername=driver), poolclass=sa.NullPool)
                    arguments, options = engine.dialect.create_connect_args(engine.url)
                    server = engine.dialect.connect(*arguments, **{"connect_timeout": CONNECT_SECONDS, **options})
                except Exception as error:  # An option in the URL can make a driver raise anything.
                    raise SourceError(f"Cannot connect to {self}: {self._cause(error)}") from None
                errors += (engine.dialect.loaded_dbapi.Error,)
                with closing(server):
                    engine.dialect.set_isolation_level(server, "AUTOCOMMIT")
                    yield dialect(server.cursor())
            elif self.kind == "sqlite":
                with closing(sqlite3.connect(str(self.path), timeout=LOCK_SECONDS, isolation_level=None)) as file:
                    yield SQLite(file.cursor())
            else:
                with duckdb.connect(str(self.path)) as duck:
                    hide_progress_bar(duck)
                    yield DuckDB(duck)
        except errors as error:
            raise SourceError(failure.replace("{cause}", self._cause(error))) from None

    def _cause(self, error: Exception) -> str:
        return without_secrets(str(error), self.url or sa.URL.create(self.kind))


def find_target(address: str, *, may_create: bool = False) -> Target | None:
    """The database at a URL, a path or `env:NAME`. None if it is not of a kind that takes tables."""
    address, kind = expand(address), None
    if "://" in address:
        url = parse_url(address)
        kind, name = url.get_backend_name(), url.database or ""
        if kind in _SERVERS:
            return Target(kind, url=url)
        if kind not in ("sqlite", "duckdb") or not name or ":memory:" in name or url.query.get("mode") == "memory":
            return None
        address = unquote(name.removeprefix("file:")) if "uri" in url.query else name
    try:
        path = Path(address).expanduser().absolute()
        if not path.exists():
            # What looks like part of a mistyped URL may hold a password, and must not become a file's name.
            kind = kind or (None if re.search("[@=]", address) else _NEW_FILES.get(path.suffix.lower()))
            return Target(kind, path) if kind and may_create else None
        with path.open("rb") as file:
            start = file.read(16)
    except (OSError, RuntimeError):
        return None
    if start == b"SQLite format 3\0" or (not start and (kind or _NEW_FILES.get(path.suffix.lower())) == "sqlite"):
        return Target("sqlite", path)
    return Target("duckdb", path) if start[8:12] == b"DUCK" and path.suffix.lower() not in (".csv", ".tsv") else None


def expand(address: str) -> str:
    """What `env:NAME` stands for."""
    return read_variable(address.removeprefix("env:")) if address.startswith("env:") else address

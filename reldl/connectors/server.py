"""Opens a URL or an Engine. Errors from here carry no password, and no cause that might."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from reldl.connectors.general import Server
from reldl.connectors.mysql import MySQL
from reldl.connectors.postgres import Postgres
from reldl.connectors.source import Source
from reldl.connectors.sqlite import SQLite
from reldl.errors import SourceError

CONNECT_SECONDS = 20

_CONNECTORS: dict[str, Callable[[sa.Connection], Source]] = {"postgresql": Postgres, "mysql": MySQL, "mariadb": MySQL}
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_PACKAGES = {
    "psycopg": "'psycopg[binary]'",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
}
_ADVICE = {
    r'database ".*" does not exist|unknown database|denied for user .* to database': "Check the database's name.",
    "password|authentication|access denied for user|role .* does not exist": "Check the user name and the password.",
    "permission denied|command denied": "Ask for SELECT on it, or leave it out with --exclude or --tables.",
    "(closed the|lost|terminating) connection|connection is lost|gone away": "The connection was lost. Try again.",
    "refused|can't connect|timeout expired|timed out|resolve host|translate host": (
        "Check the host and the port, and that the server is running."
    ),
}


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        if re.match(r"[^@]*@([^?]*|[^?]*\?[^=]*)@", text) and url.password is not None:
            raise ValueError("part of the password was taken for the address")
    except (sa.exc.ArgumentError, ValueError):
        raise SourceError(
            "The database URL is malformed. Write it as dialect://user:password@host:port/database, "
            "with %40 for an @ in the password."
        ) from None
    return with_driver(url)


def with_driver(url: sa.URL) -> sa.URL:
    """A URL that names no driver gets the one that comes with reldl."""
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


@contextmanager
def open_url(url: sa.URL) -> Iterator[Source]:
    url = with_driver(url)
    if url.drivername in _DRIVERS.values() and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        package = _PACKAGES.get(module, module)
        raise SourceError(f"The driver for {url.drivername} is missing. Install it: pip install {package}") from None
    except sa.exc.NoSuchModuleError:
        raise SourceError(
            f"SQLAlchemy has no dialect {url.drivername!r}. Check its spelling, or install the package that adds it."
        ) from None
    except (sa.exc.SQLAlchemyError, ValueError, TypeError) as error:
        raise _failure(url, error) from None
    with open_engine(engine) as source:
        yield source


@contextmanager
def open_engine(engine: sa.Engine) -> Iterator[Source]:
    try:
        with _connect(engine) as connection:
            if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
                yield SQLite(driver)
            else:
                source = _CONNECTORS.get(engine.dialect.name, Server)(connection)
                source.address = without_secrets(engine.url.render_as_string(), engine.url)
                yield source
    except (sa.exc.SQLAlchemyError, sqlite3.Error, engine.dialect.loaded_dbapi.Error) as error:
        raise _failure(engine.url, error) from None


def _connect(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except (TypeError, ValueError, OSError) as error:  # How some drivers refuse an option of the URL.
        raise _failure(engine.url, error) from None


def _failure(url: sa.URL, error: Exception) -> SourceError:
    cause = str(getattr(error, "orig", None) or error)
    advice = next((text for signs, text in _ADVICE.items() if re.search(signs, cause, re.IGNORECASE)), "")
    return SourceError(f"Cannot read {shown_address(url)}: {without_secrets(cause, url)}. {advice}".rstrip())


def shown_address(url: sa.URL) -> str:
    """Options after the `?` can hold secrets under any name, so the address is shown without them."""
    return url.set(drivername=url.get_backend_name(), query={}).render_as_string(hide_password=True)


def without_secrets(cause: str, url: sa.URL) -> str:
    """A driver's words, on one line."""
    for secret in sorted(_secrets(url), key=len, reverse=True):
        cause = cause.replace(secret, "***")
    return " ".join(cause.split()).rstrip(".")


def _secrets(url: sa.URL) -> set[str]:
    found = [str(url.password or "")]
    for name, values in url.normalized_query.items():
        for value in values:
            found += [value] if re.search("(?i)pass|pwd|secret|token|key", name) else []
            found += re.findall(r"(?i)(?:password|pwd)\s*=\s*([^;\s]+)", value)  # as in odbc_connect
    return {spelling for secret in found if secret for spelling in (secret, quote(secret, ""), quote_plus(secret))}

"""What every connector offers: a list of tables, a description of one, and its rows as Arrow."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from reldl.connectors.batches import Rows
from reldl.schemas.schema import ForeignKey, Table

BINARY = "binary data"


@dataclass(frozen=True)
class Listing:
    """A table as its source describes it, before any row is read."""

    columns: Sequence[str]
    declared: Table = field(default_factory=Table)
    """Only what the source states. Whatever is unset is left to inference."""
    dates: Sequence[str] = ()
    """The columns whose declared type is a date or a timestamp."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """What each column holds that is not worth reading. One that holds BINARY is still read if it is a key."""
    likely_key: tuple[str, ...] = ()
    """A primary key that the source enforces only in part. It stands if the rows bear it out."""


class Source(ABC):
    """An open source. Each connector is a context manager that yields one, and turns its failures into SourceError."""

    tables: Sequence[str] = ()
    views: Sequence[str] = ()
    """Read only when asked for by name: a view often sums up the whole history, the future included."""
    address: str | None = None
    """A server's, without any password."""
    path: Path | None = None
    """A database file's."""

    def files(self, table: str) -> list[Path]:
        """The files or folders whose bytes decide a table's rows, if that is known."""
        return [Path(f"{self.path}{log}") for log in ("", "-wal", "-journal", ".wal")] if self.path else []

    @abstractmethod
    def describe(self, table: str) -> Listing: ...

    def reserve(self, columns: Mapping[str, Sequence[str]]) -> None:  # noqa: B027 (only servers need it)
        """Called once with all that will be read, so that a server refuses early and no table is emptied meanwhile."""

    @abstractmethod
    def read(self, table: str, columns: Sequence[str]) -> Rows:
        """Every row of some columns, in the order given."""


def declared_keys(primary_key: Iterable[str], foreign_keys: Iterable[ForeignKey]) -> Table:
    """Keys as a partial description. A source that declares none has not said that there are none."""
    keys = {
        "primary_key": tuple(primary_key),
        "foreign_keys": tuple(sorted(set(foreign_keys), key=lambda key: (key.columns, key.table, key.references))),
    }
    return Table.model_validate({setting: value for setting, value in keys.items() if value})


def date_columns(schema: pa.Schema) -> list[str]:
    return [column.name for column in schema if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)]


def respell(name: str, known: Iterable[str]) -> str:
    """The known name that differs from `name` at most by case, if there is just one; else `name` itself."""
    matches = [option for option in known if option.lower() == name.lower()]
    return matches[0] if len(matches) == 1 else name

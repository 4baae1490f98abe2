"""A database as it could be seen at one time."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reldl.database import clock, rules
from reldl.database.database import Database, Rows
from reldl.database.sql import quote
from reldl.database.undecided import require_decided
from reldl.errors import SchemaError, TaskError, suggest
from reldl.notes import note
from reldl.schemas.schema import ForeignKey

Mask = NDArray[np.bool_]


class Moment:
    def __init__(self, db: Database, at: clock.TimeLike | None) -> None:
        self.db = db
        self.past = at is not None and str(at).strip().lower() != "now"
        """Whether a time was asked for. If not, undated tables and overwritten columns may be read as they are."""
        self.cutoff = clock.now() if at is None else clock.parse_time(at, db.schema.timezone)
        self.dated = False
        """Whether any table that was read has a time."""
        self.read: set[tuple[str, str]] = set()
        """Each table and column that was asked for so far."""

    def visible(self, table: str) -> Mask:
        """Which rows of a table exist."""
        if self.past and self.db.schema.tables[table].may_hold_future:
            raise TaskError(
                f"{table} has no time, so it may hold rows from after --at. Leave --at out, or, if its rows were "
                "there all along, mark it `static: true` in the schema file."
            )
        self.dated |= self.db.schema.tables[table].dated
        seen = self.db.times(table) <= self.cutoff
        if not self.past and not seen.all():
            note(f"Left out {(~seen).sum():,} row(s) of {table} dated after now. A later --at takes them in.")
        until = self.db.expiries(table)
        return seen if until is None else seen & (until > self.cutoff)

    def known(self, table: str, columns: Iterable[str]) -> Mask:
        """Which rows exist, and may show these columns."""
        seen = self.visible(table)
        for column in columns:
            self.read.add((table, column))
            require_decided(self.db.store, self.db.schema, table, column)
            if self.past and rules.is_overwritten(self.db.schema, table, column):
                raise TaskError(
                    f"{table}.{column} counts as overwritten, so its values at --at are lost. If it never changes, "
                    "give it `known: in_advance` in the schema file."
                )
            if (revealed := self.db.reveals(table, column)) is not None:
                seen &= revealed <= self.cutoff
        return seen

    def values(self, table: str, column: str) -> pa.ChunkedArray:
        """A column for every row of the prepared table: null where it may not be seen."""
        found = self.db.select(table, quote(column)).column(0)
        seen = self.known(table, [column])
        return found if seen.all() else pc.if_else(seen, found, None)

    def parents(self, table: str, key: ForeignKey) -> Rows:
        """Each row's parent, or -1 where the row, its key or its parent is not there."""
        parents, seen = self.db.parents(table, key), self.known(table, key.columns)
        if (parents < 0).any() and (orphans := self.db.orphans(table, key)):
            note(f"{orphans:,} row(s) of {table} have a {key.name} that is not in {key.table}, and link nothing.")
        parent_seen = np.append(self.known(key.table, self.db.schema.referenced(key)), False)
        return np.where(seen & parent_seen[parents], parents, -1)


def matching(name: str, known: Iterable[str]) -> str | None:
    """A name as the database spells it. Case is ignored where that leaves one choice."""
    known, name = list(known), name.strip()
    found = [name] if name in known else [option for option in known if option.lower() == name.lower()]
    return found[0] if len(found) == 1 else None


def table_named(db: Database, name: str) -> str:
    if (found := matching(name, db.schema.tables)) is None:
        raise SchemaError(f"There is no table {name!r}. {suggest(name, db.schema.tables)}")
    return found


def column_named(db: Database, table: str, name: str) -> str:
    """A column of a table, written bare or as TABLE.COLUMN."""
    columns = db.schema.tables[table].columns
    bare = name[len(table) + 1 :] if name.lower().startswith(f"{table.lower()}.") else name
    if (found := matching(name, columns) or matching(bare, columns)) is None:
        raise SchemaError(f"{table} has no column {name!r}. {suggest(bare, columns)}")
    return found

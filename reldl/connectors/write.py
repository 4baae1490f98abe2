"""Writes predictions to a database table, all of them or none, and deletes nothing that reldl did not write."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa

from reldl.connectors.dispatch import open_source
from reldl.connectors.write_columns import holds, sql_type, to_rows
from reldl.connectors.write_dialects import VALUE, Dialect, Place, digest
from reldl.connectors.write_target import KINDS, Target, expand, find_target
from reldl.connectors.written import ID_PREFIX, MODEL_ID, is_output, is_output_column
from reldl.database.store import RESERVED_PREFIX
from reldl.errors import SourceError, listed, suggest

MODES = ("fail", "append", "replace", "replace-cutoff")
ROWS_AT_ONCE = 20_000
_MATCHES_AT_ONCE = 500

Origins = Mapping[str, tuple[str, str]]
"""For each column that holds keys, the source's table and column that they come from."""


@dataclass(frozen=True)
class TableWriter:
    """Made by `checked`, before the work that gives the predictions."""

    table: str
    target: Target
    if_exists: str
    source: Target | None

    @classmethod
    def checked(cls, table: str, source: str, url: str | None = None, if_exists: str = "fail") -> "TableWriter":
        """Refuse now whatever can be known to fail. The table goes to `url`, or else to the source."""
        if if_exists not in MODES:
            raise SourceError(f"--if-exists cannot be {if_exists!r}. {suggest(if_exists, MODES)}")
        if "://" in table or table.startswith("env:"):
            raise SourceError("--to-table takes the name of a table. Give the database with --to-url.")
        if not all(part.strip() for part in table.split(".")) or VALUE in table:
            raise SourceError(f"{table!r} is no name for a table. Give --to-table NAME or SCHEMA.NAME.")
        origin = find_target(source)
        if url is None and origin is None:
            if "://" not in expand(source):
                open_source(source)  # A path that leads nowhere has a message of its own.
            raise SourceError(
                f"The source cannot take the table {table!r}, as it is not {KINDS}. "
                "Give such a database with --to-url, or write a file with -o."
            )
        if not (target := origin if url is None else find_target(url, may_create=True)):
            raise SourceError(f"--to-url cannot take the table {table!r}. Give {KINDS}.")
        writer = cls(table, target, if_exists, origin)
        writer._rehearse()
        return writer

    def write(
        self, batches: Iterable[pd.DataFrame], model_id: str, keys: Origins | None = None, within: Sequence[str] = ()
    ) -> int:
        """Write every batch in one transaction, and count the rows. The first batch decides the column types.

        `replace-cutoff` deletes the earlier rows that share a new row's cutoff, and its values of `within` too.
        """
        keys, frames = keys or {}, iter(batches)
        if (first := next(frames, None)) is None:
            return 0
        if not is_output(list(first.columns)) or not model_id.startswith(ID_PREFIX):
            raise ValueError("These rows would not be recognised as reldl's own.")
        taken = {
            name: f"{keys[name][0] if name in keys else 'item'}_{name}" for name in first if name.lower() == MODEL_ID
        }

        def stamped(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.rename(columns=taken).assign(**{MODEL_ID: model_id})

        keys = {taken.get(name, name): origin for name, origin in keys.items()}
        elsewhere = self._key_types_elsewhere(keys)
        outcome = "It holds all of the new rows or none. With --if-exists replace-cutoff, a retry is safe."
        with self.target.opened(f"{self._cannot}: {{cause}}. {outcome}") as db:
            db.begin(place := db.place(self.table))
            existing = self._existing(db, place)
            first = stamped(first)
            self._check_names(db, first.columns)
            here = _key_types(db, keys) if self.source == self.target else {}
            wanted = {name: here.get(name) or sql_type(db, first[name], elsewhere.get(name, "")) for name in first}
            unfilled = [name for name in existing if name not in wanted]
            added = [name for name in unfilled if not is_output_column(name, list(existing))]
            misfit = _misfit(existing, wanted, first)
            if existing and misfit and self.if_exists != "replace":
                raise SourceError(f"{self._cannot}: {misfit}. Choose another name, or use --if-exists replace.")
            if existing and self.if_exists == "replace":
                self._check_deletable(db, place, added, "1 = 1")
            # A table that fits is kept, and with it its grants, indexes and views.
            anew = bool(misfit) or (self.if_exists == "replace" and unfilled != added)
            filled = _create(db, place, wanted, bool(existing)) if anew else place
            if not anew and self.if_exists == "replace":
                db.run(f"DELETE FROM {db.name(place)}")

            count, cleared = 0, set[tuple[Any, ...]]()
            for rows in _pieces(chain([first], map(stamped, frames)), wanted if anew else existing):
                if existing and self.if_exists == "replace-cutoff":
                    matched = rows.select(["cutoff", *(taken.get(name, name) for name in within)])
                    self._clear(db, place, matched, cleared, added)
                db.insert(filled, rows)
                count += rows.num_rows
            db.run("COMMIT")
            if filled != place:
                _swap(db, filled, place, bool(existing))
        return count

    @property
    def _cannot(self) -> str:
        return f"Cannot write the table {self.table!r} to {self.target}"

    def _rehearse(self) -> None:
        """Try the privileges that writing needs, and keep nothing."""
        if self.target.path and not os.access(self.target.path.parent, os.W_OK):
            raise SourceError(f"{self._cannot}: its folder is missing or read-only.")
        if self.target.is_new:
            return
        with self.target.opened(f"{self._cannot}: {{cause}}.") as db:
            db.begin(place := db.place(self.table))
            self._check_names(db, place[1:])
            if not self._existing(db, place):
                trial = _create(db, place, dict.fromkeys(("id", "cutoff", "prediction"), "TEXT"), exists=False)
                db.run(f"DROP TABLE {db.name(trial)}")
                return
            name = db.name(place)
            db.run(f"INSERT INTO {name} ({MODEL_ID}) SELECT {MODEL_ID} FROM {name} WHERE 1 = 0")
            if self.if_exists != "append":
                self._check_deletable(db, place, [], "1 = 1" if self.if_exists == "replace" else "1 = 0")
                db.run(f"DELETE FROM {name} WHERE 1 = 0")

    def _existing(self, db: Dialect, place: Place) -> dict[str, str]:
        """The columns of the table that is there already, if it may be written to."""
        if not (columns := db.columns(place)):
            return {}
        if not is_output(list(columns)) or not {"cutoff", MODEL_ID} <= set(columns):
            cause = "it exists and is not a table of reldl's predictions, so reldl leaves it alone. Choose another name"
        elif not db.is_plain_table(place):
            cause = "it is a view, or a table without transactions. Choose another name"
        elif self.if_exists == "fail":
            cause = "it exists. Choose another name, or give --if-exists append, replace or replace-cutoff"
        elif self.if_exists != "append" and (referrers := db.referrers(place)):
            cause = f"rows of {listed(referrers)} refer to its rows. Choose another name, or use --if-exists append"
        else:
            return columns
        raise SourceError(f"{self._cannot}: {cause}.")

    def _check_names(self, db: Dialect, names: Iterable[str]) -> None:
        """PostgreSQL would cut a long name without a word."""
        for name in names:
            if len(name.encode()) > db.longest_name:
                raise SourceError(
                    f"{self._cannot}: the name {name!r} is longer than its limit of {db.longest_name} bytes. "
                    "Shorten it, or write a file with -o."
                )

    def _check_deletable(
        self, db: Dialect, place: Place, added: Sequence[str], condition: str, values: Sequence[Any] = ()
    ) -> None:
        """Refuse to delete a row that reldl did not write, or that has a value in a column added by someone else."""
        foreign = f"{MODEL_ID} IS NULL OR {MODEL_ID} NOT LIKE '{ID_PREFIX}%'"
        tests = {f"rows whose {MODEL_ID} is not one of reldl's": foreign}
        tests |= {f"your column {name!r}": f"{db.quote(name)} IS NOT NULL" for name in added}
        for lost, test in tests.items():
            if db.run(f"SELECT 1 FROM {db.name(place)} WHERE ({condition}) AND ({test}) LIMIT 1", values):
                raise SourceError(
                    f"{self._cannot}: replacing would lose {lost}. Choose another name, or use --if-exists append."
                )

    def _clear(
        self, db: Dialect, place: Place, rows: pa.Table, cleared: set[tuple[Any, ...]], added: Sequence[str]
    ) -> None:
        """Delete the rows that match any of `rows`. Each match is deleted once, so that earlier batches stay."""
        distinct = rows.group_by(rows.column_names).aggregate([])
        found = set(zip(*(distinct[name].to_pylist() for name in rows.column_names), strict=True))
        for condition, values in _matching([db.quote(name) for name in rows.column_names], found - cleared):
            self._check_deletable(db, place, added, condition, values)
            db.run(f"DELETE FROM {db.name(place)} WHERE {condition}", values)
        cleared |= found

    def _key_types_elsewhere(self, keys: Origins) -> dict[str, str]:
        if not (keys and self.source and self.source.url) or self.source == self.target:
            return {}
        with self.source.opened(f"Cannot read {self.source}: {{cause}}.") as db:
            return _key_types(db, keys)


def _key_types(db: Dialect, keys: Origins) -> dict[str, str]:
    return {name: db.columns(db.place(table)).get(column, "") for name, (table, column) in keys.items()}


def _misfit(existing: dict[str, str], wanted: dict[str, str], first: pd.DataFrame) -> str | None:
    """Why the table cannot take the new rows as it is."""
    if missing := [name for name in wanted if name not in existing]:
        return f"it lacks the column(s) {listed(missing)}"
    for name, kind in wanted.items():
        if first[name].notna().any() and not holds(existing[name], kind):
            return f"its column {name!r} is {existing[name]}, and the new values are {kind}"
    return None


def _create(db: Dialect, place: Place, columns: dict[str, str], exists: bool) -> Place:
    """Make the table to fill. Where a rollback would not undo that, it is a draft under another name."""
    if not db.undoes_ddl:
        db.run(f"DROP TABLE IF EXISTS {db.name(_aside(place, 'new'))}, {db.name(_aside(place, 'old'))}")
        place = _aside(place, "new")
    elif exists:
        db.run(f"DROP TABLE {db.name(place)}")
    db.run(f"CREATE TABLE {db.name(place)} ({', '.join(f'{db.quote(c)} {kind}' for c, kind in columns.items())})")
    return place


def _swap(db: Dialect, draft: Place, place: Place, exists: bool) -> None:
    """One RENAME statement is atomic, however many tables it moves."""
    old = db.name(_aside(place, "old"))
    db.run(f"RENAME TABLE {f'{db.name(place)} TO {old}, ' if exists else ''}{db.name(draft)} TO {db.name(place)}")
    db.run(f"DROP TABLE IF EXISTS {old}")


def _aside(place: Place, role: str) -> Place:
    return place[0], f"{RESERVED_PREFIX}{role}_{digest(place)}"


def _pieces(frames: Iterable[pd.DataFrame], declared: dict[str, str]) -> Iterator[pa.Table]:
    for frame in frames:
        for start in range(0, len(frame), ROWS_AT_ONCE):
            yield to_rows(frame.iloc[start : start + ROWS_AT_ONCE], declared)


def _matching(names: Sequence[str], rows: set[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Conditions, with their values, that together match some rows. Only the first column, the cutoff, can be null."""
    timed, timeless = [row for row in rows if row[0] is not None], [row[1:] for row in rows if row[0] is None]
    for start, columns, group in (("", names, timed), (f"{names[0]} IS NULL", names[1:], timeless)):
        for position in range(0, len(group), _MATCHES_AT_ONCE):
            some = group[position : position + _MATCHES_AT_ONCE]
            markers = ", ".join([f"({', '.join(VALUE * len(columns))})"] * len(some))
            among = f"({', '.join(columns)}) IN ({markers})" if columns else ""
            yield " AND ".join(filter(None, [start, among])), list(chain.from_iterable(some))

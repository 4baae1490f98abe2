"""Streams the chosen tables from a source into a store."""

import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from reldl.connectors.batches import batches
from reldl.connectors.reuse import Reuse
from reldl.connectors.selection import Selection
from reldl.connectors.source import BINARY, Source
from reldl.connectors.usable import usable
from reldl.database.store import Store
from reldl.errors import SourceError
from reldl.notes import note
from reldl.schemas.schema import Schema, Table


@dataclass(frozen=True)
class Loading:
    """How to load. Make it before the source is opened."""

    threads: int | None = None
    memory: int | None = None
    reuse: bool = False
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise SourceError(f"threads must be at least 1, not {self.threads}.")


def load(source: Source, selection: Selection, given: Schema | None, loading: Loading) -> Store:
    """Fill a store, and take the columns that prove unusable out of the selection."""
    stated = {name: given.tables.get(name, Table()) if given else Table() for name in selection.columns}
    keys = _key_columns(selection, stated)
    for name, columns in list(selection.columns.items()):
        unusable = selection.listings[name].unusable
        skipped = {c: unusable[c] for c in columns if c in unusable and not (unusable[c] == BINARY and c in keys[name])}
        _skip(selection, name, skipped, stated[name])
    source.reserve(selection.columns)

    store = Store(loading.threads, loading.memory)
    reuse = Reuse(source, store, loading.reuse, loading.started)
    for name, columns in list(selection.columns.items()):
        read = partial(_read, source, store, name, columns, keys[name])
        _skip(selection, name, reuse.load(name, columns, keys[name], read), stated[name])
    if not store.types:
        raise SourceError("The source has no column that reldl can use.")
    return store


def _read(source: Source, store: Store, name: str, columns: list[str], keys: set[str]) -> dict[str, str]:
    rows = source.read(name, columns)
    try:
        pieces = (usable(batch, keys) for batch in batches(rows))
        first, skipped = next(pieces)
        if first.num_columns:
            store.add(name, chain([first], (data for data, _ in pieces)))
        return skipped
    finally:
        if isinstance(rows, Generator):
            rows.close()  # A cursor left half read would block its connection.


def _key_columns(selection: Selection, stated: Mapping[str, Table]) -> dict[str, set[str]]:
    keys = {name: set(selection.listings[name].likely_key) for name in stated}
    for name in stated:
        for table in (stated[name], selection.listings[name].declared):
            keys[name] |= table.key_columns
            for key in table.foreign_keys:
                keys.get(key.table, set()).update(key.references)
    return keys


def _skip(selection: Selection, name: str, skipped: Mapping[str, str], stated: Table) -> None:
    for column, content in skipped.items():
        if column in stated.columns:
            raise SourceError(f"The schema needs {name}.{column}, but it holds {content}, which reldl cannot use.")
        note(f"Skipped {name}.{column}: it holds {content}, which reldl cannot use.")
    selection.columns[name] = [column for column in selection.columns[name] if column not in skipped]
    if not selection.columns[name]:
        del selection.columns[name]

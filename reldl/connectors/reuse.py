"""Skips the reading and the inference that an earlier run has done on the very same large tables."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache as once
from pathlib import Path

from reldl import cache
from reldl.connectors.source import Source
from reldl.database.inference.draft import Suggestion
from reldl.database.inference.infer import infer_schema
from reldl.database.store import Store
from reldl.notes import collecting, note
from reldl.schemas.schema import Schema

LEAST_BYTES = 1_000_000
"""Smaller files are simply read again."""
CLOCK_SLACK = 0.02
"""Seconds by which a file's times may lag behind the clock."""

Skipped = dict[str, str]


class Reuse:
    """A file is known by a digest of its bytes. A server's table cannot be, so reusing one is up to the user."""

    def __init__(self, source: Source, store: Store, trust: bool, opened: float) -> None:
        self._source, self._store, self._trust, self._opened = source, store, trust, opened
        self._digest = once(_digest)

    def load(self, table: str, columns: Sequence[str], keys: set[str], read: Callable[[], Skipped]) -> Skipped:
        """Put a table in the store: from the cache if possible, else by `read`, which names the columns it skips."""
        files, address = tuple(self._source.files(table)), self._source.address
        stamp = self._digest(files) if files else address
        if not stamp or (table in self._source.views and files):  # a view may depend on the time of day
            return read()
        key = cache.key_of("source", stamp, table, list(columns), sorted(keys))
        usable = self._is_untouched(files) if files else self._trust
        if usable and (entry := cache.find(key)) and self._store.attach(table, entry.value["key"]):
            if not files:
                note(f"As --reuse asks, {table} comes from the cache, unread. It lacks whatever has changed since.")
            return entry.value["skipped"]
        with collecting() as notes:
            skipped = read()
        if table in self._store.large and self._is_untouched(files):
            cache.forget(key)
            with cache.drafting() as draft:
                value = {"key": self._store.digests[table], "skipped": skipped}
                cache.publish(draft, key, f"{table}: source", value, notes)
        return skipped

    def _is_untouched(self, paths: Sequence[Path]) -> bool:
        """Whether the files are as they were when the source was opened, so that the digest is of what is read."""
        stats = (file.stat() for file in _existing(paths))
        return all(max(stat.st_mtime, stat.st_ctime) < self._opened - CLOCK_SLACK for stat in stats if stat.st_size)


def inferred(store: Store, declared: Schema, given: Schema | None) -> tuple[Schema, dict[str, list[str]]]:
    """`infer_schema`, remembered where tables are large."""
    if not store.large:
        return infer_schema(store, declared, given)

    def make(_: Path) -> object:
        schema, reasons = infer_schema(store, declared, given)
        told = {name: [(text, getattr(text, "settings", None)) for text in found] for name, found in reasons.items()}
        return schema.model_dump(mode="json", exclude_unset=True), told

    stated = [schema and schema.model_dump_json(exclude_unset=True) for schema in (declared, given)]
    schema, told = cache.fetch(cache.key_of("schema", store.digests, stated), "schema", make).value
    return Schema.model_validate(schema), {name: [_reason(*pair) for pair in found] for name, found in told.items()}


def _reason(text: str, settings: dict[str, object] | None) -> str:
    if settings is None:
        return text
    suggestion = Suggestion(text)
    suggestion.settings = settings
    return suggestion


def _existing(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()]


def _digest(paths: Sequence[Path]) -> str | None:
    files = [file for file in _existing(paths) if file.stat().st_size]
    if sum(file.stat().st_size for file in files) < LEAST_BYTES:
        return None
    digests = []
    for path in files:
        with path.open("rb") as file:  # the name can tell the format, or a partition's value
            digests.append((str(path.relative_to(paths[0].parent)), hashlib.file_digest(file, "sha256").hexdigest()))
    return cache.key_of(digests)

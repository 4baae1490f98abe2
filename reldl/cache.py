"""The user's cache of large tables and of the arrays derived from them.

An entry is a folder named by a digest of all that decides its content, so it is never stale and never changes. It is
written elsewhere and renamed into place. Two runs can therefore share the cache, and a killed one leaves no half entry.
"""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from reldl.errors import SourceError
from reldl.notes import collecting, note

ABOUT = "about.json"
KEPT_DAYS = 30
DISK_SHARE = 0.2
"""Entries that no run has used for a day are dropped, oldest first, while the cache takes more of the disk."""
_DAY = 86_400
_DERIVING = ("connectors", "database", "schemas", "tasks", "graph", "inputs", "aggregates")


def home() -> Path:
    """With RELDL_CACHE=off, a temporary folder that lasts as long as the process."""
    chosen = os.environ.get("RELDL_CACHE", "")
    if chosen.lower() == "off":
        return _temporary()
    return Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "reldl")).expanduser()


def key_of(*parts: object) -> str:
    """Each part must have a repr that tells its whole value. The code that derives entries is a part too."""
    return hashlib.sha256(repr((_code(), parts)).encode()).hexdigest()[:40]


@dataclass(frozen=True)
class Entry:
    folder: Path
    label: str
    value: Any
    notes: list[str]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.iterdir())

    @property
    def used(self) -> float:
        return self.folder.stat().st_mtime


def find(key: str) -> Entry | None:
    """A hit says again what was noted when the entry was made."""
    if entry := _read(_folder("entries") / key):
        with suppress(OSError):
            os.utime(entry.folder)
        for text in entry.notes:
            note(text)
    return entry


def fetch(key: str, label: str, make: Callable[[Path], Any]) -> Entry:
    """The entry for a key. If there is none, `make` fills a folder and returns a value that JSON can hold."""
    if entry := find(key):
        return entry
    with drafting() as draft, collecting() as notes:
        return publish(draft, key, label, make(draft), notes)


@contextmanager
def drafting() -> Iterator[Path]:
    try:
        draft = Path(tempfile.mkdtemp(dir=_folder("drafts")))
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise unusable(error.strerror or str(error)) from error


def publish(draft: Path, key: str, label: str, value: Any = None, notes: list[str] | None = None) -> Entry:
    entry = Entry(_folder("entries") / key, label, value, notes or [])
    (draft / ABOUT).write_text(json.dumps({"label": label, "value": value, "notes": entry.notes}), encoding="utf-8")
    for path in draft.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    if entry.folder.exists() and not _read(entry.folder):
        remove(entry.folder)
    try:
        draft.rename(entry.folder)
    except OSError:
        if not _read(entry.folder):  # otherwise another run has just made the same entry
            raise
    return entry


def entries() -> list[Entry]:
    return [entry for folder in sorted(_folder("entries").iterdir()) if (entry := _read(folder))]


def forget(key: str) -> None:
    remove(_folder("entries") / key)


def remove(folder: Path) -> None:
    """A run that has the entry's files open keeps them."""
    with drafting() as draft, suppress(OSError):
        folder.rename(draft / "gone")


def clear() -> None:
    """Drafts stay while a run may be writing them."""
    for folder in [*_folder("entries").iterdir(), home() / "texts"]:
        remove(folder)
    _drop_drafts(600)


def prune() -> None:
    _drop_drafts(_DAY)
    with suppress(OSError):  # another run may be pruning too
        found = sorted(entries(), key=lambda entry: entry.used)
        excess = sum(entry.size for entry in found) - DISK_SHARE * shutil.disk_usage(home()).total
        for entry in found:
            if time.time() - entry.used > (_DAY if excess > 0 else KEPT_DAYS * _DAY):
                excess -= entry.size
                remove(entry.folder)


def unusable(cause: str) -> SourceError:
    return SourceError(
        f"Cannot write to the cache in {home()}: {cause.rstrip('.')}. Free some space with `reldl cache clear`, or set "
        "RELDL_CACHE to a folder on another disk."
    )


def _drop_drafts(seconds: float) -> None:
    for draft in _folder("drafts").iterdir():
        with suppress(OSError):
            if time.time() - max(path.stat().st_mtime for path in (draft, *draft.iterdir())) > seconds:
                shutil.rmtree(draft)


def _read(folder: Path) -> Entry | None:
    try:
        return Entry(folder, **json.loads((folder / ABOUT).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _folder(name: str) -> Path:
    """The cache holds copies of the data, so only its user may enter it."""
    try:
        (folder := home() / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # fails on a folder of someone else's
    except OSError as error:
        raise unusable(error.strerror or str(error)) from error
    return folder


@cache
def _temporary() -> Path:
    folder = tempfile.mkdtemp(prefix="reldl-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
def _code() -> str:
    import duckdb

    sources = sorted(path for name in _DERIVING for path in Path(__file__).with_name(name).rglob("*.py"))
    return hashlib.sha256(b"".join([duckdb.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()

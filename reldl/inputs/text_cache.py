"""Embeddings kept on disk, found by their content. The file holds digests and vectors, never a text."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from reldl import cache
from reldl.notes import note

FILE = "embeddings-v1.sqlite"
Vector = NDArray[np.float16]


class TextCache:
    """One model's vectors. SQLite's locks make it safe for several runs at once. If it fails, it acts as empty."""

    def __init__(self, model: str) -> None:
        self._model = hashlib.sha256(model.encode()).digest()
        self._path = cache.home() / "texts" / FILE

    def get(self, texts: Sequence[str]) -> dict[str, Vector]:
        found = {}
        try:
            with self._open() as store:
                for text in texts:
                    if row := store.execute("SELECT vector FROM texts WHERE key = ?", [self._key(text)]).fetchone():
                        found[text] = np.frombuffer(row[0], dtype="<f2")
        except (OSError, sqlite3.Error) as error:
            self._report(error)
        return found

    def put(self, vectors: dict[str, Vector]) -> None:
        rows = [(self._key(text), vector.astype("<f2").tobytes()) for text, vector in vectors.items()]
        try:
            with self._open() as store:
                store.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._report(error)

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(self._model + text.encode()).digest()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # An embedding gives away much of its text, so only the user may read them.
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.parent.chmod(0o700)
        with closing(sqlite3.connect(self._path, timeout=60)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            yield store

    def _report(self, error: Exception) -> None:
        note(
            f"The text cache {self._path} cannot be used ({error}), so texts are embedded afresh. "
            "Delete it, or set RELDL_CACHE to a folder that you can write to."
        )

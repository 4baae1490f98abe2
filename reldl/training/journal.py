"""A fit goes in named stages. A finished stage is shared with the other ranks, and kept for `--resume`."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from reldl.errors import ModelError, SourceError
from reldl.notes import collecting, note
from reldl.training import ranks
from reldl.training.checkpoint_file import read_identity, write_arrays

T = TypeVar("T")
Dumped = tuple[dict[str, Any], dict[str, bytes]]
"""JSON, and files by name."""

SECONDS_BETWEEN_WRITES = 30.0
"""A run that is over sooner writes nothing, unless it is interrupted or fails."""


class Journal:
    """Every rank holds the entries that the run started with. Only the first adds to them, and touches the file."""

    def __init__(self, path: Path, resume: bool, budget: str | float | None) -> None:
        self.path, self.budget, self._resume, self._writes = path, budget, resume, ranks.current().first
        self._found = read_identity(path) if self._writes else None
        self._entries: dict[str, Callable[[], bytes]] = {}
        self._identity, self._stage, self._unwritten, self._written_at = "", "", False, time.monotonic()

    def begin(self, identity: Mapping[str, str]) -> None:
        """Say what is being fitted, as a digest for each thing that must not change."""
        self._identity, content = json.dumps(identity), b""
        if self._found is None:
            if self._resume:
                note(f"There is no checkpoint at {self.path}, so training starts from the beginning.")
        elif not self._resume:
            note(f"Training starts afresh, and will replace {self.path}. To go on from that, stop and add --resume.")
        elif self._found != self._identity:
            known = json.loads(self._found) if self._found.startswith("{") else {}
            raise ModelError(
                f"Cannot resume from {self.path}: this run differs in "
                f"{ranks.differences(identity, known) if known else 'its kind or release'}. "
                "Repeat the earlier command on the same data, or delete the checkpoint to start afresh."
            )
        else:
            note(f"Resuming from {self.path}.")
            content = self.path.read_bytes()
        if content := ranks.current().from_first(content):
            self._entries = {name: array.tobytes for name, array in safetensors.numpy.load(content).items()}

    @contextmanager
    def within(self, name: str) -> Iterator[None]:
        outer, self._stage = self._stage, f"{self._stage}/{name}"
        try:
            yield
        finally:
            self._stage = outer

    def get(self) -> bytes | None:
        """What was put in the present stage."""
        return self._entries[self._stage]() if self._stage in self._entries else None

    def put(self, content: Callable[[], bytes]) -> None:
        """It replaces what the stages within this one have put. `content` is called only if it is written."""
        if not self._writes:
            return
        kept = {name: entry for name, entry in self._entries.items() if not name.startswith(f"{self._stage}/")}
        self._entries, self._unwritten = {**kept, self._stage: cache(content)}, True
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> bool:
        """Returns whether there is a file to resume from. A full disk is no reason to stop training."""
        if self._unwritten:
            arrays = {name: np.frombuffer(entry(), dtype=np.uint8) for name, entry in self._entries.items()}
            try:
                write_arrays(self.path, self._identity, arrays)
                self._found, self._unwritten = self._identity, False
            except SourceError as error:
                note(f"{error} Progress is not being saved. --checkpoint chooses another place.")
            self._written_at = time.monotonic()
        return bool(self._identity) and self._found == self._identity

    def remove(self) -> None:
        if self._found is not None:
            self.path.unlink(missing_ok=True)


_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


def current() -> Journal | None:
    return _current.get()


@contextmanager
def keeping(path: str | Path, resume: bool, budget: str | float | None) -> Iterator[None]:
    """Checkpoint the one fit inside the block, and remove the file if the block succeeds.

    A resumed run must repeat `budget`, as the user gave it. The fit states all else to `Journal.begin`.
    """
    journal = Journal(Path(path).expanduser(), resume, budget)
    token = _current.set(journal)
    try:
        yield
    except BaseException:
        if journal.write():
            note(
                f"Progress is saved in {journal.path}. To go on, run the same {'again' if resume else 'with --resume'}."
            )
        raise
    finally:
        _current.reset(token)
    journal.remove()


def stage(
    name: str,
    make: Callable[[], T],
    dump: Callable[[T], Dumped],
    restore: Callable[[dict[str, Any], dict[str, bytes]], T],
    *,
    together: bool = False,
) -> T:
    """What `make` gives on the first rank, or gave in the run that is resumed. It must not be changed afterwards.

    The other ranks wait for it. With `together`, they call `make` too, to take their part in it.
    """
    journal, group = current(), ranks.current()
    if journal is None and group.size == 1:
        return make()
    with journal.within(name) if journal else nullcontext():
        if journal and (content := journal.get()):
            return restore(*_unpacked(content))
        if together or group.first:
            with nullcontext() if together else ranks.awaited(), collecting() as notes:
                made = make()
        else:
            group.wait_for_first()
        if not group.first:
            return restore(*_unpacked(group.from_first(b"")))
        packed = cache(lambda: _packed(*dump(made), notes))
        if journal:
            journal.put(packed)
        if group.size > 1:
            group.from_first(packed())
        return made


def _packed(state: dict[str, Any], files: Mapping[str, bytes], notes: list[str]) -> bytes:
    parts = {**files, "": json.dumps([state, notes]).encode()}
    return safetensors.numpy.save({name: np.frombuffer(part, dtype=np.uint8) for name, part in parts.items()})


def _unpacked(content: bytes) -> Dumped:
    """The stage's notes are made again, since they belong with the model."""
    files = {name: array.tobytes() for name, array in safetensors.numpy.load(content).items()}
    state, notes = json.loads(files.pop(""))
    for text in notes:
        note(text)
    return state, files

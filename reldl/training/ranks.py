"""The processes that share a job. Outside `joined` there is one, and torch is not loaded."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from reldl.errors import ModelError

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

_WORKING, _DONE = b"working", b"done"


class Ranks:
    """Every rank must make the same calls in the same order. This class is the case of one rank; `Group` has more."""

    rank, size = 0, 1

    @property
    def first(self) -> bool:
        return self.rank == 0

    def from_first(self, content: bytes) -> bytes:
        return content

    def from_all(self, content: bytes) -> list[bytes]:
        return [content]

    def sum_gradients(self, weights: Sequence["Tensor"]) -> None:
        """Each rank's loss is its part of the batch's, so the sum is the gradient that one process would get."""

    def pulse(self) -> None:
        """Long work calls this now and then. If other ranks are waiting for it, and one has died, it raises."""

    def wait_for_first(self) -> None:
        """For the other ranks, while the first is in `awaited`."""
        while self.from_all(_WORKING)[0] == _WORKING:
            pass

    def share(self, count: int) -> slice:
        """This rank's part of so many things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def agreed(self, value: T) -> T:
        """The first rank's number or flag, for what a clock or a rounding error could decide differently."""
        return value if self.size == 1 else json.loads(self.from_first(json.dumps(value).encode()))

    def computed_once(self, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if self.size == 1:
            return compute()
        return _array(self.from_first(_content(compute()) if self.first else b""))

    def gathered(self, part: np.ndarray) -> np.ndarray:
        """The results of every rank's `share`, in order."""
        return part if self.size == 1 else np.concatenate([_array(other) for other in self.from_all(_content(part))])

    def check_same(self, identity: Mapping[str, str]) -> None:
        first, *others = map(json.loads, self.from_all(json.dumps(identity).encode()))
        for rank, other in enumerate(others, 1):
            if differing := differences(first, other):
                raise ModelError(
                    f"Ranks 0 and {rank} differ in {differing}. Give every machine the same command, the same "
                    "release of reldl, and a source that does not change while they read it."
                )


class _Awaited(Ranks):
    def __init__(self, group: Ranks) -> None:
        self._group = group

    def pulse(self) -> None:
        self._group.from_all(_WORKING)


_ALONE = Ranks()
_current: ContextVar[Ranks] = ContextVar("ranks", default=_ALONE)


def current() -> Ranks:
    return _current.get()


def launched() -> tuple[int, int]:
    """This process's rank and the number of ranks, as torchrun states them."""
    if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= set(os.environ):
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@contextmanager
def joined(device: str) -> Iterator[Ranks]:
    """Work together with the other processes that torchrun started, if there are any."""
    if launched()[1] == 1:
        yield _ALONE
        return
    with resolve_name("reldl.training.group:connected")(device) as group, _among(group):
        yield group


def alone() -> AbstractContextManager[None]:
    """For work that the other ranks take no part in."""
    return _among(_ALONE)


@contextmanager
def awaited() -> Iterator[None]:
    """The first rank works alone, while the others are in `wait_for_first`."""
    with _among(group if (group := current()).size == 1 else _Awaited(group)):
        yield
    group.from_all(_DONE)


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> str:
    return " and ".join(name for name in {**one, **other} if one.get(name) != other.get(name))


@contextmanager
def _among(ranks: Ranks) -> Iterator[None]:
    token = _current.set(ranks)
    try:
        yield
    finally:
        _current.reset(token)


def _content(array: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content), allow_pickle=False)

"""Prepares the next batch while the network works on this one."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def prefetched(prepare: Callable[[A], B], items: Iterable[A], threads: int | None) -> Generator[B, None, None]:
    """`map(prepare, items)`, one item ahead on a thread unless `threads` is 1. Close it to end the thread.

    The first item is prepared by the caller, so whatever is built on first use is built there.
    """
    items = iter(items)
    if threads == 1:
        yield from map(prepare, items)
        return
    with ThreadPoolExecutor(1, "reldl-prefetch") as pool:
        for ready in map(prepare, islice(items, 1)):
            for item in items:
                coming = pool.submit(copy_context().run, prepare, item)
                yield ready
                ready = coming.result()
            yield ready

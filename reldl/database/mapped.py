"""Arrays as memory-mapped files in the cache."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reldl import cache

Array: TypeAlias = NDArray[Any] | pa.Array


def mapped(key: str, label: str, make: Callable[[], Sequence[Array]]) -> list[Any]:
    """Some NumPy or Arrow arrays, made only if the cache lacks them."""

    def write(folder: Path) -> list[str]:
        return [_write(array, folder / str(i)) for i, array in enumerate(make())]

    try:
        entry = cache.fetch(key, label, write)
        return [_read(entry.folder / name) for name in entry.value]
    except (OSError, ValueError, EOFError):  # cleared meanwhile, or cut short by something else
        cache.forget(key)
        entry = cache.fetch(key, label, write)
        return [_read(entry.folder / name) for name in entry.value]


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """In 32 bits, if those hold every value exactly. Take care with products of narrowed row numbers."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = array.astype({"i": np.int32, "u": np.uint32, "f": np.float32}[array.dtype.kind])
    parts = zip(np.array_split(array, 64), np.array_split(narrow, 64), strict=True)
    return narrow if all(np.array_equal(wide, part, equal_nan=True) for wide, part in parts) else array


def _write(array: Array, stem: Path) -> str:
    if isinstance(array, np.ndarray):
        np.save(path := stem.with_suffix(".npy"), array, allow_pickle=False)
    else:
        table = pa.table({"values": array})
        with pa.ipc.new_file(path := stem.with_suffix(".arrow"), table.schema) as writer:
            writer.write_batch(pa.record_batch([array], schema=table.schema))
    return path.name


def _read(path: Path) -> Array:
    if path.suffix == ".arrow":
        return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0).column(0)
    # Copy-on-write, since numba would compile every kernel again for read-only arrays.
    return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))

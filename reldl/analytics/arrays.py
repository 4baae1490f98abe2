"""What compiled loops over a sparse matrix share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reldl.graph.kernels import kernel, mix

Index = NDArray[np.integer[Any]]
"""A SciPy matrix's `indptr` (here `starts`) or `indices` (here `ends`): 32 bits wide until that is too few."""


@kernel
def uniform(state: int, draw: int) -> float:
    """A number in [0, 1) that depends on nothing but the arguments."""
    return (mix(state, draw) >> 10) * 2.0**-53


@kernel
def linked(starts: Index, ends: Index, source: int, target: int) -> bool:
    low, high = np.int64(starts[source]), np.int64(starts[source + 1])
    while low < high:
        middle = (low + high) >> 1
        if ends[middle] == target:
            return True
        if ends[middle] < target:
            low = middle + 1
        else:
            high = middle
    return False

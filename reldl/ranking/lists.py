"""Ranked lists of items, and what may be on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reldl.database.database import Rows


@dataclass(frozen=True)
class Wanted:
    """What is asked of a recommender. Only items that exist at an example's cutoff are ever ranked."""

    k: int
    exclude_seen: bool = False
    """Leave out what the entity has had by its cutoff."""
    allowed: NDArray[np.bool_] | None = None
    """For each item, whether it may be ranked."""


@dataclass(frozen=True)
class Ranked:
    items: Rows
    """[examples, k], best first, with no item twice. A list that runs out ends in -1."""
    scores: NDArray[np.float64]
    """[examples, k], and NaN where the item is -1."""

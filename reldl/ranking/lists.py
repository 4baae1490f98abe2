"""Ranked lists of items, and what may be on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.errors import TaskError

Mask = NDArray[np.bool_]

MAX_PLACES = 200_000_000


@dataclass(frozen=True)
class Wanted:
    """What is asked of a recommender. Only items that exist at an example's cutoff are ever ranked."""

    k: int
    exclude_seen: bool = False
    """Leave out what the entity has had by its cutoff."""
    allowed: Mask | None = None
    """For each item, whether it may be ranked."""


@dataclass(frozen=True)
class Ranked:
    items: Rows
    """[examples, k], best first, with no item twice. A list that runs out ends in -1."""
    scores: NDArray[np.float64]
    """[examples, k], and NaN where the item is -1."""

    @classmethod
    def empty(cls, examples: int, k: int) -> "Ranked":
        if examples * k > MAX_PLACES:
            raise TaskError(
                f"{examples:,} lists of {k:,} items pass the limit of {MAX_PLACES:,} places. Lower RANK TOP, or narrow "
                "the query with WHERE."
            )
        return cls(np.full((examples, k), -1, dtype=np.int64), np.full((examples, k), np.nan))

    def put(self, places: Rows, lists: "Ranked") -> None:
        self.items[places], self.scores[places] = lists.items, lists.scores


@dataclass(frozen=True)
class ItemSets:
    """Example i has `items[starts[i]:starts[i + 1]]`."""

    starts: Rows
    items: Rows

    @classmethod
    def of_sizes(cls, sizes: Rows | Mask, items: Rows) -> "ItemSets":
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), items)

    @classmethod
    def of_ranges(cls, firsts: Rows, sizes: Rows, items: Rows) -> "ItemSets":
        """A stretch of `items` for each example."""
        shifts = np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes)
        return cls.of_sizes(sizes, items[shifts + np.arange(len(shifts))])

    @property
    def sizes(self) -> Rows:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Rows:
        """The example of each item."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def where(self, kept: Mask) -> "ItemSets":
        return ItemSets(np.append(0, np.cumsum(kept))[self.starts], self.items[kept])

    def hold(self, examples: Rows, items: Rows) -> Mask:
        """Whether each example has each item. The two broadcast together, and no example has -1."""
        asked = (examples << 32) + items
        return (self._pairs[np.searchsorted(self._pairs, asked)] == asked) & (items >= 0)

    def best(self, scores: NDArray[np.floating], k: int) -> Ranked:
        """Each example's k items with the highest scores. Of equals, the one that stands first."""
        order = np.lexsort((-scores, self.owners))
        ranks = np.arange(len(order)) - self.starts[self.owners]
        top, ranked = ranks < k, Ranked.empty(len(self.sizes), k)
        places = (self.owners[top], ranks[top])
        ranked.items[places], ranked.scores[places] = self.items[order[top]], scores[order[top]]
        return ranked

    @cached_property
    def _pairs(self) -> Rows:
        return np.append(np.sort((self.owners << 32) + self.items), np.iinfo(np.int64).max)


def by_cutoff(cutoffs: Times) -> Iterator[tuple[int, Rows]]:
    """Each different cutoff, ascending, and the positions that have it."""
    order = np.argsort(cutoffs, kind="stable")
    distinct, firsts = np.unique(cutoffs[order], return_index=True)
    yield from zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)


def blocks(places: Rows, size: int) -> Iterator[Rows]:
    return (places[start : start + size] for start in range(0, len(places), size))

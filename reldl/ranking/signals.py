"""What all entities' events say about the items at one cutoff."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from reldl.aggregates.streams import Stream
from reldl.database.clock import DAY
from reldl.database.database import Rows
from reldl.graph.kernels import Ints, first_after, kernel
from reldl.inputs.columns import Floats
from reldl.ranking import sparse
from reldl.ranking.baselines import popularity
from reldl.ranking.factors import factorise
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import ItemSets
from reldl.ranking.top import offer

WINDOWS = (0.125, 0.25, 0.5, 1, 2, 4, 12)
"""In horizons."""
YEAR = 364 * DAY
NEIGHBORS, NEARBY, OCCURRENCES = 16, 8, 64
"""An item's neighbours are the commonest among the events nearby, on both sides, in its latest occurrences."""
PEERS_AN_ITEM, ITEMS_A_PEER = 24, 128


class Signals:
    """Whatever relates items to each other takes every event, whether or not it passes the target's filter."""

    def __init__(self, interactions: Interactions, cutoff: int, groups: Sequence[Rows] = ()) -> None:
        """Each of `groups` gives each item a number that it shares with those of its kind, or -1."""
        self.interactions, self.cutoff, self.groups = interactions, cutoff, groups
        self._all, self._width = interactions.unfiltered, interactions.item_count

    @cached_property
    def popularity(self) -> np.ndarray:
        return popularity(self.interactions, self.cutoff)

    @cached_property
    def vectors(self) -> tuple[Floats, Floats]:
        return factorise(self._all, self.cutoff)

    @cached_property
    def neighbors(self) -> csr_array:
        """[items, items]: how often the second comes up near the first, in one basket or soon before or after."""
        stream, (firsts, ends) = self._all.by_entity, self._range(self._all.by_item)
        items = np.full((self._width, NEIGHBORS), -1, dtype=np.int64)
        scores = np.zeros((self._width, NEIGHBORS), dtype=np.float32)
        occurrences = (firsts, ends, self._all.by_item.rows, self._all.positions_by_item)
        _neighbors(occurrences, (stream.starts, stream.rows, stream.times), self.cutoff, items, scores)
        return sparse.packed(items, scores, self._width)

    @cached_property
    def peers(self) -> csr_array:
        """[items, entities]: a step from an item to one of the latest to have it."""
        return self._step(self._all.by_item, PEERS_AN_ITEM, len(self._all.by_entity.starts) - 1)

    @cached_property
    def latest_items(self) -> csr_array:
        """[entities, items]: a step from an entity to one of its latest items."""
        return self._step(self._all.by_entity, ITEMS_A_PEER, self._width)

    @cached_property
    def group_popularity(self) -> list[np.ndarray]:
        """For each grouping, each item's share of its group's popularity."""
        sums = [np.bincount(codes + 1, self.popularity)[codes + 1] for codes in self.groups]
        return [self.popularity / (total + 1) for total in sums]

    @cached_property
    def of_items(self) -> Floats:
        """[items, features]. Counts are shares of their window's events, so that growth does not shift them."""
        interactions, stream, cutoff, unit = (
            self.interactions,
            self.interactions.by_item,
            self.cutoff,
            self._all.horizon,
        )
        firsts, ends = self._range(stream)
        shares = [self._shares(interactions, cutoff - int(size * unit), cutoff) for size in WINDOWS]
        times = np.append(stream.times, 0)
        ages = [np.where(ends > firsts, (cutoff - times[at]) / unit, np.nan) for at in (ends - 1, firsts)]
        entities, items, times = interactions.until(cutoff)
        known = np.isfinite(gaps := interactions.gaps[: len(times)])
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = [
                *shares,
                *(shares[recent] / shares[longer] for recent, longer in ((1, 3), (3, 5), (3, 6))),
                self.popularity / self.popularity.max(initial=1),
                *ages,
                (np.bincount(items, known, self._width) + 0.5) / (ends - firsts + 2),
                np.bincount(items[~known], minlength=self._width) / max(len(np.unique(entities)), 1),
                self._shares(interactions, cutoff - YEAR, min(cutoff - YEAR + unit, cutoff)),
                *self.group_popularity,
            ]
            for size in (1, 3):  # of the events that are old enough to tell, the share that soon had another
                soon = np.bincount(items[(gaps > 0) & (gaps <= size)], minlength=self._width)
                earlier = np.bincount(interactions.until(cutoff - size * unit // 2)[1], minlength=self._width)
                columns.append((soon + size / 2) / (earlier + 5))
            for length in (0.25, 1, 4):
                recent = (times > cutoff - length * unit) & ~known
                columns.append(np.bincount(items[recent], minlength=self._width) / recent.sum())
            if self._all is not interactions:
                passed = (ends - firsts) / np.subtract(*self._range(self._all.by_item)[::-1])
                columns += [passed, self._shares(self._all, cutoff - unit, cutoff)]
        return np.stack(columns, axis=1, dtype=np.float32)

    def _shares(self, interactions: Interactions, start: int, end: int) -> np.ndarray:
        items = interactions.between(start, end)[1]
        return np.bincount(items, minlength=self._width) / max(len(items), 1)

    def _range(self, stream: Stream) -> tuple[Rows, Rows]:
        parents = np.arange(len(stream.starts) - 1)
        return stream.starts[:-1], stream.after(parents, np.full((len(parents), 1), self.cutoff))[:, 0].copy()

    def _step(self, stream: Stream, most: int, width: int) -> csr_array:
        firsts, ends = self._range(stream)
        sizes = np.minimum(ends - firsts, most)
        reached = ItemSets.of_ranges(ends - sizes, sizes, stream.rows)
        return sparse.table(reached, np.repeat(1 / np.sqrt(ends - firsts + 4), sizes), width)


@kernel
def _neighbors(
    occurrences: tuple[Ints, Ints, Ints, Ints], stream: tuple[Ints, Ints, Ints], cutoff: int, found: Ints, best: Floats
) -> None:
    (firsts, ends, entities, positions), (starts, items, times) = occurrences, stream
    counts, met = np.zeros(len(firsts), np.float32), np.empty(OCCURRENCES * (2 * NEARBY + 1), np.int64)
    for item in range(len(firsts)):
        first, size = max(firsts[item], ends[item] - OCCURRENCES), 0
        for q in range(ends[item] - 1, first - 1, -1):
            p, entity = positions[q], entities[q]
            end = first_after(times, p, min(p + NEARBY + 1, starts[entity + 1]), cutoff)
            for near in range(max(p - NEARBY, starts[entity]), end):
                if not counts[items[near]]:
                    met[size] = items[near]
                    size += 1
                counts[items[near]] += 1.0 if near > p or times[near] == times[p] else 0.5
        for other in met[:size]:
            score = counts[other] / (ends[item] - first + 8) / (ends[other] - firsts[other] + 8) ** 0.25
            if other != item and np.float32(score) > best[item, -1]:
                offer(other, np.float32(score), found[item], best[item])
            counts[other] = 0

"""How often, how lately and how regularly an entity has had each of its items.

An occasion is one instant with events, such as a basket. Ages and gaps are in horizons.
"""

from dataclasses import dataclass

import numpy as np

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, kernel
from reldl.inputs.columns import Floats
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import ItemSets

OCCASIONS, EVENTS, LAST_AGE, FIRST_AGE, LAST_GAP, GAP_SQUARES, WINDOWS, SINCE_LAST, SINCE_FIRST = range(9)
FADED = 9
"""Where the faded counts of occasions start: one for each of `HALF_LIVES` in horizons, then in occasions."""
HALF_LIVES = (1.0, 4.0, 16.0)
WEIGHT = FADED + 1
SUMS = FADED + 2 * len(HALF_LIVES)
"""Where the sums of the events' own numbers start."""


@dataclass(frozen=True)
class Habits:
    items: ItemSets
    """Each entity's different items, the latest first."""
    counts: Floats
    """[those items, the columns above]."""
    totals: Floats
    """[entities, the columns above], as if all items were one."""

    @classmethod
    def of(cls, interactions: Interactions, rows: Rows, cutoff: int, numbers: Floats | None = None) -> "Habits":
        """`numbers` has a row for each position in `interactions.by_entity`."""
        stream = interactions.by_entity
        firsts, ends = stream.starts[rows], stream.after(rows, np.full((len(rows), 1), cutoff))[:, 0].copy()
        numbers = np.empty((0, 0), dtype=np.float32) if numbers is None else numbers
        sizes = (interactions.item_count, int(np.minimum(ends - firsts, interactions.item_count).sum()))
        starts, items, counts, totals = _count(
            firsts, ends, stream.rows, stream.times, numbers, cutoff, interactions.horizon, sizes
        )
        return cls(ItemSets(starts, items), counts, totals)

    def of_pairs(self, places: Rows, owners: Rows) -> list[Floats]:
        """Features of the pairs at some places in `items`."""
        own, totals = self.counts[places].T, self.totals[owners].T
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = (own[FIRST_AGE] - own[LAST_AGE]) / (own[OCCASIONS] - 1)
            return [
                *own[[OCCASIONS, LAST_AGE, FIRST_AGE, WINDOWS, SINCE_LAST]],
                np.where(own[OCCASIONS] > 1, own[LAST_GAP], np.nan),
                gap,
                own[LAST_AGE] / gap,
                own[GAP_SQUARES] / (own[OCCASIONS] - 1) / gap**2,
                own[EVENTS] / own[OCCASIONS],
                own[OCCASIONS] / (own[SINCE_FIRST] + 1),
                own[WINDOWS] / totals[WINDOWS],
                *own[FADED:SUMS],
                *own[FADED:SUMS] / totals[FADED:SUMS],
                *own[SUMS:] / own[EVENTS],
            ]

    def of_entities(self) -> list[Floats]:
        totals, sizes = self.totals.T, self.items.sizes.astype(np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):
            return [
                sizes,
                sizes / totals[EVENTS],
                totals[EVENTS] / totals[OCCASIONS],
                np.where(sizes > 0, totals[LAST_AGE], np.nan),
                *totals[[OCCASIONS, FADED, WEIGHT]],
            ]


@kernel
def _count(
    firsts: Ints, ends: Ints, items: Ints, times: Ints, numbers: Floats, cutoff: int, unit: int, sizes: tuple[int, int]
) -> tuple[Ints, Ints, Floats, Floats]:
    (width, most), columns = sizes, SUMS + numbers.shape[1]
    starts, found, place = np.zeros(len(ends) + 1, np.int64), np.empty(most, np.int64), np.full(width, -1, np.int64)
    counts, totals = np.zeros((most, columns), np.float32), np.zeros((len(ends), columns), np.float32)
    fades, count = np.empty(SUMS - FADED), 0
    for i in range(len(ends)):
        occasion, age = -1, 0.0
        for p in range(ends[i] - 1, firsts[i] - 1, -1):
            if occasion < 0 or times[p] != times[p + 1]:
                occasion, age = occasion + 1, (cutoff - times[p]) / unit
                for j, half_life in enumerate(HALF_LIVES):
                    fades[j], fades[len(HALF_LIVES) + j] = 2 ** (-age / half_life), 2 ** (-occasion / half_life / 2)
                _add_occasion(totals[i], occasion, age, fades)
            if place[items[p]] < starts[i]:
                place[items[p]], found[count] = count, items[p]
                count += 1
            own = counts[place[items[p]]]
            if not own[OCCASIONS] or own[SINCE_FIRST] != occasion:
                _add_occasion(own, occasion, age, fades)
            own[EVENTS] += 1
            totals[i, EVENTS] += 1
            for j in range(numbers.shape[1]):
                own[SUMS + j] += numbers[p, j]
        starts[i + 1] = count
    return starts, found[:count], counts[:count], totals


@kernel
def _add_occasion(own: Floats, occasion: int, age: float, fades: np.ndarray) -> None:
    """Occasions come from the latest back."""
    if not own[OCCASIONS]:
        own[LAST_AGE], own[SINCE_LAST], own[WINDOWS] = age, occasion, 1
    else:
        own[GAP_SQUARES] += (age - own[FIRST_AGE]) ** 2
        own[WINDOWS] += int(age) != int(own[FIRST_AGE])
        if own[OCCASIONS] == 1:
            own[LAST_GAP] = age - own[LAST_AGE]
    own[OCCASIONS] += 1
    own[FIRST_AGE], own[SINCE_FIRST] = age, occasion
    for j in range(len(fades)):
        own[FADED + j] += fades[j]

"""Random walks with restart between items, through the entities that had them."""

import numpy as np

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, kernel, mix
from reldl.ranking.snapshot import Snapshot


def most_visited(
    snapshot: Snapshot, origins: Rows, steps: int, top: int, *, from_entities: bool = False
) -> tuple[Rows, Rows]:
    """The items that a walk from each origin visits most, and how often: [origins, top], padded with -1 and 0.

    A step follows one of an item's latest events to its entity, and one of the entity's to an item. After each, the
    walk starts again with a chance of a half. A walk from an entity starts at one of its items. One from an item
    does not count that item.
    """
    entities, items = snapshot.by_entity, snapshot.by_item
    own = entities if from_entities else items
    # Draws are keyed by the history itself, not by row numbers, which later rows can change.
    lows, highs = own.lows[origins], own.highs[origins]
    walking = np.flatnonzero(highs > lows)
    marks = np.column_stack([own.stream.times[lows[walking]], own.stream.times[highs[walking] - 1]])
    marks[:, 0] += (highs - lows)[walking]
    found, visits = np.full((len(origins), top), -1), np.zeros((len(origins), top), dtype=np.int64)
    sides = [(side.lows, side.highs, side.stream.rows) for side in (entities, items)]
    found[walking], visits[walking] = _walk(sides[0], sides[1], origins[walking], marks, from_entities, steps, top)
    return found, visits


def neighbors(snapshot: Snapshot, items: Rows, steps: int, top: int) -> tuple[Rows, Rows]:
    """`most_visited` from distinct items. Each is walked from once for a snapshot."""
    if (key := ("neighbors", steps, top)) not in snapshot.cache:
        count = len(snapshot.by_item.lows)
        snapshot.cache[key] = np.zeros(count, dtype=bool), np.empty((2, count, top), dtype=np.int32)
    done, table = snapshot.cache[key]
    new = items[~done[items]]
    table[:, new], done[new] = most_visited(snapshot, new, steps, top), True
    return table[0, items].astype(np.int64), table[1, items].astype(np.int64)


@kernel
def _hop(side: tuple[Ints, Ints, Ints], node: int, draw: int) -> int:
    lows, highs, rows = side
    return rows[lows[node] + (((draw & 0x3FFFFFFF) * (highs[node] - lows[node])) >> 30)]


@kernel
def _walk(
    entities: tuple[Ints, Ints, Ints],
    items: tuple[Ints, Ints, Ints],
    origins: Ints,
    marks: Ints,
    from_entities: bool,
    steps: int,
    top: int,
) -> tuple[Ints, Ints]:
    found, visits = np.full((len(origins), top), -1), np.zeros((len(origins), top), np.int64)
    counts, reached = np.zeros(len(items[0]), np.int32), np.empty(steps, np.int64)
    for i, origin in enumerate(origins):
        state, item, distinct = mix(mix(0, marks[i, 0]), marks[i, 1]), -1, 0
        for step in range(steps):
            draw = mix(state, step)
            if item < 0:
                item = _hop(entities, origin, mix(draw, 1)) if from_entities else origin
            item = _hop(entities, _hop(items, item, draw), draw >> 30)
            if from_entities or item != origin:
                reached[distinct] = item
                distinct += counts[item] == 0
                counts[item] += 1
            if draw >> 62:
                item = -1
        for item in reached[:distinct]:  # an insertion sort, in which the first to be reached wins a tie
            place = top
            while place and visits[i, place - 1] < counts[item]:
                place -= 1
                if place + 1 < top:
                    found[i, place + 1], visits[i, place + 1] = found[i, place], visits[i, place]
            if place < top:
                found[i, place], visits[i, place] = item, counts[item]
            counts[item] = 0
    return found, visits

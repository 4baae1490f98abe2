"""The best items for each entity by the dot product of their vectors, a tile of scores at a time."""

import numpy as np

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, first_after, kernel
from reldl.inputs.columns import Floats
from reldl.ranking.lists import ItemSets, Ranked

TILE = (128, 4096)
"""Entities by items. Every tile has this height, so that rounding does not depend on who else is scored."""


def top_k(entities: Floats, vectors: Floats, items: Rows, k: int, barred: ItemSets | None = None) -> Ranked:
    """`vectors` are those of `items`, which ascend. Of equal scores, the earlier item comes first."""
    count, (height, width) = len(entities), TILE
    barred = barred or ItemSets(np.zeros(count + 1, dtype=np.int64), np.empty(0, dtype=np.int64))
    shut = barred.items[np.lexsort((barred.items, barred.owners))]
    found, scores = np.full((count, k), -1, dtype=np.int64), np.full((count, k), -np.inf, dtype=np.float32)
    columns = [np.ascontiguousarray(vectors[i : i + width].T, dtype=np.float32) for i in range(0, len(items), width)]
    for start in range(0, count, height):
        some, block = slice(start, start + height), np.zeros((height, entities.shape[1]), dtype=np.float32)
        block[: count - start] = entities[some]
        for i, column in enumerate(columns):
            _merge(block @ column, items[i * width :], barred.starts[start:], shut, found[some], scores[some])
    return Ranked(found, np.where(found >= 0, scores, np.nan).astype(np.float64))


@kernel
def offer(item: int, score: float | np.floating, items: Ints, scores: Floats) -> None:
    """Put an item into a full list, best first, whose last score it beats."""
    place = len(items) - 1
    while place > 0 and scores[place - 1] < score:
        items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    items[place], scores[place] = item, score


@kernel
def _merge(tile: Floats, items: Ints, starts: Ints, barred: Ints, found: Ints, scores: Floats) -> None:
    for i in range(len(found)):
        row, least = tile[i], scores[i, -1]
        for j in range(len(row)):
            if row[j] > least:
                place = first_after(barred, starts[i], starts[i + 1], items[j])
                if place == starts[i] or barred[place - 1] != items[j]:
                    offer(items[j], row[j], found[i], scores[i])
                    least = scores[i, -1]

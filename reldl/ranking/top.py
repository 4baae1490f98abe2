"""The best items for each entity by the dot product of their vectors, a tile of scores at a time."""

import numpy as np

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, first_after, kernel
from reldl.inputs.columns import Floats
from reldl.ranking.lists import ItemSets, Ranked

TILE = (128, 4096)
"""Entities by items."""


def top_k(entities: Floats, vectors: Floats, items: Rows, k: int, barred: ItemSets | None = None) -> Ranked:
    """`vectors` are those of `items`, which ascend. Of equal scores, the earlier item comes first.

    How a matrix product rounds depends on a row's place in it. So the product only finds the contenders, and each is
    scored again on its own: a list is then the same whoever else is scored.
    """
    count, (height, width) = len(entities), TILE
    barred = barred or ItemSets(np.zeros(count + 1, dtype=np.int64), np.empty(0, dtype=np.int64))
    shut = barred.items[np.lexsort((barred.items, barred.owners))]
    found, scores = np.full((count, k), -1, dtype=np.int64), np.full((count, k), -np.inf, dtype=np.float32)
    entities, vectors = (np.ascontiguousarray(v, dtype=np.float32) for v in (entities, vectors))
    largest = np.abs(vectors).max(axis=0, initial=0)
    errors = np.abs(entities) @ largest * (entities.shape[1] * np.finfo(np.float32).eps)  # bounds a product's rounding
    columns = {i: np.ascontiguousarray(vectors[i : i + width].T) for i in range(0, len(items), width)}
    for start in range(0, count, height):
        some = slice(start, start + height)
        for i, column in columns.items():
            rough = (entities[some] @ column, errors[some])
            _merge(
                *rough, entities[some], vectors[i:], items[i:], barred.starts[start:], shut, found[some], scores[some]
            )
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
def _merge(
    tile: Floats,
    errors: Floats,
    entities: Floats,
    vectors: Floats,
    items: Ints,
    starts: Ints,
    barred: Ints,
    found: Ints,
    scores: Floats,
) -> None:
    for i in range(len(found)):
        row, least = tile[i], scores[i, -1] - errors[i]
        for j in range(len(row)):
            if row[j] > least:
                place = first_after(barred, starts[i], starts[i + 1], items[j])
                if place > starts[i] and barred[place - 1] == items[j]:
                    continue
                score = 0.0
                for c in range(entities.shape[1]):
                    score += np.float64(entities[i, c]) * np.float64(vectors[j, c])
                if np.float32(score) > scores[i, -1]:
                    offer(items[j], np.float32(score), found[i], scores[i])
                    least = scores[i, -1] - errors[i]

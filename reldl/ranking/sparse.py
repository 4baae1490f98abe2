"""Compiled passes over sparse tables of scores, with a row for each entity or item. No row affects another."""

import numpy as np
from scipy.sparse import csr_array

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, kernel
from reldl.inputs.columns import Floats
from reldl.ranking.lists import ItemSets, Mask


def table(sets: ItemSets, scores: np.ndarray, width: int) -> csr_array:
    return csr_array((scores.astype(np.float32), sets.items, sets.starts), shape=(len(sets.starts) - 1, width))


def sets_of(scores: csr_array) -> ItemSets:
    return ItemSets(scores.indptr.astype(np.int64), scores.indices.astype(np.int64))


def packed(items: Rows, scores: np.ndarray, width: int) -> csr_array:
    """From lists that are padded with -1."""
    return table(ItemSets.of_sizes((items >= 0).sum(axis=1), items[items >= 0]), scores[items >= 0], width)


def largest(scores: csr_array, k: int, allowed: Mask | None = None, barred: ItemSets | None = None) -> csr_array:
    """The k largest entries of each row, among the allowed columns and those that are not barred for that row.

    Of equals the earlier column wins, since the order in which SciPy stores a row can depend on the other rows.
    """
    (count, width), sets = scores.shape, sets_of(scores)
    allowed = np.ones(width, dtype=bool) if allowed is None else allowed
    barred = barred or ItemSets(np.zeros(count + 1, dtype=np.int64), np.empty(0, dtype=np.int64))
    items, found = np.full((count, k), -1, dtype=np.int64), np.full((count, k), -np.inf, dtype=np.float32)
    _largest(sets.starts, sets.items, scores.data, allowed, barred.starts, barred.items, items, found)
    return packed(items, found, width)


def places(sets: ItemSets, asked: ItemSets, width: int) -> Rows:
    """Where each asked item stands in `sets.items`, among those of the same example, or -1."""
    return _places(sets.starts, sets.items, asked.starts, asked.items, width)


def entries(scores: csr_array, asked: ItemSets) -> Floats:
    return np.append(scores.data, np.float32(0))[places(sets_of(scores), asked, scores.shape[1])]


def union(parts: list[ItemSets], width: int) -> ItemSets:
    """Each example's items in all parts, once each, in the order of the parts."""
    shifts = np.cumsum([0, *(len(part.items) for part in parts)])
    starts = np.stack([part.starts + shift for part, shift in zip(parts, shifts, strict=False)])
    return ItemSets(*_union(starts, np.concatenate([part.items for part in parts]), width))


def first_unbarred(order: Rows, k: int, barred: ItemSets, width: int) -> ItemSets:
    """For each example, the first k of some items that are not barred for it."""
    return ItemSets(*_first_unbarred(order, k, barred.starts, barred.items, width))


@kernel
def _largest(
    starts: Ints, items: Ints, scores: Floats, allowed: Mask, bar_starts: Ints, barred: Ints, found: Ints, best: Floats
) -> None:
    shut = np.full(len(allowed), -1, np.int64)
    for i in range(len(found)):
        for p in range(bar_starts[i], bar_starts[i + 1]):
            shut[barred[p]] = i
        for p in range(starts[i], starts[i + 1]):
            if scores[p] < best[i, -1] or not allowed[items[p]] or shut[items[p]] == i:
                continue
            place = last = found.shape[1]
            while place and (best[i, place - 1], -found[i, place - 1]) < (scores[p], -items[p]):
                place -= 1
                if place + 1 < last:
                    found[i, place + 1], best[i, place + 1] = found[i, place], best[i, place]
            if place < last:
                found[i, place], best[i, place] = items[p], scores[p]


@kernel
def _places(starts: Ints, items: Ints, asked_starts: Ints, asked: Ints, width: int) -> Ints:
    latest, found = np.full(width, -1, np.int64), np.full(len(asked), -1, np.int64)
    for i in range(len(starts) - 1):
        for p in range(starts[i], starts[i + 1]):
            latest[items[p]] = p
        for q in range(asked_starts[i], asked_starts[i + 1]):
            if latest[asked[q]] >= starts[i]:
                found[q] = latest[asked[q]]
    return found


@kernel
def _union(starts: Ints, items: Ints, width: int) -> tuple[Ints, Ints]:
    owner, ends, found = np.full(width, -1, np.int64), np.zeros(starts.shape[1], np.int64), np.empty_like(items)
    count = 0
    for i in range(len(ends) - 1):
        for part in range(len(starts)):
            for p in range(starts[part, i], starts[part, i + 1]):
                if owner[items[p]] != i:
                    owner[items[p]], found[count] = i, items[p]
                    count += 1
        ends[i + 1] = count
    return ends, found[:count]


@kernel
def _first_unbarred(order: Ints, k: int, starts: Ints, barred: Ints, width: int) -> tuple[Ints, Ints]:
    shut, ends = np.full(width, -1, np.int64), np.zeros(len(starts), np.int64)
    found, count = np.empty((len(starts) - 1) * min(k, len(order)), np.int64), 0
    for i in range(len(starts) - 1):
        for p in range(starts[i], starts[i + 1]):
            shut[barred[p]] = i
        for item in order:
            if count - ends[i] == k:
                break
            if shut[item] != i:
                found[count] = item
                count += 1
        ends[i + 1] = count
    return ends, found[:count]

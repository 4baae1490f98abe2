"""Compiled loops over the graph's arrays. They release the GIL, so threads can run them side by side."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    return cast(F, numba.njit(nogil=True, cache=True)(function))


def group(parents: Ints, order: Ints, parent_count: int) -> tuple[Ints, Ints]:
    """The rows in `order`, by parent. Returns each parent's start, and the rows."""
    starts, rows = np.zeros(parent_count + 2, np.int64), np.empty(np.count_nonzero(parents >= 0), np.int64)
    arrange(parents, parents, order, starts, rows, np.empty_like(rows))
    return starts[:-1], rows


@kernel
def arrange(parents: Ints, times: Ints, order: Ints, starts: Ints, rows: Ints, ordered: Ints) -> None:
    """Counting sort by parent into given arrays, with each row's time. An empty `order` stands for the rows' own."""
    for parent in parents:
        if parent >= 0:
            starts[parent + 2] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    for i in range(len(parents)):
        row = order[i] if len(order) else i
        if parents[row] >= 0:
            place = starts[parents[row] + 1]
            rows[place], ordered[place], starts[parents[row] + 1] = row, times[row], place + 1


@kernel
def first_after(times: Ints, low: int, high: int, time: int) -> int:
    """The first position in [low, high) whose time is later than `time`, else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if times[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def mix(state: int, value: int) -> int:
    """A step of a 63-bit multiply-and-shift hash, used as the random number generator."""
    x = (np.uint64(state) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    x = (x ^ (x >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64((x ^ (x >> np.uint64(29))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def choose(count: int, k: int, state: int, out: Ints) -> None:
    """Write k distinct numbers below `count` to `out` in ascending order, every such set being as likely."""
    if count <= 16 * k:  # take each with probability wanted / left
        taken = 0
        for candidate in range(count):
            if mix(state, candidate) % (count - candidate) < k - taken:
                out[taken] = candidate
                taken += 1
                if taken == k:
                    return
    for taken in range(k):  # Floyd's method, whose cost does not grow with `count`
        top = count - k + taken
        pick = mix(state, top) % (top + 1)
        place = first_after(out, 0, taken, pick)
        if place and out[place - 1] == pick:
            pick, place = top, taken
        for i in range(taken, place, -1):
            out[i] = out[i - 1]
        out[place] = pick


@kernel
def pick_children(
    children: Ints, times: Ints, until: Ints, low: int, high: int, cutoff: int, k: int, seed: int, out: Ints
) -> tuple[int, int]:
    """Write the positions of up to k of the children in [low, high) to `out`, newest first.

    A negative `seed` takes the latest; any other draws uniformly. The draw is keyed by the history itself,
    never by row numbers, so that later rows and the rest of the batch cannot change it. Returns how many
    were written, and how many there were to choose from.
    """
    count = high - low
    if len(until):
        for position in range(low, high):
            count -= until[children[position]] <= cutoff
    taken = min(k, count)
    if seed >= 0 and 0 < taken < count:
        choose(count, taken, mix(mix(mix(mix(seed, cutoff), count), times[low]), times[high - 1]), out)
    else:
        for i in range(taken):
            out[i] = i
    if count == high - low:
        for i in range(taken):
            out[i] = high - 1 - out[i]
        return taken, count
    written, rank = 0, 0
    for position in range(high - 1, low - 1, -1):
        if written < taken and until[children[position]] > cutoff:
            if out[written] == rank:
                out[written] = position
                written += 1
            rank += 1
    return taken, count


@kernel
def sample_children(
    starts: Ints, children: Ints, times: Ints, until: Ints, rows: Ints, cutoffs: Ints, reach: int, k: int, seed: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """Up to k children of each row, dated in (cutoff - reach, cutoff], or any time up to it if `reach` < 0.

    Returns each child's row, the index of its parent in `rows` and its rank from the newest of the sample;
    then, for each of `rows`, how many children it had.
    """
    lows, highs = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    room = 0
    for i in range(len(rows)):
        lows[i] = starts[rows[i]]
        highs[i] = first_after(times, lows[i], starts[rows[i] + 1], cutoffs[i])
        if reach >= 0:
            lows[i] = first_after(times, lows[i], highs[i], cutoffs[i] - reach)
        room += min(k, highs[i] - lows[i])
    found, sources, ranks = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    totals = np.empty(len(rows), np.int64)
    used = 0
    for i in range(len(rows)):
        taken, totals[i] = pick_children(children, times, until, lows[i], highs[i], cutoffs[i], k, seed, found[used:])
        for rank in range(taken):
            found[used], sources[used], ranks[used] = children[found[used]], i, rank
            used += 1
    return found[:used], sources[:used], ranks[:used], totals

"""Compiled passes over histories. A parent's history is positions `starts[p]` to `starts[p + 1]`, oldest first.

Every total is accumulated from the start of its own parent's history, in that order. So neither later rows, nor
other parents, nor the rest of the batch can change a single bit of it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reldl.graph.kernels import Ints, first_after, kernel

Doubles = NDArray[np.float64]

MARK_EVERY = 512
"""Along a history of more than four times this many rows, the running totals are kept at this spacing."""


class Series(NamedTuple):
    """What is added up along histories. Its channels are: 1, each number, whether each is there, each flag."""

    starts: Ints
    times: Ints
    at: Ints
    """For each position, its row in `numbers` and `flags`, or -1 for all nulls. If empty, they go by position."""
    numbers: Doubles
    """[rows, numbers], with NaN for null."""
    flags: NDArray[np.uint64]
    """[rows], a bit for each flag."""
    flag_count: int
    half_lives: Doubles


@kernel
def positions(starts: Ints, times: Ints, parents: Ints, bounds: Ints, out: Ints) -> None:
    """For each example and each of its bounds [examples, bounds], the first position that is later."""
    for i in range(len(parents)):
        for j in range(bounds.shape[1]):
            out[i, j] = first_after(times, starts[parents[i]], starts[parents[i] + 1], bounds[i, j])


def mark(series: Series) -> tuple[Ints, Doubles]:
    """Running totals along long histories, so that a hub costs an example no more than any other row.

    A place is named by position + parent, which tells the end of one history from the start of the next.
    """
    sizes = np.diff(series.starts)
    counts = np.where(sizes > 4 * MARK_EVERY, sizes // MARK_EVERY, 0)
    parents = np.repeat(np.arange(len(sizes)), counts)
    ends = series.starts[parents] + MARK_EVERY * (np.arange(len(parents)) - np.searchsorted(parents, parents) + 1)
    return ends + parents, _sweep(series, ends[:0], _states(series, 0), parents, ends)


def totals(series: Series, places: Ints, states: Doubles, parents: Ints, edges: Ints, cutoffs: Ints) -> Doubles:
    """[examples, windows + half-lives, channels]: the totals over each window, then those decayed to the cutoff.

    `edges` is [examples, windows + 1]: each window's first position, then the end that they all share.
    """
    stops, first, stop_of = np.unique((edges + parents[:, None]).ravel(), return_index=True, return_inverse=True)
    owners = parents[first // edges.shape[1]]
    found = _sweep(series, places, states, owners, stops - owners)
    some = edges[:, -1] > series.starts[parents]
    ages = np.zeros(len(parents))
    ages[some] = cutoffs[some] - series.times[edges[some, -1] - 1]
    keep = np.exp2(-np.minimum(ages[:, None] / series.half_lives, 500))
    out = np.empty((len(parents), edges.shape[1] - 1 + keep.shape[1], found.shape[2]))
    _differences(found, stop_of.reshape(edges.shape), keep, out)
    return out


def _states(series: Series, count: int) -> Doubles:
    """A state's rows are the sums, their rounding errors, and the decayed sums for each half-life."""
    return np.zeros((count, 2 + len(series.half_lives), 1 + 2 * series.numbers.shape[1] + series.flag_count))


def _sweep(series: Series, places: Ints, states: Doubles, parents: Ints, ends: Ints) -> Doubles:
    """The state before each of some positions, which are in order."""
    out = _states(series, len(ends))
    _run(*series, places, states, parents, ends, np.ones(out.shape[2]), out)
    return out


@kernel
def _run(
    starts: Ints,
    times: Ints,
    at: Ints,
    numbers: Doubles,
    flags: NDArray[np.uint64],
    flag_count: int,
    half_lives: Doubles,
    places: Ints,
    states: Doubles,
    parents: Ints,
    ends: Ints,
    x: Doubles,
    out: Doubles,
) -> None:
    """Keeping each rounding error (Knuth's two-sum) lets a short window be taken exactly from the totals of a long
    history with far larger values in it."""
    count, width = numbers.shape[1], len(x)
    for i in range(len(ends)):
        parent, state = parents[i], out[i]
        begin, earlier = starts[parent], state
        if i and parents[i - 1] == parent:
            begin, earlier = ends[i - 1], out[i - 1]
        if ends[i] - begin >= MARK_EVERY:
            m = first_after(places, 0, len(places), ends[i] + parent) - 1
            if m >= 0 and places[m] > begin + parent:
                begin, earlier = places[m] - parent, states[m]
        for k in range(state.shape[0]):
            for c in range(width):
                state[k, c] = earlier[k, c]
        for position in range(begin, ends[i]):
            row = at[position] if len(at) else position
            for j in range(count):
                there = row >= 0 and not np.isnan(numbers[row, j])
                x[1 + j], x[1 + count + j] = numbers[row, j] if there else 0.0, 1.0 if there else 0.0
            bits = np.int64(flags[row]) if row >= 0 and flag_count else 0
            for j in range(flag_count):
                x[1 + 2 * count + j] = (bits >> j) & 1
            for c in range(width):
                total = state[0, c] + x[c]
                part = total - state[0, c]
                state[1, c] += (state[0, c] - (total - part)) + (x[c] - part)
                state[0, c] = total
            elapsed = times[position] - times[position - 1] if position > starts[parent] else 0
            for d in range(len(half_lives)):
                keep = np.exp2(-elapsed / half_lives[d]) if elapsed else 1.0
                for c in range(width):
                    state[2 + d, c] = state[2 + d, c] * keep + x[c]


@kernel
def _differences(states: Doubles, stops: Ints, keep: Doubles, out: Doubles) -> None:
    windows = stops.shape[1] - 1
    for i in range(len(stops)):
        end = stops[i, windows]
        for w in range(windows):
            low = stops[i, w]
            for c in range(out.shape[2]):
                out[i, w, c] = (states[end, 0, c] - states[low, 0, c]) + (states[end, 1, c] - states[low, 1, c])
        for d in range(keep.shape[1]):
            for c in range(out.shape[2]):
                out[i, windows + d, c] = states[end, 2 + d, c] * keep[i, d]


@kernel
def spread(at: Ints, numbers: Doubles, lows: Ints, highs: Ints, out: Doubles) -> None:
    """[examples, 3, numbers]: the least, the greatest and the standard deviation over a few positions, if any."""
    for i in range(len(lows)):
        for j in range(numbers.shape[1]):
            count, mean, squares, least, greatest = 0, 0.0, 0.0, np.inf, -np.inf
            for position in range(lows[i], highs[i]):
                value = numbers[at[position], j] if at[position] >= 0 else np.nan
                if not np.isnan(value):
                    count += 1
                    step = value - mean
                    mean += step / count
                    squares += step * (value - mean)
                    least, greatest = min(least, value), max(greatest, value)
            if count:
                out[i, 0, j], out[i, 1, j], out[i, 2, j] = least, greatest, np.sqrt(squares / count)


@kernel
def latest_periods(times: Ints, lows: Ints, highs: Ints, period: int, offset: int, out: Doubles) -> None:
    """[examples, periods]: the time of the last row in each of the latest periods that have any."""
    for i in range(len(lows)):
        high = highs[i]
        for k in range(out.shape[1]):
            if high == lows[i]:
                break
            out[i, k] = times[high - 1]
            high = first_after(times, lows[i], high, (times[high - 1] + offset - 1) // period * period - offset)


@kernel
def flag_periods(starts: Ints, times: Ints, period: int, offset: int, flags: NDArray[np.uint64]) -> None:
    """Set the first bit at each position that is the first of its period in its history."""
    for parent in range(len(starts) - 1):
        for i in range(starts[parent], starts[parent + 1]):
            flags[i] = i == starts[parent] or (times[i] + offset - 1) // period != (times[i - 1] + offset - 1) // period


@kernel
def flag_firsts(starts: Ints, keys: Ints, seen_in: Ints, bit: int, flags: NDArray[np.uint64]) -> None:
    """Set a bit at each position whose key, if it has one, is new to its history. `seen_in` starts as -1 a key."""
    for parent in range(len(starts) - 1):
        for position in range(starts[parent], starts[parent + 1]):
            if keys[position] >= 0 and seen_in[keys[position]] != parent:
                seen_in[keys[position]] = parent
                flags[position] |= np.uint64(1) << np.uint64(bit)

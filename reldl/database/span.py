"""Where a table's events begin and end, without its stray dates."""

from dataclasses import dataclass

import numpy as np

from reldl.database import clock
from reldl.database.clock import DAY, Times


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    strays: int = 0
    """Rows dated far off from the rest."""
    upcoming: int = 0
    """Rows dated after now."""


def span_of(times: Times) -> Span | None:
    """The span of sorted times, or None if none has come yet.

    Strays are a few rows at either end (half a percent, or three) beyond a gap that is four times any
    inside the rest, and longer than 30 days or than the rest altogether.
    """
    past = times[: np.searchsorted(times, clock.now(), side="right")]
    if not len(past):
        return None
    few = max(len(past) // 200, min(3, len(past) // 10))
    gaps = np.diff(past)
    first, last = 0, len(past) - 1
    if few and (length := past[last - few] - past[few]):
        far = max(4 * gaps[few : last - few].max(), min(30 * DAY, length))
        if len(before := np.flatnonzero(gaps[:few] > far)):
            first = int(before[-1]) + 1
        if len(after := np.flatnonzero(gaps[last - few :] > far)):
            last += int(after[0]) - few
    return Span(int(past[first]), int(past[last]), len(past) - (last - first + 1), len(times) - len(past))

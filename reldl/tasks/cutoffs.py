"""Where cutoffs fall, and which of them have a whole label window inside the data."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reldl.database import clock
from reldl.database.clock import DAY, Duration, TimeLike, Times
from reldl.database.span import Span
from reldl.errors import TaskError
from reldl.notes import note
from reldl.tasks.task import Task

MAX_CUTOFFS = 50_000
"""The most cutoffs that reldl lays out."""


def data_span(task: Task, data_end: TimeLike | None = None) -> Span:
    """The task's span, with the user's own end if there is one."""
    span = task.span()
    if data_end is None:
        return span
    end = clock.parse_time(data_end, task.db.schema.timezone)
    if end > clock.now():
        raise TaskError(f"--data-end {show(task, end)} is in the future, and data cannot be complete up to then.")
    if task.horizon and end - span.end > max(task.horizon.micros, DAY):
        note(f"The rows end at {show(task, span.end)}. Up to --data-end, labels take it that nothing more happened.")
    return Span(span.start, end)


def show(task: Task, instant: int) -> str:
    return clock.show(instant, task.db.schema.timezone)


def parse_times(task: Task, given: TimeLike | Iterable[TimeLike]) -> Times:
    """One time or several, ascending and without repeats."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return np.unique(np.array([clock.parse_time(time, task.db.schema.timezone) for time in several], dtype=np.int64))


def window_ends(task: Task, cutoffs: ArrayLike) -> Times:
    return clock.shift(cutoffs, task.horizon or Duration(0), task.db.schema.timezone)


def complete_cutoffs(task: Task, span: Span, every: str | int | None, anchor: int | None = None) -> Times:
    """Every cutoff whose window ends inside the data: the task's own, or else a grid through `anchor`.

    Without an anchor, the grid goes through the last midnight that has a whole window after it.
    """
    assert task.horizon
    zone = task.db.schema.timezone
    if (own := task.own_cutoffs()) is not None:
        if every is not None:
            raise TaskError("This task's labels come with their own cutoffs. Leave out --every.")
        complete = window_ends(task, own) <= span.end
        if not complete.all():
            note(
                f"Left out {(~complete).sum():,} cutoff(s) from {show(task, own[~complete][0])} on: their windows run "
                f"past the end of the data, {show(task, span.end)}. --data-end sets another end."
            )
        return own[complete]
    if anchor is None:
        anchor = int(clock.midnight(clock.shift(span.end, task.horizon * -1, zone), zone)[0])
    grid = _grid(anchor, task.horizon if every is None else Duration.parse(every), span, zone)
    return grid[(grid >= span.start) & (window_ends(task, grid) <= span.end)]


def _grid(anchor: int, step: Duration, span: Span, zone: str) -> Times:
    """Whole steps from the anchor on the wall clock, so that neither short months nor summer time make it drift."""
    steps = range((span.start - anchor) // step.micros - 1, (span.end - anchor) // step.micros + 3)
    if len(steps) > MAX_CUTOFFS:
        raise TaskError(
            f"A cutoff every {step} makes about {len(steps):,} cutoffs, and the limit is {MAX_CUTOFFS:,}. "
            "Space them out with --every."
        )
    start = clock.wall_clock(anchor, zone)[0]
    if step.unit == "months":
        local = pd.DatetimeIndex([start + pd.DateOffset(months=step.count * k) for k in steps])
    else:
        local = start + pd.to_timedelta(np.array(steps, dtype=np.int64) * step.micros, unit="us")
    return np.unique(clock.from_wall_clock(local, zone))


def note_gaps(task: Task, span: Span) -> None:
    """Report stretches without rows. A label there says that nothing happened, when perhaps nothing was recorded."""
    assert task.horizon
    for name in task.label_tables():
        times = task.db.times(name)
        times = times[np.searchsorted(times, span.start) : np.searchsorted(times, span.end, side="right")]
        steps = np.diff(times)
        if not steps.any():
            continue
        usual = np.quantile(steps[steps > 0], 0.9, method="lower")
        gaps = np.flatnonzero(steps > max(4 * usual, np.clip(task.horizon.micros, 2 * DAY, 7 * DAY)))
        if not len(gaps):
            continue
        longest = gaps[np.argmax(steps[gaps])]
        first, last = (show(task, time) for time in times[longest : longest + 2])
        stretch = f"from {first} to {last} ({steps[longest] // DAY:,} days)"
        if len(gaps) == 1:
            note(f"{name} has a gap, with no rows {stretch}. If rows are missing, labels in that period are wrong.")
        else:
            note(f"{name} has {len(gaps):,} gaps with no rows, the longest {stretch}.")

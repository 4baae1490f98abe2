"""Features of a history's columns: sums, means and shares over windows, and how they are changing."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from reldl.aggregates import kernels
from reldl.aggregates.kernels import Doubles, Series
from reldl.aggregates.measures import Measure
from reldl.aggregates.parts import Feature, Output, Part, Request, ratio
from reldl.aggregates.streams import PIECE, Stream, derived, is_dated
from reldl.database.clock import DAY
from reldl.database.mapped import narrowed
from reldl.graph.plan import Path

Window = tuple[Literal["time", "rows", "all", "decay"], float]
"""So many horizons; so many latest rows; the whole history; or all of it, with a half-life of so many horizons."""
ALL: Window = ("all", 0)
Marks = Callable[[Series], list[Any]]


class Totals:
    """One series' totals over some windows, for the examples that reach a row. Others get NaN."""

    def __init__(
        self, request: Request, anchor: Path, stream: Stream, windows: Sequence[Window], series: Series, marks: Marks
    ) -> None:
        self._request, reached = request, request.follow(anchor)
        self.there = np.flatnonzero(reached >= 0)
        parents, self.cutoffs = reached[self.there], request.cutoffs[self.there]
        self.windows = sorted(set(windows), key=lambda window: (window[0] == "decay", window))
        spans = [window for window in self.windows if window[0] != "decay"]
        lengths = np.array([request.length(size) if kind == "time" else 0 for kind, size in spans] + [0])
        self.edges = stream.after(parents, self.cutoffs[:, None] - lengths)
        self.starts, self.ends = stream.starts[parents], self.edges[:, -1].copy()
        for w, (kind, size) in enumerate(spans):
            if kind != "time":
                self.edges[:, w] = self.starts if kind == "all" else np.maximum(self.ends - int(size), self.starts)
        half_lives = tuple(float(request.length(size)) for kind, size in self.windows if kind == "decay")
        series = series._replace(half_lives=np.array(half_lives, dtype=np.float64))
        places, states = marks(series)
        self.values = kernels.totals(series, places, states, parents, self.edges, self.cutoffs)

    def __getitem__(self, window: Window) -> Doubles:
        """[examples, channels]"""
        return self.values[:, self.windows.index(window)]

    def elapsed(self, stream: Stream, positions: np.ndarray) -> Doubles:
        """Days from a position of each history to the cutoff, or NaN where the history is empty."""
        days, some = np.full(len(positions), np.nan), self.ends > self.starts
        days[some] = (self.cutoffs[some] - stream.times[positions[some]]) / DAY
        return days

    def spread_out(self, values: Doubles) -> Doubles:
        if len(self.there) == len(self._request.rows):
            return values
        full = np.full((len(self._request.rows), *values.shape[1:]), np.nan)
        full[self.there] = values
        return full

    def name(self, window: Window) -> str:
        kind, size = window
        if kind == "rows":
            return f"last {int(size)} rows"
        if kind == "all":
            return "all time"
        return f"{'last' if kind == 'time' else 'half-life'} {self._request.named(size)}"


class HistoryPart(Part):
    anchor: Path
    """From the entity to the one row whose history this is."""
    path: Path
    """From there, down to the history, and perhaps up to its rows' parents."""
    gate: str | None = None
    """For columns that are filled in later: one of them. Windows then go by when they were."""

    def totals(self, request: Request, windows: Sequence[Window], make: Callable[[Stream], Series]) -> Totals:
        """Where rows expire, there is one window: the rows that are valid at the cutoff."""
        index, stream = request.index, request.index.stream(self.path, self.gate)

        def of(stream: Stream, windows: Sequence[Window], role: str) -> Totals:
            key = (self.key(request), role)

            def marks(series: Series) -> list[Any]:
                what = ("running totals", key, tuple(series.half_lives.tolist()))
                return index.keep(what, lambda: derived(index.graph, self.path, what, lambda: [*kernels.mark(series)]))

            return Totals(request, self.anchor, stream, windows, index.keep(key, lambda: make(stream)), marks)

        if stream.ended is None:
            return of(stream, windows, "begun")
        totals = of(stream, [ALL], "begun")
        totals.values -= of(stream.ended, [ALL], "ended").values
        return totals

    def key(self, request: Request) -> tuple[object, ...]:
        """All that decides the part's series."""
        return (type(self).__name__, self.path, self.gate)

    def has_windows(self, request: Request) -> bool:
        return is_dated(request.index.graph, self.path) and request.index.stream(self.path, self.gate).ended is None

    def whole(self, request: Request) -> str:
        return "all rows" if request.index.stream(self.path, self.gate).ended is None else "valid rows"


class History(HistoryPart):
    kind: Literal["history"] = "history"
    numbers: list[Measure]
    flags: list[Measure]
    sums: list[Window]
    means: list[Window]
    shares: list[Window]
    spread_rows: int = 0
    """The least, greatest and standard deviation are taken over this many latest rows."""

    def key(self, request: Request) -> tuple[object, ...]:
        return (*super().key(request), *self.numbers, *self.flags)

    def compute(self, request: Request) -> Output:
        table, count, timed = self.path[-1].end, len(self.numbers), self.has_windows(request)
        sums, means, shares = (w if timed or not w else [ALL] for w in (self.sums, self.means, self.shares))
        totals = self.totals(request, [*sums, *means, *shares], lambda stream: self._series(request, stream))
        values, present, flagged = slice(1, 1 + count), slice(1 + count, 1 + 2 * count), slice(1 + 2 * count, None)

        def output(measures: list[Measure], statistic: str, window: Window | str, matrix: Doubles) -> Output:
            when = window if isinstance(window, str) else totals.name(window) if timed else self.whole(request)
            for measure, column in zip(measures, totals.spread_out(matrix).T, strict=True):
                name = f"{measure.label(table)} {statistic}, {when}{self.suffix}"
                yield Feature(name, table, measure.column, self.anchor + self.path), column

        def mean(window: Window) -> Doubles:
            return ratio(totals[window][:, values], totals[window][:, present])

        stream = request.index.stream(self.path, self.gate)
        for window in sums:
            total = np.where(totals[window][:, present] > 0, totals[window][:, values], 0)
            if window != ALL or not timed:
                yield from output(self.numbers, "sum", window, total)
            else:  # a lifetime's sum only grows, so that later cutoffs would look like none in training
                horizons = np.maximum(totals.elapsed(stream, totals.starts) * DAY / request.unit, 1)
                yield from output(self.numbers, f"sum per {request.named(1)}", ALL, total / horizons[:, None])
        for window in means:
            yield from output(self.numbers, "mean", window, mean(window))
        for window in shares:
            yield from output(self.flags, "share", window, ratio(totals[window][:, flagged], totals[window][:, :1]))
        if len(by_rows := [window for window in means if window[0] == "rows"]) > 1:
            change = f"{totals.name(by_rows[0])} against {totals.name(by_rows[-1])}"
            yield from output(self.numbers, "trend", change, mean(by_rows[0]) - mean(by_rows[-1]))
        if self.spread_rows and count and stream.ended is None:
            series = request.index.keep((self.key(request), "begun"), lambda: self._series(request, stream))
            # An undated history has no latest rows, so it is read further, though not without bound.
            lows = np.maximum(totals.starts, totals.ends - (self.spread_rows if timed else kernels.MARK_EVERY))
            found = np.full((len(lows), 3, count), np.nan)
            kernels.spread(series.at, series.numbers, lows, totals.ends, found)
            for i, statistic in enumerate(("min", "max", "deviation")):
                yield from output(self.numbers, statistic, ("rows", self.spread_rows), found[:, i])

    def _series(self, request: Request, stream: Stream) -> Series:
        table, columns, db = self.path[-1].end, request.index.columns, request.index.graph.db

        def measure_all() -> list[Any]:
            size = db.size(table)
            numbers, flags = np.empty((size, len(self.numbers))), np.zeros(size if self.flags else 0, dtype=np.uint64)
            for part in (slice(start, start + PIECE) for start in range(0, size, PIECE)):
                for j, measure in enumerate(self.numbers):
                    numbers[part, j] = columns.reader(table, measure)(part)
                for j, measure in enumerate(self.flags):
                    flags[part] |= (columns.reader(table, measure)(part) > 0).astype(np.uint64) << np.uint64(j)
            return [numbers, narrowed(flags) if db.is_large(table) else flags]

        numbers, flags = db.arrays([table], ("measures", self.numbers, self.flags), measure_all)
        return Series(stream.starts, stream.times, stream.rows, numbers, flags, len(self.flags), np.empty(0))

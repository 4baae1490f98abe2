"""Features of when a history's rows came, whatever they hold: how many, how lately, how regularly."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from reldl.aggregates import kernels
from reldl.aggregates.histories import ALL, HistoryPart, Totals, Window
from reldl.aggregates.kernels import Doubles, Series
from reldl.aggregates.parts import Feature, Output, Request, ratio
from reldl.aggregates.streams import Stream, derived
from reldl.database import clock
from reldl.database.clock import DAY, UNITS
from reldl.graph.graph import Step


class Activity(HistoryPart):
    kind: Literal["activity"] = "activity"
    windows: list[Window]
    gaps: int = 0
    """How many of the latest gaps between active days to describe."""
    others: tuple[Step, ...] = ()
    """Steps up to undated parents whose different rows are counted, such as the products that a customer has tried."""

    def key(self, request: Request) -> tuple[object, ...]:
        parents = [request.index.graph.db.digest(step.end) for step in self.others]
        return (*super().key(request), *self.others, *parents, _period(request))

    def compute(self, request: Request) -> Output:
        table = self.path[-1].end
        subject = f"{table} with {self.gate} known" if self.gate else table
        totals = self.totals(request, [*self.windows, ALL], lambda stream: self._series(request, stream))

        def output(name: str, values: Doubles) -> tuple[Feature, Doubles]:
            feature = Feature(f"{subject} {name}{self.suffix}", table, self.gate, self.anchor + self.path)
            return feature, totals.spread_out(values)

        if not self.has_windows(request):
            yield output(f"count, {self.whole(request)}", totals[ALL][:, 0])
        elif self.gate:
            base = request.index.stream(self.path)
            parents = request.follow(self.anchor)[totals.there]
            begun = base.after(parents, totals.cutoffs[:, None])[:, 0] - base.starts[parents]
            yield output("still awaited", begun - totals[ALL][:, 0])
            yield from (output(f"count, {totals.name(window)}", totals[window][:, 0]) for window in self.windows)
        else:
            yield from (output(*found) for found in self._timed(request, totals).items())

    def _timed(self, request: Request, totals: Totals) -> dict[str, Doubles]:
        stream, (period, offset) = request.index.stream(self.path), _period(request)
        days = "active days" if period == DAY else "active hours"
        first, last = totals.elapsed(stream, totals.starts), totals.elapsed(stream, totals.ends - 1)
        found = {"days since the last": last, "days since the first": first, "count, all time": totals[ALL][:, 0]}
        lifetime = np.maximum(first * DAY / request.unit, 1)
        found[f"{days} per {request.named(1)}, all time"] = totals[ALL][:, 1] / lifetime
        for window in self.windows:
            active = totals[window][:, 1].copy()
            if window[0] == "time":  # a window that opens in the middle of a day has that day too
                edge = totals.edges[:, totals.windows.index(window)]
                inside = np.flatnonzero((edge < totals.ends) & (edge > totals.starts))
                before, after = ((stream.times[edge[inside] - back] + offset - 1) // period for back in (1, 0))
                active[inside] += before == after
            found[f"count, {totals.name(window)}"] = totals[window][:, 0]
            found[f"{days}, {totals.name(window)}"] = active
        spans = [window for window in self.windows if window[0] == "time" and window[1] >= 1]
        for short, long in zip(spans, spans[2:], strict=False):
            expected = totals[long][:, 0] * short[1] / np.minimum(long[1], np.maximum(lifetime, short[1]))
            change = f"{totals.name(short)} against {totals.name(long)}"
            found[f"count trend, {change}"] = (totals[short][:, 0] + 1) / (expected + 1)
        for j, step in enumerate(self.others):
            new = f"new {'+'.join(step.columns)}"
            found[f"distinct {'+'.join(step.columns)}, all time"] = totals[ALL][:, 2 + j]
            for window in spans[::2]:
                found[f"share with a {new}, {totals.name(window)}"] = ratio(*totals[window][:, [2 + j, 0]].T)
        if self.gaps:
            times = np.full((len(last), self.gaps + 1), np.nan)
            kernels.latest_periods(stream.times, totals.starts, totals.ends, period, offset, times)
            found |= _gaps((times[:, :-1] - times[:, 1:]) / DAY, last, days)
        return found

    def _series(self, request: Request, stream: Stream) -> Series:
        graph, (period, offset) = request.index.graph, _period(request)

        def flag_all() -> list[Any]:
            """The first bit marks the first row of a day, and each further one the first with some parent."""
            flags: Any = np.zeros(
                len(stream.rows), dtype=np.uint32 if graph.db.is_large(self.path[-1].end) else np.uint64
            )
            kernels.flag_periods(stream.starts, stream.times, period, offset, flags)
            for j, step in enumerate(self.others):
                keys, seen_in = graph.link(step).parents[stream.rows], np.full(graph.db.size(step.end), -1)
                kernels.flag_firsts(stream.starts, keys, seen_in, 1 + j, flags)
            return [flags]

        # Where rows expire, only their count is used, which no flag changes.
        (flags,) = derived(graph, self.path, ("firsts", self.key(request)), flag_all)
        return Series(
            stream.starts, stream.times, stream.rows[:0], np.empty((0, 0)), flags, 1 + len(self.others), np.empty(0)
        )


def _period(request: Request) -> tuple[int, int]:
    """A day (an hour, for short horizons), and its offset from UTC. That is fixed: clock changes are passed over."""
    zone, winter = request.index.graph.db.schema.timezone, pd.Timestamp("2020-01-15").as_unit("us").asm8.view("int64")
    offset = request.index.keep("offset", lambda: int(clock.wall_clock(winter, zone).asi8[0] - winter))
    return DAY if request.unit >= DAY else UNITS["hours"], offset


def _gaps(gaps: Doubles, since_last: Doubles, between: str) -> dict[str, Doubles]:
    known, latest = ~np.isnan(gaps), f"last {gaps.shape[1]} gaps between {between}"
    count = known.sum(axis=1).astype(np.float64)
    mean = ratio(np.nansum(gaps, axis=1), count)
    return {
        f"last gap between {between}": gaps[:, 0],
        f"mean, {latest}": mean,
        f"max, {latest}": np.fmax.reduce(gaps, axis=1),
        f"deviation, {latest}": np.sqrt(ratio(np.nansum((gaps - mean[:, None]) ** 2, axis=1), count)),
        "days since the last, over the mean gap": ratio(since_last, mean),
    }

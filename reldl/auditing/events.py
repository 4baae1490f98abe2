"""Checks of dated tables: values that have not settled, children before their parents, and a thin last period."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr, pdtr

from reldl.auditing.finding import Finding, Severity, overwritten_fix, table_fix
from reldl.auditing.scope import Scope, Values, spread
from reldl.database import clock
from reldl.database.clock import DAY, Times
from reldl.database.implied import origins
from reldl.database.span import span_of
from reldl.graph.graph import Step

MAX_ROWS = 30_000
MAX_CELLS = 600_000
NEWEST_SHARES = (0.1, 0.05, 0.025, 0.012, 0.006, 0.003)
BY_CHANCE = 1e-6


def unsettled_columns(scope: Scope, table: str) -> Iterator[Finding]:
    """Columns whose newest rows differ from every earlier stretch, as a status does that is still to change."""
    times, columns = scope.db.times(table), scope.suspects(table)
    if not scope.schema.tables[table].dated or not columns or (span := span_of(times)) is None:
        return
    rows = spread(scope.count_until(table, span.end), min(MAX_ROWS, MAX_CELLS // len(columns)))
    if len(np.unique(times[rows])) < 30:  # then the newest rows are one batch, and batches differ
        return
    for values in scope.read(table, columns, rows):
        if evidence := _unsettled(values):
            reason = (
                f"It seems to change after its row is written: {evidence}. If a date column says when it is final, "
                "`known_at` with that column keeps it as an input."
            )
            yield Finding(table, values.column, Severity.WARNING, reason, overwritten_fix(table, str(values.column)))


def _drifts(values: Values) -> bool:
    """Whether values come and go, as week numbers and campaigns do. Then new ones in the newest rows mean nothing."""
    filled = np.nan_to_num(values.numbers, nan=np.inf)
    parts = np.array_split(filled[: len(filled) * 4 // 5], 2)
    return any(np.mean(~np.isin(one, other)) > 0.2 for one, other in (parts, parts[::-1]))


def _unsettled(values: Values) -> str | None:
    """Rows that are still to change pile up on one value, such as "pending", null or 0."""
    count = len(values.numbers)
    sizes = [size for share in NEWEST_SHARES if (size := int(share * count)) >= 12]
    if not sizes:
        return None
    for name, rows in values.frequent(slice(-sizes[-1], None), most=3):
        if name not in ("null", "0") and _drifts(values):
            continue
        for size in sizes:
            shares = rows[count % size :].reshape(-1, size).mean(axis=1)
            earlier = shares[:-2]  # the stretch before the newest may be half settled
            new, old = shares[-1], earlier.mean()
            stark = 1 - new <= 0.4 * (1 - old) or new >= max(0.3, 6 * old)
            unheard_of = new - old > 1.3 * (earlier.max() - old)
            if stark and unheard_of and bdtr(round((1 - new) * size), size, 1 - old) < BY_CHANCE:
                return f"it is {name} in {new:.0%} of the newest {size / count:.1%} of rows, and in {old:.0%} before"
    return None


def early_children(scope: Scope, table: str) -> Iterator[Finding]:
    """Rows dated more than a day before the parent that they point at."""
    if table in origins(scope.db):  # it is dated by its first row in one table, and others may well know it earlier
        return
    for step in scope.downs(table):
        if not (scope.schema.tables[table].dated and scope.schema.tables[step.child].dated):
            continue
        link = scope.graph.link(step)
        linked = link.parents >= 0
        early = link.since[linked] < scope.db.times(table)[link.parents[linked]] - DAY
        if early.sum() >= max(10, 0.01 * len(early)):
            found = f"{early.sum():,} rows of {step.child} ({early.mean():.0%}) are older than their row of {table}"
            yield _early_finding(scope, step, found, single=np.diff(link.starts).max() <= 1)


def _early_finding(scope: Scope, step: Step, found: str, single: bool) -> Finding:
    """Either the parent's time is wrong, or the key was filled in later, as a `last_order_id` is."""
    parent = scope.schema.tables[step.parent]
    lends_time = any(
        scope.schema.tables[name].time_from == key.columns for name, key in scope.schema.children(step.parent)
    )
    if single or lends_time or step.child == step.parent or not parent.time_column or parent.valid_to:
        reason = f"{found}, so the key was filled in later or one of the two times is wrong."
        return Finding(
            step.child, step.columns[0], Severity.WARNING, reason, overwritten_fix(step.child, *step.columns)
        )
    reason = f"{found}, so this is not when its rows began: perhaps it is when they were imported or last changed."
    fix = table_fix(step.parent, time_column=None, static=True, columns={parent.time_column: {"known": "overwritten"}})
    return Finding(step.parent, parent.time_column, Severity.WARNING, reason, fix)


def partial_period(scope: Scope, table: str, end: int) -> Iterator[Finding]:
    """Last days or weeks that have far fewer rows than any such stretch before them. Labels there are too low."""
    times, zone = scope.db.times(table), scope.schema.timezone
    end = int(clock.midnight(end, zone)[0])
    for unit, longest, reference in ((DAY, 60, 56), (7 * DAY, 16, 12)):

        def counts(until: int, unit: int = unit, buckets: int = longest + reference) -> Times:
            edges = until - unit * np.arange(buckets + 1)
            return -np.diff(np.searchsorted(times, edges[edges >= times[0]], side="right"))

        if not len(times) or not (thin := _thin_tail(counts(end), longest, reference)):
            continue
        length, share = thin
        last_year = _thin_tail(counts(end - 364 * DAY), longest, reference)
        if last_year and last_year[1] <= 2 * share:
            return
        start = clock.show(clock.midnight(end - length * unit + DAY // 2, zone)[0], zone)
        reason = (
            f"Since {start} it has {share:.0%} of its usual number of rows. If that period is only partly loaded, "
            "the labels in it are wrong."
        )
        fix = f"# Load the rest, or end the data earlier: --data-end {start}"
        yield Finding(table, scope.schema.tables[table].own_time, Severity.WARNING, reason, fix)
        return


def _thin_tail(counts: Times, longest: int, reference: int) -> tuple[int, float] | None:
    """Of counts from newest to oldest, the most surprising thin start: its length, and its share of the usual."""
    best, found = 0.0, None
    for length in range(1, min(longest, len(counts) // 3) + 1):
        before = counts[length : length + reference]
        if len(before) < max(8, length):
            break
        rows, usual = counts[:length].sum(), float(np.median(before)) * length
        lowest = np.convolve(before, np.ones(length), mode="valid").min()
        if rows < 0.6 * usual and rows < 0.75 * lowest and pdtr(rows, usual) < BY_CHANCE:
            surprise = usual - rows + rows * np.log(max(rows, 1) / usual)  # Poisson's log-likelihood ratio
            if surprise > best:
                best, found = surprise, (length, rows / usual)
    return found

"""Checks that read the labels: columns that predict them too well, and entities that are listed too early."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from reldl.auditing import names
from reldl.auditing.finding import Finding, Severity, overwritten_fix, table_fix
from reldl.auditing.history import event_paths, owners_of
from reldl.auditing.overwritten import from_the_future
from reldl.auditing.scope import Floats, Scope, Values, spread
from reldl.database import clock
from reldl.database.clock import DAY, NEVER
from reldl.database.database import Rows
from reldl.database.implied import origins
from reldl.schemas.schema import ColumnType
from reldl.tasks.query.names import spell
from reldl.tasks.splits import is_random
from reldl.tasks.task import Examples, Kind

MAX_EXAMPLES = 4000
LAST_CUTOFFS = 2
BINS = 24


def telltale_columns(scope: Scope, examples: Examples, severity: Severity) -> Iterator[Finding]:
    """Columns that all but give the label, over all cutoffs or at one of the last.

    A fixed trait that explains a share r of each label makes an entity's last label explain r² of its next. A column
    is suspect only where the last label falls well short of that.
    """
    task = scope.task
    if task.kind is Kind.RANKING or not len(examples.labels):
        return
    groups = [np.arange(len(examples))]
    if task.horizon:
        groups += [np.flatnonzero(examples.cutoffs == at) for at in np.unique(examples.cutoffs)[-LAST_CUTOFFS:]]
    previous = pd.Series(np.arange(len(examples))).groupby(examples.rows).shift(fill_value=-1).to_numpy()
    for group in groups:
        chosen = group[spread(len(group), MAX_EXAMPLES)]
        labels, rows = _as_numbers(task.kind, examples.labels[chosen]), examples.rows[chosen]
        if len(chosen) < 60 or (labels != labels[0]).any(axis=1).sum() < 10 or labels.var(axis=0).sum() * len(rows) < 5:
            continue
        folds = np.unique(rows, return_inverse=True)[1] % 2
        least, repeated = 0.9, previous[chosen] >= 0
        if repeated.sum() >= 50:
            before = examples.labels[previous[chosen][repeated]]
            codes = _bins(before) if task.kind is Kind.REGRESSION else pd.factorize(before)[0]
            least = max(0.7, np.sqrt(max(_explained(codes, labels[repeated], folds[repeated]), 0) + 0.25))
        for values in scope.attributes(task.entity, rows):
            if (share := _explained(_codes(values), labels, folds)) >= least:
                evidence = f"alone it explains {share:.0%} of the label's variance, which is implausibly much"
                proven = not is_random(task) and names.is_state(values.column or "")
                yield from_the_future(values, task.entity, evidence, severity if proven else Severity.WARNING)


def filled_with_the_label(scope: Scope, examples: Examples) -> Iterator[Finding]:
    """Columns that tell much of a bare column, and are still blank in the rows that lack it.

    An appointment's fee is one. The scores then look good, and every real prediction takes the blank for an answer.
    """
    task = scope.task
    if task.horizon or len(examples) < 60 or len(waiting := task.to_predict(clock.now()).rows) < 15:
        return
    chosen, waiting = spread(len(examples), MAX_EXAMPLES), waiting[spread(len(waiting), MAX_EXAMPLES)]
    labels, folds, count = _as_numbers(task.kind, examples.labels[chosen]), np.arange(len(chosen)) % 2, len(chosen)
    rows = np.concatenate([examples.rows[chosen], waiting])
    for values in scope.read(task.entity, scope.suspects(task.entity), rows):
        for name, marked in values.frequent(slice(count, None), most=1):
            before, now = marked[:count].mean(), marked[count:].mean()
            if now >= 0.95 and before <= 0.7 and _explained(_codes(values)[:count], labels, folds) >= 0.25:
                reason = (
                    f"It seems to be filled in with the label: it is {name} in {now:.0%} of the rows to predict, and "
                    f"in {before:.0%} of those with a label. Unless it is left out, good scores hide wrong predictions."
                )
                fix = overwritten_fix(task.entity, str(values.column))
                yield Finding(task.entity, values.column, Severity.WARNING, reason, fix)


def unseen_entities(scope: Scope, examples: Examples) -> Iterator[Finding]:
    """An entity table without time lists, at each cutoff, those who will only turn up later."""
    entity, db = scope.task.entity, scope.db
    paths = event_paths(scope, entity)
    if scope.schema.tables[entity].dated or not scope.task.horizon or not paths:
        return
    first = np.full(db.size(entity) + 1, NEVER)  # the extra place is for the owner -1
    for path in paths:
        np.minimum.at(first, owners_of(scope, path, NEVER - 1), db.times(path[-1].child))
    arrival = first[examples.rows]
    unseen = arrival > examples.cutoffs
    if unseen.sum() < 30 or unseen.mean() < 0.1 or (certain := np.mean(arrival[unseen] < NEVER)) < 0.75:
        return
    events = max((path[-1].child for path in paths), key=lambda name: name in scope.task.label_tables())
    reason = (
        f"It has no time, so {unseen.mean():.0%} of the examples are of rows with no event yet. {certain:.0%} of those "
        "have one later, so being listed gives away that they will, and real newcomers will not be listed."
    )
    listing = origin.table if (origin := origins(db).get(entity)) else entity
    if not origin and (start := _start_date(scope, first[:-1])):
        yield Finding(entity, None, Severity.WARNING, reason, table_fix(entity, time_column=start))
    else:
        fix = f"# Give {listing} a time_column, or keep the examples WHERE COUNT({spell(events)}.*, -INF, 0, days) > 0"
        yield Finding(listing, None, Severity.WARNING, reason, " ".join(fix.splitlines()))


def _start_date(scope: Scope, first: Rows) -> str | None:
    """A date column that comes shortly before each entity's first event."""
    entity, rows = scope.task.entity, np.flatnonzero(first < NEVER)
    rows = rows[spread(len(rows), MAX_EXAMPLES)]
    dates = [name for name, column in scope.schema.tables[entity].columns.items() if column.type is ColumnType.DATE]
    for values in scope.read(entity, dates, rows):
        wait = first[rows] / DAY - values.numbers
        if np.mean(wait > -1) >= 0.99 and np.nanmedian(wait) <= np.ptp(first[rows]) / DAY / 4:
            return values.column
    return None


def _as_numbers(kind: Kind, labels: np.ndarray) -> Floats:
    """[examples, outputs]: ranks of amounts, or one column for each frequent class."""
    if kind is Kind.REGRESSION:
        return rankdata(labels)[:, None]
    codes = pd.factorize(labels)[0]
    return (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:BINS]).astype(np.float64)


def _codes(values: Values) -> Rows:
    return _bins(values.numbers) if values.classes is None else np.nan_to_num(values.numbers + 1).astype(np.int64)


def _bins(numbers: Floats) -> Rows:
    """Bins of equal size, with one for null. A few distinct values each get their own."""
    known = np.isfinite(numbers)
    edges = np.unique(numbers[known])
    if len(edges) > BINS:
        edges = np.unique(np.quantile(numbers[known], np.linspace(0, 1, BINS), method="lower"))
    return np.where(known, np.searchsorted(edges, numbers) + 1, 0)


def _explained(codes: Rows, labels: Floats, folds: Rows) -> float:
    """The share of variance that each code's mean label explains, on entities that the mean was not taken from."""
    centred, error = labels - labels.mean(axis=0), 0.0
    for held in (folds == 0, folds == 1):
        counts = np.maximum(np.bincount(codes[~held], minlength=codes.max() + 1), 1)
        for output in centred.T:
            means = np.bincount(codes[~held], output[~held], len(counts)) / counts
            error += np.square(output[held] - means[codes[held]]).sum()
    total = np.square(centred).sum()
    return float(1 - error / total) if total else 1.0

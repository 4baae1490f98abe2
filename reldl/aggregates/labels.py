"""An entity's own earlier labels, from windows that had closed by the cutoff."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd

from reldl.aggregates.kernels import Doubles
from reldl.aggregates.parts import Feature, Output, Part, Request
from reldl.database import clock
from reldl.tasks.query.task import ForecastTask
from reldl.tasks.task import Examples, Kind, Task


def has_earlier_labels(task: Task) -> bool:
    """Only a query's labels can be computed again from the data at prediction, exactly as they were in training."""
    return isinstance(task, ForecastTask) and task.settled and task.kind is not Kind.RANKING


class EarlierLabels(Part):
    kind: Literal["labels"] = "labels"
    windows: int = 8
    classes: tuple[str, ...] = ()
    """For a multiclass task, the frequent classes as text."""

    def compute(self, request: Request) -> Output:
        task = request.index.task
        assert isinstance(task, ForecastTask)
        table, labels = task.label_tables()[0], self._labels(task, request)
        series = {
            f"label = {name!r}": np.where(np.isnan(labels), np.nan, labels == i) for i, name in enumerate(self.classes)
        }
        for name, values in (series or {"label": labels}).items():
            for statistic, column in self._describe(values, task.kind).items():
                yield Feature(f"earlier {name}, {statistic}", table), column

    def _describe(self, values: Doubles, kind: Kind) -> dict[str, Doubles]:
        found = {"last window": values[:, 0]}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an entity may have none
            for count in (self.windows // 2, self.windows):
                found[f"mean of the last {count} windows"] = np.nanmean(values[:, :count], axis=1)
                if kind is Kind.REGRESSION:
                    found[f"median of the last {count} windows"] = np.nanmedian(values[:, :count], axis=1)
        return found if kind is Kind.MULTICLASS else found | {"2 windows ago": values[:, 1]}

    def _labels(self, task: ForecastTask, request: Request) -> Doubles:
        """[examples, windows], newest first, NaN where the entity had no label or the data had not begun."""
        zone, rows = task.db.schema.timezone, np.repeat(request.rows, self.windows)
        cutoffs, of_example = np.unique(request.cutoffs, return_inverse=True)
        earlier = np.stack([clock.shift(cutoffs, task.horizon * -k, zone) for k in range(1, self.windows + 1)], axis=1)
        closed = clock.shift(earlier.ravel(), task.horizon, zone).reshape(earlier.shape) <= cutoffs[:, None]
        begun = min(int(task.db.times(table)[:1].min(initial=clock.NEVER)) for table in task.label_tables())
        asked = np.flatnonzero((closed & (earlier >= begun - task.horizon.micros // 2))[of_example])
        times = earlier[of_example].ravel()[asked]
        labels = np.full(len(rows), np.nan)
        if len(cutoffs) == 1:  # a prediction: its later batches and single entities need no further query
            for k in np.unique(asked % self.windows):
                labels[k :: self.windows] = self._everyone(task, request, int(earlier[0, k]))[request.rows]
        elif len(asked):
            found = task.labels_for(rows[asked], times)
            distinct, size = np.unique(times), task.db.size(task.entity)
            places = pd.Index(np.searchsorted(distinct, found.cutoffs) * size + found.rows)
            where = places.get_indexer(np.searchsorted(distinct, times) * size + rows[asked])
            labels[asked[where >= 0]] = self._numbers(found)[where[where >= 0]]
        return labels.reshape(-1, self.windows)

    def _everyone(self, task: ForecastTask, request: Request, cutoff: int) -> Doubles:
        kept = request.index.keep(("labels", self.classes), dict[int, Doubles])
        if cutoff not in kept:
            if len(kept) >= 2 * self.windows:
                del kept[next(iter(kept))]
            found, values = task.labels_at(cutoff), np.full(task.db.size(task.entity), np.nan)
            values[found.rows] = self._numbers(found)
            kept[cutoff] = values
        return kept[cutoff]

    def _numbers(self, found: Examples) -> Doubles:
        """A class is its place in `classes`, or -1."""
        return (pd.Index(self.classes).get_indexer(found.labels.astype(str)) if self.classes else found.labels).astype(
            float
        )

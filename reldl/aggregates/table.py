"""Aggregates as analysts get them: a data frame beside the labels."""

from collections.abc import Iterable

import pandas as pd

from reldl.aggregates.features import FeatureSet
from reldl.aggregates.parts import Index
from reldl.auditing.run import screen
from reldl.database.clock import TimeLike
from reldl.errors import TaskError
from reldl.graph.graph import TemporalGraph
from reldl.tasks.cutoffs import parse_times
from reldl.tasks.table import example_frame, label_frame
from reldl.tasks.task import Examples, Splits, Task

MAX_CELLS = 1_000_000_000


def feature_table(task: Task, splits: Splits, at: TimeLike | Iterable[TimeLike] | None) -> pd.DataFrame:
    """Features are chosen on the training split, without the columns that `train` would leave out."""
    index = Index(TemporalGraph(task.db, task.hidden, undated=task.horizon is None), task)
    index.graph.report_left_out()
    screen(task, splits, index.graph)
    features = FeatureSet.fit(index, splits.train)
    if at is None:
        examples, frame = Examples.join([splits.train, splits.val, splits.test]), label_frame(task, splits)
    elif len(cutoffs := parse_times(task, at)):
        examples = Examples.join([task.to_predict(int(cutoff)) for cutoff in cutoffs])
        frame = example_frame(task, examples, {})
    else:
        raise TaskError("`at` is empty. Give at least one cutoff.")
    if len(examples) * len(features.names) > MAX_CELLS:
        raise TaskError(
            f"{len(examples):,} examples of {len(features.names):,} features pass the limit of {MAX_CELLS:,} values. "
            "Take a few cutoffs at a time with `at`, or space them out with `every`."
        )
    return pd.concat([frame, pd.DataFrame(features.frame(index, examples), index=frame.index)], axis=1)

"""Examples as users get them: data frames with their own keys."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from reldl.database import clock
from reldl.database.clock import TimeLike
from reldl.errors import TaskError
from reldl.tasks.splits import labelled_at, make_splits
from reldl.tasks.task import Examples, Splits, Task


def label_table(
    task: Task,
    *,
    at: TimeLike | Iterable[TimeLike] | None = None,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The labels at the given cutoffs, or else the training table with its splits."""
    found = find_labels(task, at=at, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed)
    return label_frame(task, found)


def find_labels(
    task: Task,
    *,
    at: TimeLike | Iterable[TimeLike] | None,
    val_at: TimeLike | None,
    test_at: TimeLike | None,
    every: str | int | None,
    data_end: TimeLike | None,
    seed: int,
) -> Examples | Splits:
    if at is None:
        return make_splits(task, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed)
    if any(option is not None for option in (val_at, test_at, every)):
        raise TaskError("--at gives the cutoffs itself, so it cannot go with --val-at, --test-at or --every.")
    return labelled_at(task, at, data_end)


def label_frame(task: Task, found: Examples | Splits) -> pd.DataFrame:
    if isinstance(found, Examples):
        return example_frame(task, found, {"label": found.labels})
    parts = [found.train, found.val, found.test]
    examples, names = Examples.join(parts), np.repeat(["train", "val", "test"], [len(part) for part in parts])
    return example_frame(task, examples, {"label": examples.labels, "split": names})


def example_frame(task: Task, examples: Examples, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The entity's key, `cutoff` and some columns. A key whose name is taken becomes `<table>_<column>`."""
    values = pd.DataFrame({"cutoff": clock.timestamps(examples.cutoffs, task.db.schema.timezone), **columns})
    keys = task.db.keys(task.entity, examples.rows)
    taken = {name.lower() for name in values.columns}
    keys = keys.rename(columns=lambda name: f"{task.entity}_{name}" if name.lower() in taken else name)
    return pd.concat([keys, values.infer_objects()], axis=1)

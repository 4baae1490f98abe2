"""Turns what a user asks of a model (a time, some entities) into examples."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from reldl.database import clock
from reldl.database.clock import DAY, Duration, TimeLike
from reldl.database.database import Rows
from reldl.errors import TaskError, listed
from reldl.notes import note
from reldl.tasks.cutoffs import data_span, show
from reldl.tasks.given import exists
from reldl.tasks.splits import is_random, labelled_at, later_cutoffs, make_splits
from reldl.tasks.task import Examples, Kind, Task

BASELINE_WINDOWS = 12
"""How many earlier labels the entity baselines look at when a saved model is evaluated."""


@dataclass(frozen=True)
class Asked:
    """The arguments of `Model.predict` that say what to predict."""

    at: TimeLike | None = None
    entities: Any = None
    data_end: TimeLike | None = None
    max_staleness: str | int | None = None
    coverage: float | None = None
    exclude_seen: bool = False
    items_where: str | None = None
    reasons: int | None = None


def prediction_time(task: Task, at: TimeLike | None, data_end: TimeLike | None, max_staleness: str | int | None) -> int:
    """The given time, or else the end of the data."""
    try:
        end = data_span(task, data_end).end
    except TaskError as error:
        if at is not None and data_end is None and max_staleness is None:
            return clock.parse_time(at, task.db.schema.timezone)
        raise TaskError(f"{error} To predict all the same, give the cutoff with --at alone.") from error
    if max_staleness is not None and clock.now() - end > (allowed := Duration.parse(max_staleness)).micros:
        raise TaskError(
            f"The data ends at {show(task, end)}, {(clock.now() - end) / DAY:,.1f} days ago, and --max-staleness "
            f"allows {allowed}. Load newer data."
        )
    if at is None:
        if end:
            note(f"Predicting at {show(task, end)}, where the data ends.")
        return end
    time = clock.parse_time(at, task.db.schema.timezone)
    if task.horizon and time - end > max(DAY, task.horizon.micros // 4):
        note(f"The data ends at {show(task, end)}. The model takes the {(time - end) // DAY:,} days since as empty.")
    return time


def chosen_rows(task: Task, table: str, entities: Any, at: int) -> Rows:
    """The rows with the given keys, in their order, each once. They must exist at the given time."""
    db, columns = task.db, task.db.schema.tables[table].primary_key
    single = isinstance(entities, str) or not isinstance(entities, Iterable)
    keys = [entities] if single or (len(columns) > 1 and isinstance(entities, tuple)) else list(entities)
    parts = [[key] if len(columns) == 1 else key.split(",") if isinstance(key, str) else np.ravel(key) for key in keys]
    if any(len(part) != len(columns) for part in parts):
        raise TaskError(f"An entity of {table} is given by {len(columns)} values: {','.join(columns)}.")
    texts = {name: pa.array([str(part[i]) for part in parts], pa.string()) for i, name in enumerate(columns)}
    rows = db.find(table, texts)
    if (rows < 0).any():
        unknown = listed(key for key, row in zip(keys, rows, strict=True) if row < 0)
        raise TaskError(f"{table} has no row with the {'+'.join(columns)} {unknown}.")
    if not (there := exists(db, table, rows, np.full(len(rows), at, dtype=np.int64))).all():
        absent = listed(key for key, found in zip(keys, there, strict=True) if not found)
        raise TaskError(f"At {show(task, at)}, {table} did not hold {absent}. Predict at another time.")
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def chosen_entities(task: Task, entities: Any, at: int) -> Examples:
    """Examples for the given keys, in their order, whether or not they pass the task's WHERE."""
    db, rows = task.db, chosen_rows(task, task.entity, entities, at)
    cutoffs = np.full(len(rows), at, dtype=np.int64)
    if task.horizon is None and not is_random(task):
        cutoffs = db.times(task.entity)[rows]
    if task.horizon and (outside := len(rows) - int(np.isin(task.to_predict(at).rows, rows).sum())):
        note(f"{outside:,} of these entities fail the task's WHERE, so the model was trained on none like them.")
    return Examples.unlabelled(rows, cutoffs)


def examples_to_evaluate(
    task: Task,
    at: TimeLike | Iterable[TimeLike] | None,
    data_end: TimeLike | None,
    until: int,
    every: str | None,
    seed: int,
) -> Examples:
    """The labels at the given cutoffs, or else all that came after `until`, when the model's own labels end."""
    if is_random(task) and at is None:
        note(
            f"{task.entity} has no time, so this scores its test split, which is the training's only on the same rows."
        )
        return make_splits(task, data_end=data_end, seed=seed).test
    if at is not None:
        examples = labelled_at(task, at, data_end)
        if len(examples) and (examples.cutoffs.min() < until or task.horizon is None):
            note(f"The model learned from labels up to {show(task, until)}. Scores on those flatter it.")
    elif task.horizon is None:
        examples = task.all_labelled(data_span(task, data_end).end)
        examples = examples[examples.cutoffs > until]
    else:
        examples = task.labelled(later_cutoffs(task, until, every, data_end))
    if not len(examples):
        where = f"after {show(task, until)}, where the model's own end" if at is None else "at those cutoffs"
        raise TaskError(f"The data has no complete labels {where}. Load newer data, or choose cutoffs with --at.")
    return examples


def earlier_labels(task: Task, examples: Examples) -> Examples:
    """The examples, and labels from before them, for the entity baselines."""
    if task.horizon is None or task.kind is Kind.RANKING:
        return examples
    first, zone = int(examples.cutoffs.min()), task.db.schema.timezone
    cutoffs = task.own_cutoffs()
    if cutoffs is None:
        cutoffs = np.concatenate([clock.shift(first, task.horizon * -k, zone) for k in range(BASELINE_WINDOWS, 0, -1)])
        cutoffs = cutoffs[cutoffs >= task.span().start]
    cutoffs = cutoffs[cutoffs < first][-BASELINE_WINDOWS:]
    return Examples.join([task.labelled(cutoffs), examples]) if len(cutoffs) else examples

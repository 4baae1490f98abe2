"""What `Model` calls. It loads this module by name, since explanations are a layer above models."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reldl.database.clock import TimeLike
from reldl.errors import ModelError, TaskError
from reldl.explain import entity as learners
from reldl.explain import ranking
from reldl.explain.results import Explanation, Importance, WhatIf
from reldl.explain.what_if import what_if as score_again
from reldl.models import requests
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender, interactions_of
from reldl.notes import note
from reldl.tasks.cutoffs import show
from reldl.tasks.splits import is_random
from reldl.tasks.task import Examples

SAMPLE = 500
"""Importance is measured on this many entities."""
MOST_ROWS, MOST_REASONS = 50, 20


def explain(
    learner: Learner | Recommender,
    problem: Problem,
    resources: Resources,
    entity: Any,
    at: TimeLike | None,
    item: Any,
    top: int,
    fast: bool,
) -> Explanation | Importance:
    if not _is_count(top, MOST_ROWS):
        raise ModelError(f"`top` is how many rows to list, from 1 to {MOST_ROWS}, so it cannot be {top}.")
    task = problem.task
    time = requests.prediction_time(task, at, None, None)
    if isinstance(learner, Recommender):
        if entity is None:
            if item is not None:
                raise ModelError("--item is an item on one entity's list. Name the entity with --entity.")
            return ranking.importance(learner, problem, task.to_predict(time).sample(SAMPLE // 5), time, resources)
        row = None if item is None else int(requests.chosen_rows(task, interactions_of(problem).items, [item], time)[0])
        return ranking.explain(learner, problem, _example(problem, entity, time), row, top, fast, resources)
    if item is not None:
        raise ModelError(f"--item is for rankings, and this task is {task.kind}.")
    if entity is not None:
        return learners.explain(learner, problem, _example(problem, entity, time), top, fast, resources)
    examples = task.to_predict(time)
    if task.horizon is None and len(examples) < SAMPLE:
        known = task.all_labelled(time)
        examples = Examples.join([examples, Examples.unlabelled(known.rows, known.cutoffs)])
    if not len(examples):
        raise TaskError(f"No row of {task.entity} passes the task's WHERE at {show(task, time)}. Choose another --at.")
    return learners.importance(learner, problem, examples.sample(SAMPLE), show(task, time), fast, resources)


def what_if(
    learner: Learner | Recommender,
    problem: Problem,
    resources: Resources,
    entity: Any,
    at: TimeLike | None,
    remove: str | Iterable[str],
    change: Mapping[str, Any],
) -> WhatIf:
    time = requests.prediction_time(problem.task, at, None, None)
    return score_again(learner, problem, _example(problem, entity, time), remove, change, resources)


def with_reasons(
    learner: Learner | Recommender,
    problem: Problem,
    resources: Resources,
    examples: Examples,
    frame: pd.DataFrame,
    count: int,
) -> pd.DataFrame:
    """A batch of predictions, with the reasons for each row."""
    if not _is_count(count, MOST_REASONS):
        raise ModelError(f"--reasons is how many to give, from 1 to {MOST_REASONS}, so it cannot be {count}.")
    db, target = problem.task.db, problem.target
    if isinstance(learner, Recommender):

        def rows(table: str, first: int) -> np.ndarray:
            key = db.schema.tables[table].primary_key
            return db.find(table, {name: pa.array(frame.iloc[:, first + i]) for i, name in enumerate(key)})

        items = rows(interactions_of(problem).items, list(frame.columns).index("cutoff") + 1)
        cutoff = int(examples.cutoffs[0]) if len(examples) else 0
        return frame.assign(**ranking.reasons(problem, cutoff, rows(problem.task.entity, 0), items, count))
    predictions = frame[[f"p_{name}" for name in target.classes] or "prediction"].to_numpy(dtype=float)
    return frame.assign(**learners.reasons(learner, problem, examples, predictions, count, resources))


def _is_count(value: object, most: int) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and 1 <= int(value) <= most


def _example(problem: Problem, entity: Any, time: int) -> Examples:
    task = problem.task
    rows = requests.chosen_rows(task, task.entity, entity, time)
    if len(rows) != 1:
        raise TaskError(f"Give one entity, and not {len(rows):,}. `predict --reasons` explains many at once.")
    if rows[0] not in task.to_predict(time).rows and (task.horizon or rows[0] not in task.all_labelled(time).rows):
        note("This entity fails the task's WHERE, so the model was trained on none like it.")
    at_own_time = task.horizon is None and not is_random(task)
    return Examples.unlabelled(rows, task.db.times(task.entity)[rows] if at_own_time else np.array([time]))

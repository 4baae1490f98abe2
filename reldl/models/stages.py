"""How learners take part in a job that has several ranks, or checkpoints."""

import copy
import hashlib
import json
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np

from reldl import __version__
from reldl.database.database import Database
from reldl.database.sql import quote
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender
from reldl.notes import note
from reldl.ranking.lists import Ranked, Wanted
from reldl.schemas.file import schema_to_dict
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples, Splits, Task
from reldl.training import journal, ranks

L = TypeVar("L", bound=Learner | Recommender)
F = TypeVar("F", bound=Callable[..., Predictions])


def begin_fit(task: Task, splits: Splits, name: str, kind: type[Learner | Recommender], options: object) -> None:
    """Check that the other ranks, and the run that is resumed, fit the same thing. `options` are as JSON."""
    group, kept = ranks.current(), journal.current()
    if kept is None and group.size == 1:
        return
    examples = [_examples_digest(split, labels=True) for split in (splits.train, splits.val, splits.test)]
    identity = {
        "the release of reldl": __version__,
        "the data": data_digest(task.db),
        "the schema": _digest(schema_to_dict(task.db.schema)),
        "the task": _digest(task.to_dict()),
        "the examples": _digest(examples),
        "the options": _digest([name, options, kept.budget if kept else None]),
    }
    group.check_same(identity)
    if kept:
        kept.begin(identity)
    if group.size > 1 and not _is_distributed(kind):
        note(f"This model, {name}, is fitted on rank 0 alone, so more ranks do not train it faster.")


def fitted(name: str, fit: Callable[[], L], kind: type[L], problem: Problem, together: bool | None = None) -> L:
    """A stage that gives a learner. By default, all ranks take part if its kind is `distributed`."""
    restore: Any = kind.restore if issubclass(kind, Recommender) else partial(kind.restore, problem.target)
    together = _is_distributed(kind) if together is None else together
    return journal.stage(name, fit, lambda learner: learner.dump(), restore, together=together)


def in_shares(predict: F) -> F:
    """For a learner's `predict`: each rank predicts its share of the examples, and all get the whole result."""

    @wraps(predict)
    def shared(learner: Learner, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        if (group := ranks.current()).size == 1:
            return predict(learner, problem, examples, resources)
        own = _own(examples)
        with ranks.alone():
            part = predict(learner, problem, own, resources)
        return group.gathered(part)

    return shared  # type: ignore[return-value]


def ranking_in_shares(recommender: Recommender) -> Recommender:
    """The same, for a recommender's `recommend`."""
    if (group := ranks.current()).size == 1:
        return recommender

    def recommend(problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        own = _own(examples)
        with ranks.alone():
            part = recommender.recommend(problem, own, wanted, resources)
        return Ranked(group.gathered(part.items), group.gathered(part.scores))

    shared = copy.copy(recommender)
    vars(shared)["recommend"] = recommend
    return shared


def agreed_time(model_id: str, task: Task, time: int) -> int:
    """The first rank's time to predict at, since "now" differs. The ranks must have the same model and data."""
    if (group := ranks.current()).size > 1:
        group.check_same({"the model": model_id, "the data": data_digest(task.db)})
    return group.agreed(int(time))


def data_digest(db: Database) -> str:
    """Of the content of the schema's columns, whatever the order of the rows."""
    sums = []
    for name, table in sorted(db.schema.tables.items()):
        if name in db.store.types:  # the others are implied by these
            row = ", ".join(quote(column) for column in sorted(table.columns) if column in db.store.types[name])
            sql = f"SELECT count(*), sum(hash({row or 0})) FROM {db.store.table(name)}"
            (found,) = db.arrays([name], ("checksum",), lambda: [np.array([str(db.store.row(sql))])])  # noqa: B023
            sums.append(str(found[0]))
    return _digest(sums)


def _own(examples: Examples) -> Examples:
    (group := ranks.current()).check_same({"the examples": _examples_digest(examples, labels=False)})
    return examples[group.share(len(examples))]


def _is_distributed(kind: type) -> bool:
    return issubclass(kind, Learner) and kind.distributed


def _examples_digest(examples: Examples, labels: bool) -> str:
    digest = hashlib.sha256()
    for array in (examples.rows, examples.cutoffs, *([examples.labels] if labels else [])):
        if array.dtype == object:
            for start in range(0, len(array), 100_000):
                digest.update(_digest(array[start : start + 100_000].tolist()).encode())
        else:
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()

"""The protocol around any learner: fit, choose on validation, refit, and score once on test."""

import json
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reldl.auditing.finding import Severity
from reldl.auditing.run import is_named, screen
from reldl.database.implied import note_uncovered, without_implied
from reldl.evaluation.baselines import constant
from reldl.evaluation.conformal import check_coverage
from reldl.evaluation.drift import Profile
from reldl.evaluation.scorecard import Scorecard
from reldl.graph.graph import TemporalGraph
from reldl.inputs.sentences import load_text_model
from reldl.models.folder import Description
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.model import Model
from reldl.models.recommenders.base import check_rankable
from reldl.models.records import Records
from reldl.models.registry import learner_class
from reldl.models.scoring import score_split
from reldl.models.stages import begin_fit, fitted
from reldl.models.uncertainty import Calibration
from reldl.nn.config import NetworkConfig
from reldl.notes import collecting, note
from reldl.ranking.lists import Ranked
from reldl.schemas.file import schema_to_dict
from reldl.schemas.schema import Schema
from reldl.tasks.cutoffs import window_ends
from reldl.tasks.splits import check_trainable
from reldl.tasks.summary import describe_splits
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples, Kind, Splits, Task

CHOOSING_SHARE = 0.6
"""Of a time budget, the part for the first fit. The rest is for refitting and scoring."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    target: Target
    test_predictions: Predictions | Ranked
    problem: Problem


def fit_model(
    task: Task,
    splits: Splits,
    name: str,
    resources: Resources,
    *,
    refit: bool = False,
    statistic: str | None = None,
    every: str | None = None,
    frozen_at: int | None = None,
    config: NetworkConfig | None = None,
    coverage: float | None = None,
) -> Fitted:
    """Nothing that shapes the scored model sees `splits.test`, whose labels may be unknown.

    With `frozen_at`, test examples see nothing after that time, however much later their own cutoffs are.
    """
    untrained = learner_class(name, task.kind)
    check_trainable(task, splits)
    if coverage is not None:
        check_coverage(coverage, task.kind)
    train, val, test = splits.train, splits.val, splits.test
    seen = Examples.join([train, val])
    history = Examples.join([seen, test]) if len(test.labels) else seen
    if frozen_at is not None:
        test = replace(test, cutoffs=np.minimum(test.cutoffs, frozen_at))
    design = config and config.model_dump(mode="json")
    begin_fit(task, splits, name, untrained, [resources.seed, refit, statistic, frozen_at, design])
    with collecting() as notes:
        problem = Problem.of(task, target := Target.fit(task.kind, seen.labels, statistic), config)
        problem.graph.report_left_out()
        note_uncovered(task.db, task.entity)
        card = Scorecard(task=str(task), kind=str(task.kind), model=name, splits=describe_splits(task, splits))
        if config and (name in ("trees", "popular", "history") or (name, task.kind) == ("auto", Kind.RANKING)):
            note(f"The config describes a network, and the model `{name}` has none, so it has no effect.")
        elif config:
            card["config"] = config.model_dump(mode="json")
            if config.text_model:
                load_text_model(config.text_model)  # so that a wrong name fails before any training
        findings = screen(task, splits, problem.graph)
        card["left_out"] = [finding.subject for finding in findings if finding.severity is Severity.ERROR]
        card["audit"] = [finding.to_dict() for finding in findings]

        if task.kind is Kind.RANKING:
            check_rankable(problem, train)
        stage = partial(fitted, kind=untrained, problem=problem)
        learner = stage("fit", partial(untrained.fit, problem, train, val, resources.share(CHOOSING_SHARE)))
        start = time.monotonic()
        guess = constant(target, train)
        held = score_split(card, "val", learner, problem, val, resources, guess=guess, history=history)
        card.update(prediction=target.meaning, **learner.summary())

        # Scoring the test split takes about as long an example again, plus its aggregates.
        scoring = (time.monotonic() - start) * (0.5 + 2 * len(test) / len(val))
        calibration = None
        if isinstance(learner, Learner) and not isinstance(held, Ranked):
            calibration = Calibration.start(learner, problem, train, resources)
            calibration = calibration.extended(learner, problem, val, held, resources)
        refitting = replace(resources, deadline=resources.deadline - scoring).share(0.95)
        learner = stage("refit", partial(learner.refit, problem, seen, refitting.share(0.5 if refit else 1)))
        guess = constant(target, seen)
        predictions = score_split(card, "test", learner, problem, test, resources, guess=guess, history=history)
        if calibration and isinstance(learner, Learner) and not isinstance(predictions, Ranked) and len(test.labels):
            card["uncertainty"] = calibration.reached(learner, problem, test, predictions, coverage, resources)
            if refit:
                calibration = calibration.extended(learner, problem, test, predictions, resources)
        if refit:
            card["refit"] = True
            learner, seen = stage("last refit", partial(learner.refit, problem, history, resources.share(0.9))), history

    description = Description(
        model=name,
        database=schema_to_dict(_needed_schema(task, problem.graph)),
        task=task.to_dict(),
        target=target,
        seed=resources.seed,
        every=every,
        labels_until=int(window_ends(task, np.max(seen.cutoffs))[0]),
        constant=guess.tolist(),
        results=dict(card),
        notes=notes,
    )
    records = Records(calibration, Profile.fit(problem.graph, task.entity, description.labels_until))
    return Fitted(Model(description, learner, records), target, predictions, problem)


def _needed_schema(task: Task, graph: TemporalGraph) -> Schema:
    """The schema without the tables and columns that neither the task nor the model reads.

    A later source need not have those. Whatever the task's text might name is kept.
    """
    schema, text = without_implied(task.db), json.dumps(task.to_dict(), ensure_ascii=False).lower()

    def named(name: str) -> bool:
        return not name.replace("_", "").isalnum() or name.lower() in text

    connected, queue = {task.entity}, [task.entity]
    while queue:
        found = {step.end for step in graph.steps(queue.pop())} - connected
        connected, queue = connected | found, queue + list(found)
    kept = (connected & set(schema.tables)) | set(filter(named, schema.tables))
    while missing := {key.table for name in kept for key in schema.tables[name].foreign_keys} - kept:
        kept |= missing

    tables = {}
    for name in filter(kept.__contains__, schema.tables):
        table = schema.tables[name]
        used = {*graph.columns(name), *task.db.schema.tables[name].key_columns, table.own_time, table.valid_to}
        used |= {column for _, key in schema.children(name) for column in key.references}
        used |= {column.known_at for column in table.columns.values()}
        everything = not table.primary_key  # then the content orders the rows
        columns = {k: v for k, v in table.columns.items() if everything or k in used or named(k)}
        leaking = {k for k in columns if (name, k) in graph.hidden - task.hidden and k not in used}
        columns = {k: v for k, v in columns.items() if k not in leaking or is_named(task, k)}
        tables[name] = table.replace(columns=columns)
    return schema.replace(tables=tables, complete=True)

"""Puts a saved model to labelled examples: its scores in all and by cutoff, whether it is stale, and what drifted."""

from dataclasses import dataclass

import numpy as np

from reldl.database import clock
from reldl.evaluation import staleness
from reldl.evaluation.answers import MODEL, Answers
from reldl.evaluation.baselines import baselines
from reldl.evaluation.metrics import MAIN_METRIC
from reldl.evaluation.scorecard import Scorecard
from reldl.models import requests
from reldl.models.folder import Description
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender, interactions_of, list_length
from reldl.models.records import Records
from reldl.models.scoring import score_split
from reldl.notes import note
from reldl.ranking.baselines import BASELINES
from reldl.ranking.lists import Ranked, Wanted
from reldl.tasks.cutoffs import window_ends
from reldl.tasks.splits import is_random, make_splits
from reldl.tasks.summary import describe_examples
from reldl.tasks.target import Target
from reldl.tasks.task import Examples, Task


@dataclass(frozen=True)
class Review:
    card: Scorecard
    answers: Answers
    is_unseen: bool
    """Whether the model has learned from none of the examples."""


def review(
    described: Description,
    learner: Learner | Recommender,
    records: Records,
    problem: Problem,
    examples: Examples,
    coverage: float | None,
    resources: Resources,
) -> Review:
    task, target = problem.task, problem.target
    card = Scorecard(task=str(task), kind=str(task.kind), splits={"test": describe_examples(task, examples)})
    guess, history = np.asarray(described.constant), requests.earlier_labels(task, examples)
    ours = score_split(card, "test", learner, problem, examples, resources, guess=guess, history=history)
    if isinstance(ours, Ranked):
        answers = _hits(problem, examples, ours)
    else:
        given = {MODEL: ours, **baselines(task, target, guess, history, examples)}
        truth = target.encode(examples.labels)
        answers = Answers(task.kind, main_metric(target), examples.rows, examples.cutoffs, truth, given)
        if records.calibration and isinstance(learner, Learner):
            card["uncertainty"] = records.calibration.reached(learner, problem, examples, ours, coverage, resources)

    until, zone = described.labels_until, task.db.schema.timezone
    now = answers if is_random(task) else staleness.latest(answers, until)
    tested = described.results["splits"]["test"]["last"]
    is_newer = bool(tested and len(now) and now.cutoffs.max() > clock.parse_time(tested, zone))
    card["by_cutoff"] = staleness.by_cutoff(task, answers)
    card["staleness"] = staleness.verdict(task, now, described.results, is_newer)
    card["drift"] = []
    if records.profile and len(now):
        since = max(until, int(now.cutoffs.min()) - (task.horizon.micros if task.horizon else 1))
        since = until if is_random(task) else since
        card["drift"] = records.profile.drift(task.db, since, int(window_ends(task, now.cutoffs.max())[0]))
    if is_random(task) and described.results.get("refit"):
        note("The model learned from its test split too (--refit). Scores on the same rows flatter it.")
    return Review(card, answers, _is_unseen(described, task, examples))


def _is_unseen(described: Description, task: Task, examples: Examples) -> bool:
    if not is_random(task):
        return bool(examples.cutoffs.min() >= described.labels_until + (task.horizon is None))
    # The test split is the last rows in a seeded order. Among fewer rows, it reaches into those of training.
    trained = sum(split["examples"] for split in described.results["splits"].values())
    if described.results.get("refit") or len(task.all_labelled(task.span().end)) < trained:
        return False
    return bool(np.isin(examples.rows, make_splits(task, seed=described.seed).test.rows).all())


def main_metric(target: Target) -> str:
    return "rmse" if target.meaning == "mean" else MAIN_METRIC[target.kind]


def _hits(problem: Problem, examples: Examples, ours: Ranked) -> Answers:
    interactions, wanted = interactions_of(problem), Wanted(list_length(problem))
    lists = {MODEL: ours} | {name: make(interactions, examples, wanted) for name, make in BASELINES.items()}
    true, each = interactions.labels(examples), np.arange(len(examples))[:, None]
    given = {name: true.hold(each, ranked.items) for name, ranked in lists.items()}
    answers = Answers(problem.task.kind, "map", examples.rows, examples.cutoffs, true.sizes, given)
    return answers[true.sizes > 0]

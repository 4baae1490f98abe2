"""Trains on a RelBench task's own tables, and predicts its test table."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from reldl.benchmarks.frozen import FrozenGraph
from reldl.benchmarks.relbench import Benchmark
from reldl.benchmarks.tasks import BenchmarkTask
from reldl.errors import TaskError, suggest
from reldl.evaluation.baselines import baselines, constant
from reldl.evaluation.scorecard import Scorecard
from reldl.models.fitting import fit_model
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.serving import item_keys
from reldl.notes import note
from reldl.ranking.lists import Ranked
from reldl.tasks.splits import is_random
from reldl.tasks.summary import describe_splits
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples, Kind

HISTORIES = ("rolling", "frozen")


@dataclass(frozen=True)
class Outcome:
    results: dict[str, Any]
    """Scores are means over the seeds. `spread` has their standard deviations, and `runs` each seed's own."""
    submissions: dict[int, pd.DataFrame]
    """By seed."""


def check_history(history: str) -> None:
    if history not in HISTORIES:
        raise TaskError(f"There is no history {history!r}. {suggest(history, HISTORIES)}")


def run_benchmark(benchmark: Benchmark, model: str, history: str, resources: Resources, seeds: int = 1) -> Outcome:
    """Rolling: each test row sees all up to its own cutoff. Frozen: none sees past the data set's test time.

    The seeds count up from that of `resources`, and share its time.
    """
    check_history(history)
    frozen_at = benchmark.test_time if history == "frozen" else None
    if frozen_at is not None and is_random(benchmark.task) and not benchmark.task.manifest.time_col:
        raise TaskError("This task's rows have no time, so there is none to freeze at. Leave out --history.")
    if not len(benchmark.splits.test.labels):
        note("The test table has no labels, so there is no test score.")

    cards, submissions, fits_left = {}, {}, seeds * len(benchmark.tasks)
    for seed in range(resources.seed, resources.seed + seeds):
        fits = []
        for task in benchmark.tasks:
            now = time.monotonic()
            share = replace(resources, seed=seed, deadline=now + (resources.deadline - now) / fits_left)
            fits.append((_fit_label if benchmark.multilabel else _fit)(task, model, share, frozen_at))
            fits_left -= 1
        cards[seed], submissions[seed] = _combined(benchmark, fits)

    results = _averaged(list(cards.values())) | {"history": history}
    results["runs"] = [{"seed": seed, "metrics": card["metrics"]} for seed, card in cards.items()]
    results["spread"] = _reduced([card["metrics"] for card in cards.values()], _deviation)
    return Outcome(results, submissions)


@dataclass(frozen=True)
class _Fit:
    card: Scorecard
    target: Target
    predictions: Predictions


def _fit(task: BenchmarkTask, model: str, resources: Resources, frozen_at: int | None, blind: bool = False) -> _Fit:
    """With `blind`, the fit gets no test labels, and its predictions are scored afterwards."""
    splits, test = task.splits, task.splits.test
    arriving = frozen_at is not None and bool((task.db.times(task.entity)[test.rows] > frozen_at).any())
    arriving &= task.manifest.kind != "forecast" and task.kind is not Kind.RANKING
    if blind or arriving:
        splits = replace(splits, test=Examples.unlabelled(test.rows, test.cutoffs))
    fitted = fit_model(task, splits, model, resources, frozen_at=frozen_at)
    card, target, predictions = Scorecard(**fitted.model.metrics), fitted.target, fitted.test_predictions
    if isinstance(predictions, Ranked):
        return _Fit(card, target, item_keys(fitted.problem, predictions.items))
    if arriving and frozen_at is not None:
        problem = Problem(task, target, FrozenGraph(task, frozen_at))
        learner = fitted.model._learner
        assert isinstance(learner, Learner)
        predictions = target.bound(learner.predict(problem, _frozen(splits.test, frozen_at), resources))
    if blind or arriving:
        _score_test(card, task, target, predictions, frozen_at)
    if task.kind is Kind.REGRESSION:
        _add_nmae(card, task.splits.train)
    return _Fit(card, target, predictions)


def _fit_label(task: BenchmarkTask, model: str, resources: Resources, frozen_at: int | None) -> _Fit:
    """One label of several. A rare one may be constant in a split, which would be refused in a task of its own."""
    train, val, test = task.splits.train, task.splits.val, task.splits.test
    if np.ptp(train.labels) and np.ptp(val.labels):
        return _fit(task, model, resources, frozen_at, blind=True)
    note("Labels that never vary in the train or val table get no model. Their share is predicted for every row.")
    card = Scorecard(task=str(task), kind=str(task.kind), model=model)
    target, seen = Target.fit(task.kind, train.labels), Examples.join([train, val])
    guesses = baselines(task, target, constant(target, train), seen, val)
    card.add("val", target, val, guesses["constant"], guesses)
    predictions = np.full(len(test), constant(target, seen))
    _score_test(card, task, target, predictions, frozen_at)
    return _Fit(card, target, predictions)


def _frozen(examples: Examples, frozen_at: int | None) -> Examples:
    return examples if frozen_at is None else replace(examples, cutoffs=np.minimum(examples.cutoffs, frozen_at))


def _score_test(card: Scorecard, task: BenchmarkTask, target: Target, ours: Predictions, frozen_at: int | None) -> None:
    card["splits"] = describe_splits(task, splits := task.splits)
    if len(splits.test.labels):
        seen, test = Examples.join([splits.train, splits.val]), _frozen(splits.test, frozen_at)
        theirs = baselines(task, target, constant(target, seen), Examples.join([seen, splits.test]), test)
        card.add("test", target, test, ours, theirs)


def _add_nmae(card: Scorecard, train: Examples) -> None:
    """RelBench's score for regression: the MAE over the training labels' standard deviation."""
    deviation = _deviation(train.labels.tolist())
    for splits in (card["metrics"], *card["baselines"].values()):
        for scores in splits.values():
            scores["nmae"] = scores["mae"] / deviation if deviation else None


def _combined(benchmark: Benchmark, fits: Sequence[_Fit]) -> tuple[dict[str, Any], pd.DataFrame]:
    """One seed's scores and submission. A multilabel task's scores are means over its labels."""
    if benchmark.multilabel:
        card = _averaged([fit.card for fit in fits])
        card["kind"] = "multilabel"
        for split, described in card["splits"].items():
            if described["balance"]:
                described["balance"] = _reduced([fit.card["splits"][split]["balance"] for fit in fits], np.mean)
        return card, benchmark.submission(np.stack([fit.predictions for fit in fits], axis=1))
    (fit,) = fits
    if benchmark.task.kind is Kind.RANKING:
        return fit.card, benchmark.submission(fit.predictions)
    columns = fit.target.columns(fit.predictions)
    shares = {name: column for name, column in columns.items() if name.startswith("p_")}
    return fit.card, benchmark.submission(columns["prediction"], **shares)


def _averaged(cards: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first card, with the mean of all their scores and of the shares in their blends."""
    parts = {part: [card[part] for card in cards if part in card] for part in ("metrics", "baselines", "blend")}
    return {**cards[0], **{part: _reduced(each, np.mean) for part, each in parts.items() if each}}


def _reduced(trees: Sequence[Any], reduce: Callable[[list[float]], Any]) -> Any:
    """Nested scores of one shape as one. A score that is undefined in some is taken over the others."""
    if isinstance(trees[0], dict):
        return {key: _reduced([tree[key] for tree in trees if key in tree], reduce) for key in trees[0]}
    defined = [score for score in trees if score is not None]
    return float(result) if defined and (result := reduce(defined)) is not None else None


def _deviation(values: list[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None

"""Intervals and prediction sets around any learner's predictions. docs/uncertainty.md has the method."""

import math
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from pydantic import BaseModel

from reldl.aggregates.features import FeatureSet
from reldl.errors import ModelError
from reldl.evaluation import conformal
from reldl.inputs.columns import Floats
from reldl.models import aggregated
from reldl.models.boosting import raw_scores
from reldl.models.learner import Learner, Problem, Resources
from reldl.notes import note
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples, Kind

USUAL_COVERAGE = 0.9
"""What scorecards report on, unless another is asked for."""
MAX_SCORES = 20_000
"""From one split."""
SPREAD_EXAMPLES = 4096
QUANTILES = (0.15, 0.85)
SHARED_SPREAD = 0.5
"""Of the mean absolute error, how much is added to each example's own quantiles, which are noisy."""


class Spread(BaseModel):
    """Two small sets of trees, for a low and a high quantile of an example's error."""

    trees: list[str]
    unit: float
    """The mean absolute error."""

    @classmethod
    def fit(cls, learner: Learner, problem: Problem, train: Examples, resources: Resources) -> Self:
        """It learns from training examples, which leaves all of validation to calibrate it."""
        most = SPREAD_EXAMPLES // 4 if math.isfinite(resources.deadline) else SPREAD_EXAMPLES
        priority = np.log(np.random.default_rng(0).random(len(train))) / aggregated.recency(train)
        some = train[np.sort(np.argsort(-priority, kind="stable")[:most])]
        predictions = problem.target.bound(learner.predict(problem, some, resources))
        errors = some.labels - predictions
        usual = float(np.abs(errors).mean()) or problem.target.spread
        settings = {
            "objective": "quantile",
            "num_leaves": 8,
            "min_data_in_leaf": int(np.clip(len(some) // 10, 20, 60)),
            "feature_fraction": 0.5,
            "max_bin": 31,
            "enable_bundle": False,
            "seed": resources.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": resources.threads or 0,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(_inputs(learner, problem, some, predictions), errors / usual, params=settings)
        fits = [lightgbm.train({**settings, "alpha": quantile}, data, 40) for quantile in QUANTILES]
        return cls(trees=[fit.model_to_string().partition("\nparameters:")[0] for fit in fits], unit=usual)

    def sides(self, x: Floats, threads: int | None) -> tuple[Predictions, Predictions]:
        """How far below and above its prediction each label tends to lie."""
        low, high = (raw_scores(lightgbm.Booster(model_str=text), x, threads) for text in self.trees)
        return (np.maximum(-low, 0) + SHARED_SPREAD) * self.unit, (np.maximum(high, 0) + SHARED_SPREAD) * self.unit


class Calibration(BaseModel):
    version: int = 1
    scores: list[float] = []
    """Ascending, from predictions for examples that the predicting fit had not learned from."""
    spread: Spread | None = None

    @classmethod
    def start(cls, learner: Learner, problem: Problem, train: Examples, resources: Resources) -> Self:
        is_number = problem.target.kind is Kind.REGRESSION
        return cls(spread=Spread.fit(learner, problem, train, resources) if is_number else None)

    def extended(
        self, learner: Learner, problem: Problem, held: Examples, predictions: Predictions, resources: Resources
    ) -> Self:
        """With the scores of examples that `learner` had not learned from when it made these predictions."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(held.labels))[:MAX_SCORES])
        held, predictions = held[chosen], predictions[chosen]
        labels = problem.target.encode(held.labels)
        if self.spread:
            sides = self.spread.sides(_inputs(learner, problem, held, predictions), resources.threads)
            scores = conformal.interval_scores(labels, predictions, *sides)
        else:
            scores = conformal.set_scores(labels, predictions)
        return self.model_copy(update={"scores": sorted(self.scores + scores.tolist())})

    def columns(
        self,
        learner: Learner,
        problem: Problem,
        examples: Examples,
        predictions: Predictions,
        coverage: float,
        resources: Resources,
    ) -> dict[str, Any]:
        """`lower` and `upper`, or `prediction_set`. Each row depends on its own example alone."""
        within, target = conformal.reach(self.scores, coverage), problem.target
        if self.spread:
            below, above = self.spread.sides(_inputs(learner, problem, examples, predictions), resources.threads)
            return {"lower": target.bound(predictions - within * below), "upper": predictions + within * above}
        classes = np.array(target.classes or [0, 1], dtype=object)
        members = [classes[row].tolist() for row in conformal.sets(predictions, within)]
        return {"prediction_set": pd.Series(members, dtype=object)}

    def reached(
        self,
        learner: Learner,
        problem: Problem,
        examples: Examples,
        predictions: Predictions,
        coverage: float | None,
        resources: Resources,
    ) -> dict[str, Any]:
        """For a scorecard: the share of labels that are held, and at what size. Empty if that cannot be said."""
        coverage, labels = coverage or USUAL_COVERAGE, problem.target.encode(examples.labels)
        try:
            within = conformal.reach(self.scores, coverage)
        except ModelError as error:
            note(str(error))
            return {}
        found = {"coverage": coverage, "calibration_examples": len(self.scores)}
        if not self.spread:
            members = conformal.sets(predictions, within)
            covered = float(conformal.at_labels(members, labels).mean())
            return found | {"covered": covered, "mean_set_size": float(members.sum(axis=1).mean())}
        lower, upper = self.columns(learner, problem, examples, predictions, coverage, resources).values()
        held = (lower <= labels) & (labels <= upper)
        same = np.sort(np.abs(labels - predictions))[max(held.sum() - 1, 0)]
        constant = predictions + same - problem.target.bound(predictions - same)
        widths = {"mean_width": float(np.mean(upper - lower)), "constant_width": float(constant.mean())}
        return found | {"covered": float(held.mean()), **widths}


def _inputs(learner: Learner, problem: Problem, examples: Examples, predictions: Predictions) -> Floats:
    """The prediction, and the learner's own aggregates if it has any: it has just computed them."""
    parts = getattr(learner, "parts", {"": learner}).values()
    features: FeatureSet | None = next(filter(None, (getattr(part, "features", None) for part in parts)), None)
    own = [aggregated.matrix(problem, features, examples)] if features else []
    return np.column_stack([predictions.astype(np.float32), *own])

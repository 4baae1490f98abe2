"""One LightGBM model on a matrix of aggregates, grown a few trees at a time."""

import math
from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit, softmax

from reldl.inputs.columns import Floats
from reldl.models.learner import Resources
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Kind

Doubles = NDArray[np.float64]


class Recipe(BaseModel):
    columns: list[int]
    """The features that it reads."""
    columns_a_tree: int
    leaves: int
    extra_trees: bool
    """Thresholds are drawn at random, which gives smoother fits."""
    learning_rate: float
    rounds: int = 0


def predictions_from(target: Target, raw: Doubles) -> Predictions:
    """From the sum of the trees. A median is learned on an arcsinh scale, where a heavy tail is within reach."""
    if target.kind is Kind.BINARY:
        return expit(raw)
    if target.kind is Kind.MULTICLASS:
        return softmax(raw, axis=1)
    return target.center + target.spread * (raw if target.statistic == "mean" else np.sinh(raw.clip(-30, 30)))


def raw_scores(booster: lightgbm.Booster, x: Floats, threads: int | None, **options: Any) -> Doubles:
    if not len(x):
        classes = booster.num_model_per_iteration()
        return np.empty((0, classes) if classes > 1 else 0)
    return np.asarray(booster.predict(x, raw_score=True, num_threads=threads or 0, **options))


def select(x: Floats, columns: Sequence[int]) -> Floats:
    """LightGBM needs a column, even where the data has nothing to learn from."""
    if not len(columns):
        return np.zeros((len(x), 1), dtype=np.float32)
    return x if len(columns) == x.shape[1] else x.take(columns, axis=1)


class Growing:
    def __init__(
        self,
        target: Target,
        recipe: Recipe,
        data: tuple[Floats, Doubles, Doubles],
        categories: set[int],
        resources: Resources,
    ) -> None:
        """`data` holds the features, the labels from `Target.encode`, and a weight for each example."""
        x, labels, weights = data
        self._weights, self._rate = weights / weights.mean(), recipe.learning_rate
        self._is_median = target.kind is Kind.REGRESSION and target.statistic == "median"
        if target.kind is Kind.REGRESSION:
            labels = (labels - target.center) / target.spread
        self._labels = np.arcsinh(labels) if self._is_median else labels
        objectives = {Kind.BINARY: "binary", Kind.MULTICLASS: "multiclass", Kind.REGRESSION: "regression"}
        settings = {
            "objective": "none" if self._is_median else objectives[target.kind],
            "num_class": max(len(target.classes), 1),
            "learning_rate": recipe.learning_rate,
            "num_leaves": recipe.leaves,
            "extra_trees": recipe.extra_trees,
            "feature_fraction": min(recipe.columns_a_tree / max(len(recipe.columns), 1), 0.8),
            "min_data_in_leaf": int(np.clip(len(x) // 40, 2, 30)),
            "bagging_fraction": min(0.7, max(50_000 / len(x), 0.3)),
            "bagging_freq": 1,
            "lambda_l2": min(10, len(x) / 200),
            "cat_smooth": min(50, len(x) / 50),
            "cat_l2": 50,
            "min_data_per_group": int(np.clip(len(x) // 40, 2, 100)),
            "max_bin": 63 if recipe.extra_trees else 255,
            "bin_construct_sample_cnt": max(len(x) // 10, 4000),
            "feature_pre_filter": False,
            "enable_bundle": False,
            "metric": "none",
            "seed": resources.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": resources.threads or 0,
            "verbosity": -1,
        }
        dataset = lightgbm.Dataset(
            select(x, recipe.columns),
            self._labels,
            weight=self._weights,
            categorical_feature=[i for i, column in enumerate(recipe.columns) if column in categories],
            params=settings,
        )
        self.booster, self.rounds = lightgbm.Booster(settings, dataset), 0

    def grow(self) -> None:
        self.booster.update(fobj=self._towards_median if self._is_median else None)
        self.rounds += 1

    def _towards_median(self, raw: Doubles, _: lightgbm.Dataset) -> tuple[Doubles, Doubles]:
        """A smooth absolute error that starts out nearly squared, so that the first trees take long steps.

        Large predictions weigh more, since an error on the arcsinh scale costs more there.
        """
        width, errors = max(0.1, 3 * math.exp(-self._rate * self.rounds)), raw - self._labels
        weights = self._weights * (1 + raw * raw / 2)
        return weights * errors * max(width, 0.5) / np.sqrt(errors * errors + width * width), weights

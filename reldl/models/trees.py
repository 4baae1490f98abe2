"""Gradient-boosted trees on the aggregates.

There are two sets. The smooth one draws few features a tree and random thresholds, which suits noisy behaviour. The
sharp one splits exactly, on the features that the first found useful, which suits rules. Validation weighs them.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import lightgbm
import numpy as np

from reldl.aggregates.features import FeatureSet
from reldl.models import aggregated, blend
from reldl.models.backtests import backtests
from reldl.models.boosting import Growing, Recipe, predictions_from, raw_scores, select
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.stages import in_shares
from reldl.notes import progress
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples
from reldl.training import ranks

MAX_TREES = 1200
"""In one set. A task with many classes has a tree a class in each round, and up to eight times as many."""
CHECK_EVERY = 20
LEAST_GAIN = 0.01
"""Times the learning rate: the share of the loss that more trees must save, to be worth their time in prediction."""
SHARP_FEATURES = 40
MAX_HELD_OUT = 30_000


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    share: float
    booster: lightgbm.Booster


@dataclass(frozen=True)
class Trees(Learner):
    features: FeatureSet
    members: tuple[Member, ...]

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        features, target = aggregated.fit_features(problem, train), problem.target
        train = aggregated.affordable(problem, features, train, resources)
        folds = backtests(problem.task, train, val.sample(MAX_HELD_OUT))
        labels, width = target.encode(Examples.join([held for _, held in folds]).labels), len(features.names)

        rate, leaves = (0.05, 15) if len(train) < 100_000 else (0.15, 31)
        smooth = Recipe(
            columns=list(range(width)), columns_a_tree=40, leaves=leaves, extra_trees=True, learning_rate=rate
        )
        first, first_held = _choose_rounds(problem, features, smooth, folds, resources.share(0.65))
        useful = np.argsort(-first.booster.feature_importance("gain"), kind="stable")[: min(SHARP_FEATURES, width)]
        sharp = Recipe(columns=sorted(useful), columns_a_tree=20, leaves=leaves, extra_trees=False, learning_rate=0.1)
        if time.monotonic() > resources.deadline:
            return cls(features, (first,))
        second, second_held = _choose_rounds(problem, features, sharp, folds, resources)
        share = blend.choose_share(target, labels, first_held, second_held, default=0)
        members = (replace(first, share=1 - share), replace(second, share=share))
        return cls(features, tuple(member for member in members if member.share))

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """A set that cannot be grown again in the time that is left stays as it was."""
        examples, members = aggregated.affordable(problem, self.features, examples, resources), []
        for member in self.members:
            rounds = member.recipe.rounds
            if time.monotonic() < resources.deadline:
                growing = _start(problem, self.features, member.recipe, examples, resources)
                with progress("Refitting trees", rounds) as update:
                    while growing.rounds < rounds and time.monotonic() < resources.deadline:
                        ranks.current().pulse()
                        growing.grow()
                        update(growing.rounds, "")
                if growing.rounds >= 0.8 * rounds:
                    member = replace(member, booster=_finished(growing.booster))
            members.append(member)
        return replace(self, members=tuple(members))

    @in_shares
    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        x = aggregated.matrix(problem, self.features, examples)
        raws = [raw_scores(m.booster, select(x, m.recipe.columns), resources.threads) for m in self.members]
        return np.sum(
            [m.share * predictions_from(problem.target, raw) for m, raw in zip(self.members, raws, strict=True)], axis=0
        )

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        state = {"members": [{"recipe": m.recipe.model_dump(), "share": m.share} for m in self.members]}
        files = {f"trees-{i}.txt": member.booster.model_to_string().encode() for i, member in enumerate(self.members)}
        return state, {**files, aggregated.FILE: self.features.model_dump_json().encode()}

    @classmethod
    def restore(cls, target: Target, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        members = [
            Member(Recipe(**m["recipe"]), m["share"], lightgbm.Booster(model_str=files[f"trees-{i}.txt"].decode()))
            for i, m in enumerate(state["members"])
        ]
        return cls(FeatureSet.model_validate_json(files[aggregated.FILE]), tuple(members))


def _start(problem: Problem, features: FeatureSet, recipe: Recipe, examples: Examples, resources: Resources) -> Growing:
    x = aggregated.matrix(problem, features, examples, keep=True)
    data = (x, problem.target.encode(examples.labels), aggregated.recency(examples))
    return Growing(problem.target, recipe, data, set(features.categorical), resources)


def _finished(booster: lightgbm.Booster, rounds: int | None = None) -> lightgbm.Booster:
    """Just the trees, as they are saved, without the training data."""
    return lightgbm.Booster(model_str=booster.model_to_string(rounds).partition("\nparameters:")[0])


def _choose_rounds(
    problem: Problem, features: FeatureSet, recipe: Recipe, folds: list[tuple[Examples, Examples]], resources: Resources
) -> tuple[Member, Predictions]:
    """Grow a model for each fold side by side. Returns the first at their best round, and what all predicted then."""
    target = problem.target
    models = [_start(problem, features, recipe, train, resources) for train, _ in folds]
    held = [select(aggregated.matrix(problem, features, val, keep=True), recipe.columns) for _, val in folds]
    labels = target.encode(Examples.join([val for _, val in folds]).labels)
    most = min(MAX_TREES, max(8 * MAX_TREES // max(len(target.classes), 1), CHECK_EVERY))
    raw, best, best_loss, best_rounds, rounds = np.zeros(()), np.zeros(()), math.inf, 0, 0
    with progress("Growing trees", most) as update:
        while rounds < min(most, 1.25 * best_rounds + 3 * CHECK_EVERY):
            before = [model.booster.current_iteration() for model in models]
            for _ in range(CHECK_EVERY):
                ranks.current().pulse()
                for model in models:
                    model.grow()
                rounds += 1
                if late := time.monotonic() > resources.deadline:
                    break
            raw = raw + np.concatenate(
                [
                    raw_scores(model.booster, x, resources.threads, start_iteration=start)
                    for model, x, start in zip(models, held, before, strict=True)
                ]
            )
            loss = blend.losses(target, labels, predictions := predictions_from(target, raw)).mean()
            if loss < best_loss * (1 - LEAST_GAIN * recipe.learning_rate):
                best, best_loss, best_rounds, kept = predictions, loss, rounds, models[0].booster.current_iteration()
            update(rounds, f"best validation loss {best_loss:.4g}")
            if late:
                break
    return Member(recipe.model_copy(update={"rounds": best_rounds}), 1.0, _finished(models[0].booster, kept)), best

"""The second stage: LightGBM on labelled pairs, and the choice of the aggregates that it reads."""

import math
import time

import lightgbm
import numpy as np

from reldl.aggregates.features import FeatureSet
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import interactions_of
from reldl.models.recommenders.pairs import Aggregates, Pairs, indexes
from reldl.notes import note, progress
from reldl.ranking.columns import only
from reldl.tasks.task import Examples

PATIENCE = 40
PRIOR = -2.5
"""The log odds that the trees add to."""
PILOT_PAIRS, PILOT_TREES, KEPT_AGGREGATES = 30_000, 60, 16


def choose_aggregates(problem: Problem, train: list[Pairs], val: list[Pairs], resources: Resources) -> Aggregates:
    """A small model picks the most useful of hundreds. They stay if they lower such a model's validation loss."""
    empty = FeatureSet(unit=interactions_of(problem).horizon, parts=[], names=[], categorical=[])
    none = Aggregates(of_entities=empty, of_items=empty)
    if time.monotonic() > resources.deadline:
        note("The budget leaves no time for the entities' and items' aggregates, so the ranker does without.")
        return none
    pairs, held, (entities, items) = _sample(train), _sample(val), indexes(problem)
    every = Aggregates(
        of_entities=FeatureSet.fit(entities, Examples.unlabelled(pairs.entities, pairs.cutoffs)),
        of_items=FeatureSet.fit(items, Examples.unlabelled(pairs.items, pairs.cutoffs)),
    )
    pilot, _ = grow(dataset(problem, every, [pairs]), PILOT_TREES, resources.share(0.4))
    gains, first_item = pilot.feature_importance("gain")[pairs.features.shape[1] :], len(every.of_entities.names)
    kept = np.sort(np.argsort(-gains, kind="stable")[: min(KEPT_AGGREGATES, (gains > 0).sum())])
    best = Aggregates(
        of_entities=only(every.of_entities, entities, kept[kept < first_item].tolist()),
        of_items=only(every.of_items, items, (kept[kept >= first_item] - first_item).tolist()),
    )

    def loss(option: Aggregates) -> float:
        data, check = (dataset(problem, option, [some]) for some in (pairs, held))
        return grow(data, 2 * PILOT_TREES, resources.share(0.5), check)[1]

    return min((none, best), key=loss)


def dataset(problem: Problem, aggregates: Aggregates, parts: list[Pairs]) -> lightgbm.Dataset:
    """The starting scores make up for the false pairs that were dropped, so the trees learn the true odds."""
    pairs = Pairs.join(parts)
    x, shift = np.hstack([pairs.features, aggregates.compute(problem, pairs)]), pairs.features.shape[1]
    categorical = [shift + i for i in aggregates.categorical]
    return lightgbm.Dataset(x, pairs.labels, init_score=PRIOR - np.log(pairs.shares), categorical_feature=categorical)


def grow(
    data: lightgbm.Dataset,
    rounds: int,
    resources: Resources,
    check: lightgbm.Dataset | None = None,
    smooth: bool = True,
) -> tuple[lightgbm.Booster, float]:
    """With `check`, as many trees as give it the least log loss, and that loss.

    `smooth` suits few pairs: it draws thresholds at random, where exact ones would single out one item at one cutoff.
    """
    size, width = np.asarray(data.data).shape
    data.params = {
        "objective": "binary",
        "learning_rate": 0.1 if smooth else 0.08,
        "num_leaves": 12 if smooth else 31,
        "extra_trees": smooth,
        "feature_fraction": min(max(30 / width, 0.15), 0.5),
        "min_data_in_leaf": int(np.clip(size // 300, 2, 200)),
        "lambda_l2": 20,
        "cat_smooth": 50,
        "cat_l2": 100,
        "max_cat_threshold": 8,
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "enable_bundle": False,
        "seed": resources.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": resources.threads or 0,
        "verbosity": -1,
    }
    booster, best_loss, best = lightgbm.Booster(data.params, data), math.inf, 1
    if check is not None:
        check.params = data.params
        booster.add_valid(check.set_reference(data), "val")
    with progress("Growing the ranker", rounds) as update:
        for grown in range(1, rounds + 1):
            booster.update()
            loss = -grown if check is None else booster.eval_valid()[0][2]
            best_loss, best = (loss, grown) if loss < best_loss - 1e-5 else (best_loss, best)
            update(grown, "")
            if grown - best >= PATIENCE or (grown >= 10 and time.monotonic() > resources.deadline):
                break
    return lightgbm.Booster(model_str=booster.model_to_string(best).partition("\nparameters:")[0]), best_loss


def _sample(parts: list[Pairs]) -> Pairs:
    share = PILOT_PAIRS / max(sum(len(part.items) for part in parts), 1)
    return Pairs.join([part.sample(share) for part in parts[::-1]])

"""The default recommender: candidates from several cheap sources, put in order by gradient-boosted trees."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import lightgbm
import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from reldl.aggregates.features import FeatureSet
from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.models.boosting import raw_scores
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders import pairs as first_stage
from reldl.models.recommenders.base import EmbeddingRecommender, interactions_of
from reldl.models.recommenders.pairs import Aggregates, Pairs
from reldl.notes import progress
from reldl.ranking.columns import Traits, only
from reldl.ranking.factors import WIDTH
from reldl.ranking.lists import ItemSets, Ranked, Wanted, by_cutoff
from reldl.tasks.task import Examples

MAX_TREES, PATIENCE = 300, 30
PILOT_PAIRS, PILOT_TREES, KEPT_AGGREGATES = 30_000, 60, 16
"""A small first model picks, of hundreds of aggregates, those that add most to what the candidates bring along."""
SIFTING_TREES, FINALISTS = 25, 4
"""The first trees score every candidate, and the rest only the best few times k."""


class Design(BaseModel):
    traits: Traits
    aggregates: Aggregates
    miss_share: float
    """The share of false candidates that training keeps."""


@dataclass(frozen=True)
class TwoStage(EmbeddingRecommender):
    """A score is the estimated probability that the entity has the item in the window, given that it has any."""

    design: Design
    booster: lightgbm.Booster
    candidates: dict[str, Any]
    """Their recall on validation."""

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        traits = Traits.choose(interactions_of(problem), int(train.cutoffs.max()))
        miss_share = float(np.clip(first_stage.MAX_PAIRS / (150 * len(train)), 0.2, 1))
        parts = first_stage.labelled_pairs(problem, traits, train, miss_share, resources.share(0.3))
        held = first_stage.labelled_pairs(problem, traits, val, miss_share, resources.share(0.1))
        recall = first_stage.candidate_recall(problem, traits, val)
        aggregates = _choose_aggregates(problem, parts, resources)
        data, check = (_dataset(problem, aggregates, some) for some in (parts, held))
        booster = _grow(data, MAX_TREES, resources.share(0.8), check.set_reference(data))
        return cls(Design(traits=traits, aggregates=aggregates, miss_share=miss_share), booster, recall)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Trees that cannot be grown again in the time that is left stay as they were."""
        if time.monotonic() > resources.deadline:
            return self
        design, rounds = self.design, self.booster.current_iteration()
        parts = first_stage.labelled_pairs(problem, design.traits, examples, design.miss_share, resources.share(0.1))
        booster = _grow(_dataset(problem, design.aggregates, parts), rounds, resources)
        is_cut_short = time.monotonic() > resources.deadline and booster.current_iteration() < 0.8 * rounds
        return self if is_cut_short else replace(self, booster=booster)

    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        ranked, (entities, items) = Ranked.empty(len(examples), wanted.k), first_stage.indexes(problem)
        design, size, done = self.design, interactions_of(problem).item_count, 0
        with progress("Ranking", len(examples)) as update:
            for cutoff, places in by_cutoff(examples.cutoffs):
                rows, known = examples.rows[places], np.zeros(size, dtype=bool)
                of_entities = design.aggregates.of_entities.compute(entities, rows, examples.cutoffs[places])
                of_items = np.empty((size, len(design.aggregates.of_items.names)), dtype=np.float32)
                for some, candidates in first_stage.propose(problem, design.traits, rows, cutoff, wanted):
                    found = candidates.items
                    new = np.unique(found.items[~known[found.items]])
                    of_items[new] = design.aggregates.of_items.compute(items, new, np.full(len(new), cutoff))
                    known[new] = True
                    x = np.hstack([candidates.features, of_entities[some[found.owners]], of_items[found.items]])
                    ranked.put(places[some], self._order(found, x, wanted.k, resources))
                    update(done := done + len(some), "")
        return ranked

    def _order(self, found: ItemSets, x: Floats, k: int, resources: Resources) -> Ranked:
        raw = raw_scores(self.booster, x, resources.threads, num_iteration=SIFTING_TREES)
        if self.booster.current_iteration() > SIFTING_TREES:
            best = ItemSets(found.starts, np.arange(len(raw))).best(raw, FINALISTS * max(k, 10)).items
            kept = np.bincount(best[best >= 0], minlength=len(raw)) > 0
            rest = raw_scores(self.booster, x[kept], resources.threads, start_iteration=SIFTING_TREES)
            found, raw = found.where(kept), raw[kept] + rest
        ranked = found.best(raw, k)
        return Ranked(ranked.items, expit(ranked.scores + math.log(self.design.miss_share)))

    def embed_entities(self, problem: Problem, examples: Examples, resources: Resources) -> Floats:
        vectors = np.empty((len(examples), WIDTH), dtype=np.float32)
        for cutoff, places in by_cutoff(examples.cutoffs):
            vectors[places] = self._vectors(problem, cutoff)[0][examples.rows[places]]
        return vectors

    def embed_items(self, problem: Problem, items: Rows, cutoff: int, resources: Resources) -> Floats:
        return self._vectors(problem, cutoff)[1][items]

    def _vectors(self, problem: Problem, cutoff: int) -> tuple[Floats, Floats]:
        return first_stage.signals_at(problem, self.design.traits, cutoff)[0].vectors

    def summary(self) -> dict[str, Any]:
        return {"candidates": self.candidates}

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        files = {"ranker.txt": self.booster.model_to_string(), "design.json": self.design.model_dump_json()}
        return {"candidates": self.candidates}, {name: text.encode() for name, text in files.items()}

    @classmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        booster = lightgbm.Booster(model_str=files["ranker.txt"].decode())
        return cls(Design.model_validate_json(files["design.json"]), booster, state["candidates"])


def _choose_aggregates(problem: Problem, parts: list[Pairs], resources: Resources) -> Aggregates:
    share = PILOT_PAIRS / max(sum(len(part.items) for part in parts), 1)
    pairs, (entities, items) = Pairs.join([part.sample(share) for part in parts[::-1]]), first_stage.indexes(problem)
    every = Aggregates(
        of_entities=FeatureSet.fit(entities, Examples.unlabelled(pairs.entities, pairs.cutoffs)),
        of_items=FeatureSet.fit(items, Examples.unlabelled(pairs.items, pairs.cutoffs)),
    )
    pilot = _grow(_dataset(problem, every, [pairs]), PILOT_TREES, resources.share(0.2), pilot=True)
    gains = pilot.feature_importance("gain")[pairs.features.shape[1] :]
    kept = np.sort(np.argsort(-gains, kind="stable")[: min(KEPT_AGGREGATES, (gains > 0).sum())])
    first_item = len(every.of_entities.names)
    return Aggregates(
        of_entities=only(every.of_entities, entities, kept[kept < first_item].tolist()),
        of_items=only(every.of_items, items, (kept[kept >= first_item] - first_item).tolist()),
    )


def _dataset(problem: Problem, aggregates: Aggregates, parts: list[Pairs]) -> lightgbm.Dataset:
    pairs = Pairs.join(parts)
    x, shift = np.hstack([pairs.features, aggregates.compute(problem, pairs)]), pairs.features.shape[1]
    return lightgbm.Dataset(x, pairs.labels, categorical_feature=[shift + i for i in aggregates.categorical])


def _grow(
    data: lightgbm.Dataset,
    rounds: int,
    resources: Resources,
    check: lightgbm.Dataset | None = None,
    pilot: bool = False,
) -> lightgbm.Booster:
    """With `check`, as many trees as give it the least log loss."""
    size = len(data.data)
    settings = {
        "objective": "binary",
        "learning_rate": 0.1 if size > 100_000 or pilot else 0.05,
        "num_leaves": 15 if size < 200_000 else 48,
        "feature_fraction": 0.2 if pilot else 0.35,
        "min_data_in_leaf": int(np.clip(size // 300, 2, 200)),
        "lambda_l2": 20,
        "cat_smooth": 50,
        "cat_l2": 100,
        "max_cat_threshold": 8,
        "max_bin": 63,
        "bin_construct_sample_cnt": 50_000,
        "enable_bundle": False,
        "seed": resources.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": resources.threads or 0,
        "verbosity": -1,
    }
    data.params = settings
    booster, best_loss, best = lightgbm.Booster(settings, data), math.inf, 1
    if check is not None:
        check.params = settings
        booster.add_valid(check, "val")
    with progress("Growing the ranker", rounds) as update:
        for grown in range(1, rounds + 1):
            booster.update()
            loss = -grown if check is None else booster.eval_valid()[0][2]
            best_loss, best = (loss, grown) if loss < best_loss - 1e-5 else (best_loss, best)
            update(grown, "")
            if grown - best >= PATIENCE or (grown >= 10 and time.monotonic() > resources.deadline):
                break
    return lightgbm.Booster(model_str=booster.model_to_string(best).partition("\nparameters:")[0])

"""The default recommender: candidates from several cheap sources, put in order by gradient-boosted trees."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import lightgbm
import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.models.boosting import raw_scores
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders import pairs as first_stage
from reldl.models.recommenders.base import EmbeddingRecommender, interactions_of, list_length
from reldl.models.recommenders.pairs import Aggregates
from reldl.models.recommenders.ranker import PRIOR, choose_aggregates, dataset, grow
from reldl.notes import note, progress
from reldl.ranking.baselines import BASELINES
from reldl.ranking.columns import Traits
from reldl.ranking.factors import WIDTH
from reldl.ranking.judge import Judge
from reldl.ranking.lists import ItemSets, Ranked, Wanted, by_cutoff
from reldl.tasks.task import Examples

MAX_TREES = 300
FEW_PAIRS = 100_000
SIFTING_TREES, FINALISTS = 25, 4
"""The first trees score every candidate, and the rest only the best few times k."""


class Design(BaseModel):
    traits: Traits
    aggregates: Aggregates
    miss_share: float
    """The share that training keeps of the false candidates that are no contenders."""
    smooth: bool
    fallback: Literal["popular", "history"] | None = None
    """The baseline that beat the ranker on validation, if one did."""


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
        miss_share = float(np.clip(first_stage.MAX_PAIRS / (300 * len(train)), 0.1, 1))
        choosing = resources.share(0.6)
        parts = first_stage.labelled_pairs(problem, traits, train, miss_share, resources.share(0.3))
        held = first_stage.labelled_pairs(problem, traits, val, miss_share, resources.share(0.1))
        recall = first_stage.candidate_recall(problem, traits, val)
        aggregates = choose_aggregates(problem, parts, held, choosing)
        data, check = (dataset(problem, aggregates, some) for some in (parts, held))
        smooth = sum(len(part.items) for part in parts) < FEW_PAIRS
        booster, _ = grow(data, MAX_TREES, resources.share(0.8), check, smooth)
        design = Design(traits=traits, aggregates=aggregates, miss_share=miss_share, smooth=smooth)
        return cls(design, booster, recall)._or_baseline(problem, val.sample(first_stage.EXAMPLES_A_CUTOFF), resources)

    def _or_baseline(self, problem: Problem, val: Examples, resources: Resources) -> Self:
        """Where a few cutoffs decide all labels alike, as a calendar does, trees can do worse than counting."""
        interactions, wanted = interactions_of(problem), Wanted(list_length(problem))
        judge = Judge(interactions, val, wanted.k)
        theirs = {name: judge.map(lists(interactions, val, wanted)) for name, lists in BASELINES.items()}
        best = max(theirs, key=theirs.__getitem__)
        if (ours := judge.map(self.recommend(problem, val, wanted, resources))) >= theirs[best]:
            return self
        note(
            f"On val, the ranker's map of {ours:.4g} is below that of `{best}`, so the model gives that baseline's "
            "lists and scores. The ranker still serves --exclude-seen."
        )
        return replace(self, design=self.design.model_copy(update={"fallback": best}))

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Trees that cannot be grown again in the time that is left stay as they were."""
        if time.monotonic() > resources.deadline:
            return self
        design, rounds = self.design, self.booster.current_iteration()
        parts = first_stage.labelled_pairs(problem, design.traits, examples, design.miss_share, resources.share(0.1))
        booster, _ = grow(dataset(problem, design.aggregates, parts), rounds, resources, smooth=design.smooth)
        is_cut_short = time.monotonic() > resources.deadline and booster.current_iteration() < 0.8 * rounds
        return self if is_cut_short else replace(self, booster=booster)

    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        if self.design.fallback and not wanted.exclude_seen:
            return BASELINES[self.design.fallback](interactions_of(problem), examples, wanted)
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
        return Ranked(ranked.items, expit(ranked.scores + PRIOR))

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
        return {"candidates": self.candidates, "fallback": self.design.fallback}

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        files = {"ranker.txt": self.booster.model_to_string(), "design.json": self.design.model_dump_json()}
        return {"candidates": self.candidates}, {name: text.encode() for name, text in files.items()}

    @classmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        booster = lightgbm.Booster(model_str=files["ranker.txt"].decode())
        return cls(Design.model_validate_json(files["design.json"]), booster, state["candidates"])

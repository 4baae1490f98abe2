"""Ranks an entity's items as the tails of a relation, with any scoring function."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy
import torch

from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.evaluation.ranking import score_lists
from reldl.inputs.columns import Floats
from reldl.kg.batches import Batches
from reldl.kg.losses import Objective
from reldl.kg.ranking.facts import HABITS, SIDES, Market
from reldl.kg.scoring import scorer_class
from reldl.kg.scoring.base import DistanceScorer, Scorer
from reldl.kg.scoring.transr import TransR
from reldl.kg.settings import Settings
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import EmbeddingRecommender, interactions_of, list_length
from reldl.nn.ranking.parts import BIAS_SCALE
from reldl.ranking.lists import by_cutoff
from reldl.ranking.snapshot import Snapshot
from reldl.ranking.top import top_k
from reldl.ranking.vocabulary import Vocabulary
from reldl.tasks.cutoffs import window_ends
from reldl.tasks.task import Examples
from reldl.training.adagrad import Adagrad
from reldl.training.loop import Schedule, train
from reldl.training.runtime import torch_job

VECTORS = "vectors.safetensors"
VALIDATION_EXAMPLES = 1024
POPULARITY_WEIGHTS = (0.0, 0.3, 1.0, 3.0)
ROUNDS, PATIENCE = 10, 3
STEPS_PER_ROUND = (15, 100)
"""An epoch, within these bounds."""
SETTINGS = Settings(learning_rate=0.1, regularization=0.02, dropout=0, batch_size=256, tails_per_question=16)


@dataclass(frozen=True)
class Choice:
    """What validation decides."""

    relation: str
    popularity: float
    """The weight of the log of an item's recent events, which is added to its score."""
    steps: int = 0


@dataclass(frozen=True, eq=False)
class GraphRecommender(EmbeddingRecommender):
    """Learns the graph as it stood when the last training window ended. It never reads the training labels."""

    vocabularies: dict[str, Vocabulary]
    vectors: dict[str, Floats]
    """For each side, by slot. Slot 0 is the mean."""
    choice: Choice

    scoring: ClassVar[str]

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        return cls._learned(problem, train, val.sample(VALIDATION_EXAMPLES), resources)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """From the start, for as many steps as validation chose."""
        if time.monotonic() > resources.deadline:
            return self
        return self._learned(problem, examples, self.choice, resources)

    def embed_entities(self, problem: Problem, examples: Examples, resources: Resources) -> Floats:
        found = np.empty((len(examples), self.vectors["entities"].shape[1]), np.float32)
        for cutoff, places in by_cutoff(examples.cutoffs):
            found[places] = self._embed(problem, "entities", examples.rows[places], cutoff)
        return _with_column(found, self.choice.popularity * BIAS_SCALE)

    def embed_items(self, problem: Problem, items: Rows, cutoff: int, resources: Resources) -> Floats:
        return _with_column(self._embed(problem, "items", items, cutoff), _popularity(problem, cutoff)[items])

    def summary(self) -> dict[str, Any]:
        return asdict(self.choice)

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        files = {f"{side}.parquet": vocabulary.dump() for side, vocabulary in self.vocabularies.items()}
        return self.summary(), {**files, VECTORS: safetensors.numpy.save(self.vectors)}

    @classmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        vocabularies = {side: Vocabulary.restore(files[f"{side}.parquet"]) for side in SIDES}
        vectors = safetensors.numpy.load(files[VECTORS])
        return cls(vocabularies, vectors, Choice(**state))

    def _embed(self, problem: Problem, side: str, rows: Rows, cutoff: int) -> Floats:
        """A row with no vector of its own takes the mean of those that share a category or an event with it."""
        market = _market(problem, cutoff)
        if (key := (self, side)) not in problem.cache:
            problem.cache[key] = self.vocabularies[side].slots(problem.task.db, market.tables[side])
        slots, vectors = problem.cache[key], self.vectors[side]
        found = vectors[slots[rows]]
        if len(strangers := np.flatnonzero(slots[rows] == 0)):
            links, known = market.neighbours(side).astype(np.float64), np.flatnonzero(slots)
            sizes = links[known].sum(axis=0)
            means = links[known].T @ vectors[slots[known]] / sizes.clip(1)[:, None]
            own = links[rows[strangers]]
            found[strangers] = (own @ means + vectors[0]) / (own @ (sizes > 0) + 1)[:, None]
        return found

    @classmethod
    def _learned(cls, problem: Problem, seen: Examples, guide: Examples | Choice, resources: Resources) -> Self:
        """`guide` is the examples to validate on, or what they decided before."""
        db, config, interactions = problem.task.db, problem.config, interactions_of(problem)
        market = _market(problem, int(window_ends(problem.task, np.max(seen.cutoffs))[0]), config.history)
        streams = {"entities": interactions.by_entity, "items": interactions.by_item}
        vocabularies = {
            side: Vocabulary.fit(db, table, market.snapshot.counts(streams[side]), config.vectors)
            for side, table in market.tables.items()
        }
        slots = {side: vocabularies[side].slots(db, table) for side, table in market.tables.items()}
        graph = market.graph(slots)
        if not (graph.train[:, 1] == 0).any():
            raise TaskError(
                f"{cls.scoring} learns from rows of {problem.task.entity} and of {interactions.items} that have two "
                "events or more before validation, and none are linked. Use the model auto, or raise `vectors`."
            )
        kind, sizes = scorer_class(cls.scoring), [vocabularies[side].size - 1 for side in SIDES]
        settings = SETTINGS.model_copy(update={"dim": 2 * config.channels, "negatives": config.negatives})
        batches = Batches(graph, settings, resources.seed)
        with torch_job(resources.device, resources.threads, resources.seed) as device:
            scorer = kind(len(graph.entities), 2 * len(graph.relations), settings.dim).to(device)
            losses, optimizer = (
                map(Objective(scorer, batches, device), batches.after(0)),
                Adagrad(scorer.parameters()),
            )
            per_round = int(np.clip(batches.per_epoch, *STEPS_PER_ROUND))
            rounds = -(-guide.steps // per_round) if isinstance(guide, Choice) else ROUNDS
            schedule = Schedule(per_round, rounds, PATIENCE, settings.learning_rate, deadline=resources.deadline)
            schedule = replace(schedule, clip=None, average_every=5, status=lambda loss: f"best MAP {-loss:.4f}")
            if isinstance(guide, Choice):
                train(scorer, losses, schedule, None, "Refitting", optimizer=optimizer)
                return cls(vocabularies, _vectors(scorer, sizes, guide.relation), guide)

            def precision(choice: Choice) -> float:
                return _precision(problem, guide, slots, _vectors(scorer, sizes, choice.relation), choice.popularity)

            def validate() -> float:
                return -max(precision(Choice(relation, 0)) for relation in HABITS)

            steps = train(scorer, losses, schedule, validate, "Training", optimizer=optimizer)
            choice = max((Choice(*pair, steps) for pair in product(HABITS, POPULARITY_WEIGHTS)), key=precision)
            return cls(vocabularies, _vectors(scorer, sizes, choice.relation), choice)


def _market(problem: Problem, cutoff: int, history: int = 64) -> Market:
    return Market(Snapshot(interactions_of(problem), cutoff, history))


@torch.no_grad()
def _vectors(scorer: Scorer, sizes: list[int], habit: str) -> dict[str, Floats]:
    """Vectors whose dot products order the items as the scoring function does.

    For a distance, that is -|q - t|^2 = 2 q.t - |t|^2, less a term that is the same for every item.
    """
    (entities, items), relation = scorer.vectors()[: sum(sizes)].split(sizes), list(HABITS).index(habit)
    relations = torch.full((max(sizes),), relation, device=items.device)
    queries = scorer.query(entities, relations[: len(entities)])
    if isinstance(scorer, TransR):
        items = items @ scorer.projection[relation].T
    if isinstance(scorer, DistanceScorer):
        queries = torch.cat([2 * queries, queries.new_full((len(queries), 1), BIAS_SCALE)], dim=1)
        items = torch.cat([items, -items.square().sum(1, keepdim=True) / BIAS_SCALE], dim=1)
    sides = zip(SIDES, (queries, items), strict=True)
    return {side: torch.cat([rows.mean(0, keepdim=True), rows]).cpu().numpy() for side, rows in sides}


def _popularity(problem: Problem, cutoff: int) -> Floats:
    """Small, to spare the items' similarity. The entities' column makes up for it."""
    return (np.log1p(_market(problem, cutoff).snapshot.popularity[:, 1]) / BIAS_SCALE).astype(np.float32)


def _with_column(vectors: Floats, column: Floats | float) -> Floats:
    return np.column_stack([vectors, np.broadcast_to(column, len(vectors))]).astype(np.float32)


def _precision(
    problem: Problem, val: Examples, slots: dict[str, Rows], vectors: dict[str, Floats], popularity: float
) -> float:
    """MAP, of lists of the items that have a vector, with their popularity when validation begins."""
    labels, rows = interactions_of(problem).labels(val), np.flatnonzero(slots["items"])
    entities = _with_column(vectors["entities"][slots["entities"][val.rows]], popularity * BIAS_SCALE)
    items = _with_column(vectors["items"][slots["items"][rows]], _popularity(problem, int(val.cutoffs.min()))[rows])
    lists = top_k(entities, items, rows, list_length(problem))
    return score_lists(labels.hold(np.arange(len(val))[:, None], lists.items), labels.sizes)["map"] or 0.0


class ComplExRecommender(GraphRecommender):
    scoring = "complex"


class DistMultRecommender(GraphRecommender):
    scoring = "distmult"


class RotatERecommender(GraphRecommender):
    scoring = "rotate"


class TransERecommender(GraphRecommender):
    scoring = "transe"


class TransRRecommender(GraphRecommender):
    scoring = "transr"

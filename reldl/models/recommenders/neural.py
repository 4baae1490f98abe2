"""What the graph models for ranking share: training, saving, and reading the database as at a cutoff."""

import copy
import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.graph.plan import make_plan
from reldl.inputs.batches import Batch, Batcher, Layout
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import EmbeddingRecommender, Recommender, interactions_of
from reldl.models.recommenders.lessons import Lesson, Pairs, batches, contrast, lessons_of
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.losses import LOSSES, Contrast, rank_loss
from reldl.nn.ranking.parts import RankingNetwork
from reldl.ranking import negatives
from reldl.ranking.lists import blocks, by_cutoff
from reldl.ranking.snapshot import Snapshot
from reldl.ranking.vocabulary import Vocabulary
from reldl.tasks.task import Examples
from reldl.training.loop import Schedule, train
from reldl.training.runtime import torch_job

N = TypeVar("N", bound=RankingNetwork)

WEIGHTS = "network.safetensors"
VALIDATION_EXAMPLES = 768
"""Early stopping looks at no more than this many."""
ITEM_BLOCK = 8192
VALIDATION_NEGATIVES = 4096
BPR_NEGATIVES = 128
"""BPR's cost is that of positives times negatives, so it draws no more than this many."""
SNAPSHOT_ROOM = 40_000_000
"""Snapshots are kept for later steps, up to this many nodes and events in all."""


class Scene:
    """One model's view of one database."""

    def __init__(self, problem: Problem, model: "NeuralRecommender[Any]") -> None:
        self.problem, self.interactions = problem, (interactions := interactions_of(problem))
        db, tables = problem.task.db, _tables(problem)
        self.slots = {side: vocabulary.slots(db, tables[side]) for side, vocabulary in model.vocabularies.items()}
        self._layouts = model.layouts
        size = sum(map(db.size, tables.values())) + len(interactions.by_entity.rows)
        snapshot = partial(Snapshot, interactions, history=model.config.history)
        self.at = lru_cache(min(max(SNAPSHOT_ROOM // max(size, 1), 1), 64))(snapshot)

    def batch(self, name: str, rows: Rows, cutoff: int) -> Batch:
        layout, cache = self._layouts[name], self.problem.cache
        if layout.digest not in cache:
            cache[layout.digest] = Batcher(self.problem.graph, layout)
        return cache[layout.digest](rows, np.full(len(rows), cutoff))


@dataclass(frozen=True, eq=False)
class NeuralRecommender(Recommender, Generic[N]):
    config: NetworkConfig
    layouts: dict[str, Layout]
    vocabularies: dict[str, Vocabulary]
    network: N
    steps: int = 0

    keyed: ClassVar[tuple[str, ...]] = ("items",)
    """Which of "entities" and "items" have vectors of their own."""
    batch_size: ClassVar[int]
    steps_per_round: ClassVar[int]
    rounds: ClassVar[int] = 10

    @classmethod
    def _layouts(cls, problem: Problem, train: Examples) -> dict[str, Layout]:
        """How it reads the columns of the tables that it needs."""
        return {}

    @classmethod
    @abstractmethod
    def _network(cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> N: ...

    @abstractmethod
    def _scores(
        self, network: N, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows, round_: int
    ) -> tuple[Tensor, Pairs | None]:
        """[entities, items], and any pairs of its own choice. Training rounds count from 0, and validation is 0."""

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        vocabularies = cls._vocabularies(problem, problem.config, train)
        with torch_job("cpu", resources.threads, resources.seed):
            layouts = cls._layouts(problem, train)
            network = cls._network(layouts, _sizes(vocabularies), problem.config)
        untrained = cls(problem.config, layouts, vocabularies, network)
        return untrained._trained(problem, train, val.sample(VALIDATION_EXAMPLES), resources)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Goes on for a third as long again. What has become frequent since gets a vector of its own."""
        if time.monotonic() > resources.deadline:
            return self
        vocabularies, network = self._vocabularies(problem, self.config, examples), copy.deepcopy(self.network)
        for side, vocabulary in vocabularies.items():
            slots, sources = vocabulary.slots(problem.task.db, _tables(problem)[side]), np.zeros(vocabulary.size, int)
            sources[slots[slots > 0]] = self._scene(problem).slots[side][slots > 0]
            network.vectors(side).rearrange(sources)
        return replace(self, vocabularies=vocabularies, network=network)._trained(problem, examples, None, resources)

    def summary(self) -> dict[str, Any]:
        return {"loss": self.config.loss, "steps": self.steps}

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        layouts = {name: layout.model_dump(mode="json") for name, layout in self.layouts.items()}
        files = {f"{side}.parquet": vocabulary.dump() for side, vocabulary in self.vocabularies.items()}
        files[WEIGHTS] = safetensors.torch.save(self.network.state_dict())
        return {"config": self.config.model_dump(mode="json"), "layouts": layouts, "steps": self.steps}, files

    @classmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        config = NetworkConfig.model_validate(state["config"])
        layouts = {name: Layout.model_validate(layout) for name, layout in state["layouts"].items()}
        vocabularies = {side: Vocabulary.restore(files[f"{side}.parquet"]) for side in cls.keyed}
        with torch_job("cpu", None, 0):
            network = cls._network(layouts, _sizes(vocabularies), config)
        network.load_state_dict(safetensors.torch.load(files[WEIGHTS]))
        return cls(config, layouts, vocabularies, network, state["steps"])

    @classmethod
    def _vocabularies(cls, problem: Problem, config: NetworkConfig, examples: Examples) -> dict[str, Vocabulary]:
        interactions, db, tables = interactions_of(problem), problem.task.db, _tables(problem)
        last = Snapshot(interactions, int(examples.cutoffs.max()), config.history)
        streams = {"entities": interactions.by_entity, "items": interactions.by_item}
        return {
            side: Vocabulary.fit(db, tables[side], last.counts(streams[side]), config.vectors) for side in cls.keyed
        }

    def _trained(self, problem: Problem, examples: Examples, val: Examples | None, resources: Resources) -> Self:
        lessons, weights = lessons_of(interactions_of(problem), examples)
        if not lessons:
            raise TaskError(
                f"No training label is a row of {interactions_of(problem).items} that existed at its cutoff, so there "
                "is nothing to learn from. Check that table's time column, or use a shorter window."
            )
        # A batch is at most a cutoff's examples, and a round is at most about two passes over the data.
        size = min(self.batch_size, max(map(len, lessons)))
        per_round = int(np.clip(2 * sum(map(len, lessons)) // size, 10, self.steps_per_round))
        rounds = self.rounds if val else math.ceil(self.steps / 3 / per_round)
        checks = [
            lesson[part]
            for lesson in (lessons_of(interactions_of(problem), val)[0] if val else [])
            for part in np.array_split(np.arange(len(lesson)), math.ceil(len(lesson) / max(size, 256)))
        ]
        scene, softmax = Scene(problem, self), self.config.loss == "softmax"  # BPR cannot correct for uneven draws
        count = self.config.negatives if softmax else min(self.config.negatives, BPR_NEGATIVES)
        rng = np.random.default_rng(0)
        draws = [_draw(scene.at(lesson.cutoff), lesson, VALIDATION_NEGATIVES, True, rng) for lesson in checks]
        with torch_job(resources.device, resources.threads, resources.seed) as device:
            network = copy.deepcopy(self.network).to(device)

            def losses() -> Iterator[Tensor]:
                rng = np.random.default_rng(resources.seed)
                for step, lesson in enumerate(batches(lessons, weights, size, rng), self.steps):
                    drawn = _draw(scene.at(lesson.cutoff), lesson, count, softmax, rng)
                    yield LOSSES[self.config.loss](self._contrast(network, scene, lesson, drawn, step // per_round))

            def validate() -> float:
                pairs = zip(checks, draws, strict=True)
                found = [float(rank_loss(self._contrast(network, scene, *pair, 0))) for pair in pairs]
                return float(np.average(found, weights=list(map(len, checks))))

            schedule = Schedule(per_round, rounds, 3, self.config.learning_rate, deadline=resources.deadline)
            steps = train(network, losses(), schedule, validate if checks else None, "Training" if val else "Refitting")
        return replace(self, network=network.cpu(), steps=steps if val else self.steps)

    def _contrast(self, network: N, scene: Scene, lesson: Lesson, drawn: negatives.Draw, round_: int) -> Contrast:
        scores, pairs = self._scores(network, scene, scene.at(lesson.cutoff), lesson.entities, drawn.items, round_)
        return contrast(lesson, drawn, scores, pairs)

    def _scene(self, problem: Problem) -> Scene:
        if self not in problem.cache:
            problem.cache[self] = Scene(problem, self)
        return problem.cache[self]

    @contextmanager
    def _predicting(self, problem: Problem, resources: Resources) -> Iterator[tuple[N, Scene]]:
        """In double precision. Once rounded, a result is then the same whichever others are computed with it."""
        with torch_job(resources.device, resources.threads, resources.seed) as device, torch.no_grad():
            yield copy.deepcopy(self.network).to(device, torch.float64).eval(), self._scene(problem)


class NeuralEmbedding(NeuralRecommender[N], EmbeddingRecommender):
    """A network that gives each entity and each item a vector."""

    block_sizes: ClassVar[tuple[int, int]] = (512, ITEM_BLOCK)
    """How many entities, and how many items, are embedded at once."""

    @abstractmethod
    def _vectors(
        self, network: N, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows
    ) -> tuple[Tensor, Tensor]:
        """Of some entities and some items, without the term for popularity. Either may be none."""

    def _final(
        self, network: N, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows
    ) -> tuple[Tensor, Tensor]:
        return network.with_bias(*self._vectors(network, scene, snapshot, entities, items), snapshot.popularity[items])

    def _scores(
        self, network: N, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows, round_: int
    ) -> tuple[Tensor, Pairs | None]:
        queries, keys = self._final(network, scene, snapshot, entities, items)
        return queries @ keys.T, None

    def embed_entities(self, problem: Problem, examples: Examples, resources: Resources) -> Floats:
        with self._predicting(problem, resources) as (network, scene):
            groups = list(by_cutoff(examples.cutoffs)) or [(0, examples.rows)]
            found = [
                rounded(self._final(network, scene, scene.at(cutoff), examples.rows[part], part[:0])[0])
                for cutoff, places in groups
                for part in in_blocks(places, self.block_sizes[0])
            ]
        return np.concatenate(found)[np.argsort(np.concatenate([places for _, places in groups]))]

    def embed_items(self, problem: Problem, items: Rows, cutoff: int, resources: Resources) -> Floats:
        with self._predicting(problem, resources) as (network, scene):
            parts = in_blocks(items, self.block_sizes[1])
            return np.concatenate([rounded(self._final(network, scene, scene.at(cutoff), p[:0], p)[1]) for p in parts])


def in_blocks(rows: Rows, size: int) -> list[Rows]:
    """At least one block, so that a result has its width even with no rows."""
    return list(blocks(rows, size)) or [rows]


def rounded(values: Tensor) -> Floats:
    return values.float().cpu().numpy()


def fit_layout(problem: Problem, table: str, rows: Rows, train: Examples, depth: int, fanout: int) -> Layout:
    """How to read rows like these, with what lies around them. With no rows, it reads their own columns alone."""
    config, graph, until = problem.config, problem.graph, int(train.cutoffs.max())
    plan = make_plan(graph, table, rows, np.full(len(rows), until), depth, fanout) if len(rows) else ()
    reading = (config.sampling, config.lookback_micros, config.text_model)
    return Layout.fit(graph, table, plan, until, interactions_of(problem).horizon, *reading)


def _draw(
    snapshot: Snapshot, lesson: Lesson, count: int, by_popularity: bool, rng: np.random.Generator
) -> negatives.Draw:
    if (key := ("chances", by_popularity)) not in snapshot.cache:
        present = snapshot.interactions.available(snapshot.cutoff)
        snapshot.cache[key] = negatives.chances(snapshot, present, by_popularity)
    return negatives.draw(lesson.labels, snapshot.cache[key], count, rng)


def _tables(problem: Problem) -> dict[str, str]:
    return {"entities": problem.task.entity, "items": interactions_of(problem).items}


def _sizes(vocabularies: Mapping[str, Vocabulary]) -> dict[str, int]:
    return {side: vocabulary.size for side, vocabulary in vocabularies.items()}

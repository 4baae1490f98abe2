"""What a model for ranking tasks has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import Ranked, Wanted, blocks, by_cutoff
from reldl.ranking.top import top_k
from reldl.tasks.task import Examples

BLOCK = 8192
"""Entities that are embedded at once."""


class Recommender(ABC):
    """A fitted model. Row numbers differ between databases, so whatever it learns of one item it keeps by key."""

    @classmethod
    @abstractmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        """Learn from `train` and the events up to the end of its last window, making every choice on `val`."""

    @abstractmethod
    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """A model with the same choices, fitted on `examples`: its own training set and later ones."""

    @abstractmethod
    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked: ...

    @abstractmethod
    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its state for the manifest, and its files by name."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self: ...

    def summary(self) -> dict[str, Any]:
        """What it chose, for the scorecard."""
        return {}


class EmbeddingRecommender(Recommender):
    """Scores a pair by the dot product of two vectors."""

    @abstractmethod
    def embed_entities(self, problem: Problem, examples: Examples, resources: Resources) -> Floats:
        """[examples, width], each as at its own cutoff."""

    @abstractmethod
    def embed_items(self, problem: Problem, items: Rows, cutoff: int, resources: Resources) -> Floats:
        """[items, width], as at one cutoff."""

    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        interactions, ranked = interactions_of(problem), Ranked.empty(len(examples), wanted.k)
        for cutoff, places in by_cutoff(examples.cutoffs):
            if not len(items := np.flatnonzero(interactions.available(cutoff, wanted))):
                continue
            vectors = self.embed_items(problem, items, cutoff, resources)
            for some in blocks(places, BLOCK):
                seen = interactions.had(examples.rows[some], cutoff) if wanted.exclude_seen else None
                entities = self.embed_entities(problem, examples[some], resources)
                ranked.put(some, top_k(entities, vectors, items, wanted.k, seen))
        return ranked


def check_rankable(problem: Problem, train: Examples) -> None:
    """Refuse a target whose values are never there to be ranked, such as the events' own keys."""
    interactions, some = interactions_of(problem), train.sample(10_000)
    labels = interactions.labels(some)
    known = labels.where(labels.items >= 0)
    if not (problem.task.db.times(interactions.items)[known.items] <= some.cutoffs[known.owners]).any():
        raise TaskError(
            f"No item in the training labels was in {interactions.items} at its cutoff, so no list could hold it. "
            "LIST_DISTINCT takes a column whose values come up again and again, such as a product's key."
        )


def list_length(problem: Problem) -> int:
    """The task's k."""
    return vars(problem.task)["top_k"]


def interactions_of(problem: Problem) -> Interactions:
    if "interactions" not in problem.cache:
        problem.cache["interactions"] = Interactions.of(problem.task, problem.graph)
    return problem.cache["interactions"]

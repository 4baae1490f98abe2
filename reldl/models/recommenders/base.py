"""What a model for ranking tasks has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import Ranked, Wanted
from reldl.tasks.task import Examples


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


def interactions_of(problem: Problem) -> Interactions:
    if "interactions" not in problem.cache:
        problem.cache["interactions"] = Interactions.of(problem.task, problem.graph)
    return problem.cache["interactions"]

"""The two baselines, as models that can be saved and served. They count at each cutoff and learn nothing."""

from collections.abc import Mapping
from typing import Any, Self

from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import Recommender, interactions_of
from reldl.ranking import baselines
from reldl.ranking.lists import Ranked, Wanted
from reldl.tasks.task import Examples


class _Counting(Recommender):
    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        return cls()

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        return self

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        return {}, {}

    @classmethod
    def restore(cls, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        return cls()


class Popular(_Counting):
    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        return baselines.popular(interactions_of(problem), examples, wanted)


class History(_Counting):
    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        return baselines.history(interactions_of(problem), examples, wanted)

"""A learner's predictions for variants of one entity."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reldl.aggregates.features import FeatureSet
from reldl.aggregates.parts import Index
from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.explain.copies import Change, copied
from reldl.explain.reach import Node, Reach, feature_paths, plan_paths
from reldl.graph.plan import Path
from reldl.models import aggregated
from reldl.models.learner import Learner, Problem, Resources
from reldl.notes import note
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples, Kind


def parts_of(learner: Learner) -> list[tuple[Any, float]]:
    """The learners in a blend, each with its share."""
    if (parts := getattr(learner, "parts", None)) is None:
        return [(learner, 1.0)]
    return [(part, vars(learner)["shares"][name]) for name, part in parts.items()]


class Rescorer:
    def __init__(self, learner: Learner, problem: Problem, example: Examples, resources: Resources) -> None:
        self._learner, self._example, self._resources = learner, example, resources
        self.reach = Reach(problem, set(_paths(learner, problem)), int(example.rows[0]), int(example.cutoffs[0]))
        self.prediction = problem.target.bound(learner.predict(problem, example, resources))[0]
        self.is_exact = all(level.is_whole for level in self.reach.levels.values())
        """Whether all its rows can be copied, and its plain copy has got the entity's own prediction each time."""

    def __call__(self, removed: Sequence[Collection[Node]], changes: Sequence[Change] = ()) -> Predictions:
        """A prediction for each variant. `changes` apply to the last."""
        target, learner = self.reach.problem.target, self._learner
        with copied(self.reach, [(), *removed], changes) as (problem, examples):
            if not self.is_exact:
                learner = self._made_up(learner, problem, examples[:1])
            found = target.bound(learner.predict(problem, examples, self._resources))
        if self.is_exact and np.allclose(found[0], self.prediction, rtol=1e-5, atol=1e-6 * target.spread):
            return found[1:]
        self.is_exact = False
        note("The predictions with other rows are estimates: this entity's surroundings could be copied only in part.")
        shifted = target.bound(found[1:] + (self.prediction - found[0]))
        return shifted if target.kind is Kind.REGRESSION else shifted.clip(0, 1)

    def _made_up(self, learner: Any, copies: Problem, plain: Examples) -> Learner:
        """The learner, with aggregates that make up for the rows that were too many to copy."""
        if hasattr(learner, "parts"):
            return replace(learner, parts={n: self._made_up(part, copies, plain) for n, part in learner.parts.items()})
        if (features := learner.features) is None:
            return learner
        lacking = aggregated.matrix(self.reach.problem, features, self._example)[0]
        lacking = np.nan_to_num(lacking - features.compute(aggregated.index_of(copies), plain.rows, plain.cutoffs)[0])
        lacking[features.categorical] = 0
        return replace(learner, features=_Shifted(**dict(features), shifts=lacking.tolist()))


class _Shifted(FeatureSet):
    shifts: list[float]

    def compute(self, index: Index, rows: Rows, cutoffs: Times, dtype: type[np.floating] = np.float32) -> NDArray[Any]:
        return super().compute(index, rows, cutoffs, dtype) + np.array(self.shifts, dtype=dtype)


def _paths(learner: Learner, problem: Problem) -> Iterator[Path]:
    for part, _ in parts_of(learner):
        if part.features is not None:
            yield from feature_paths(problem, part.features)
        if hasattr(part, "layout"):
            yield from plan_paths(part.layout.plan)

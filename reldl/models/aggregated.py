"""Aggregates as the input of a learner. The learners of one problem share them, so each is computed once."""

import math
import time
from typing import Any

import numpy as np
import pandas as pd

from reldl.aggregates.features import FeatureSet
from reldl.aggregates.parts import Index
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.notes import note
from reldl.tasks.task import Examples

FILE = "aggregates.json"
MAX_CELLS = 64_000_000
"""Examples times features in a training matrix. Past that, the examples are sampled."""
BUDGET_SHARE = 0.3
"""Of the time that is left, the most that goes to the training examples' aggregates."""


def index_of(problem: Problem) -> Index:
    return problem.cache.setdefault("index", Index(problem.graph, problem.task))


def fit_features(problem: Problem, train: Examples) -> FeatureSet:
    key = ("features", len(train), hash(train.rows.tobytes()), hash(train.cutoffs.tobytes()))
    if key not in problem.cache:
        problem.cache[key] = FeatureSet.fit(index_of(problem), train)
    return problem.cache[key]


def matrix(problem: Problem, features: FeatureSet, examples: Examples, keep: bool = False) -> Floats:
    """[examples, features]. With `keep`, later calls reuse the rows; otherwise only the next call does."""
    return _pool(problem, features).get(examples, keep)


def affordable(problem: Problem, features: FeatureSet, examples: Examples, resources: Resources) -> Examples:
    """The training examples, or as many as memory and the budget allow, favouring the recent ones.

    An example's priority depends on its position alone, so a refit takes mostly those whose aggregates are known.
    """
    pool = _pool(problem, features)
    priority = np.log(np.random.default_rng(0).random(len(examples))) / recency(examples)
    order = np.argsort(-priority, kind="stable")[: MAX_CELLS // max(len(features.names), 100)]
    if math.isfinite(resources.deadline):
        now, count = time.monotonic(), 0
        stop = now + (resources.deadline - now) * BUDGET_SHARE
        # Small steps, since known examples cost nothing and so say nothing of how long the next ones take.
        while count < len(order) and (not count or time.monotonic() < stop):
            step = int(np.clip(count // 2, 2048, max(len(order) // 25, 2048)))
            pool.get(examples[order[count : count + step]], keep=True)
            count += step
        order = order[: max(count, pool.size)]
    if len(order) < len(examples):
        limit = "the budget" if math.isfinite(resources.deadline) else "memory"
        note(f"To keep within {limit}, training takes a sample of its {len(examples):,} examples, mostly recent ones.")
    return examples[np.sort(order)]


def recency(examples: Examples) -> np.ndarray:
    """A weight for each example that grows from near 0 at the first cutoff to 1 at the last."""
    return np.searchsorted(np.sort(examples.cutoffs), examples.cutoffs, side="right") / len(examples) + 0.02


def _pool(problem: Problem, features: FeatureSet) -> "_Pool":
    if features.digest not in problem.cache:
        problem.cache[features.digest] = _Pool(index_of(problem), features)
    return problem.cache[features.digest]


class _Pool:
    def __init__(self, index: Index, features: FeatureSet) -> None:
        self._index, self._features = index, features
        self._kept: list[tuple[pd.Index, Floats]] = []
        self._last: tuple[Any, Floats] | None = None
        self.size = 0

    def get(self, examples: Examples, keep: bool) -> Floats:
        pairs = (examples.rows.tobytes(), examples.cutoffs.tobytes())
        if self._last and self._last[0] == pairs and not keep:
            return self._last[1]
        found = np.empty((len(examples), len(self._features.names)), dtype=np.float32)
        missing = np.ones(len(examples), dtype=bool)
        keys = pd.MultiIndex.from_arrays([examples.rows, examples.cutoffs]) if keep or self._kept else None
        for known, values in self._kept:
            places = known.get_indexer(keys)
            found[places >= 0], missing[places >= 0] = values[places[places >= 0]], False
        if missing.any():
            found[missing] = values = self._features.compute(
                self._index, examples.rows[missing], examples.cutoffs[missing]
            )
            if keep and keys is not None:
                first = ~keys[missing].duplicated()
                self._kept.append((keys[missing][first], values if first.all() else values[first]))
                self.size += int(first.sum())
        self._last = None if keep else (pairs, found)
        return found

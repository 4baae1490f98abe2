"""Scores a recommender's lists against labels: in all, on repeats, and on items that are new to the entity."""

from collections.abc import Callable

import numpy as np

from reldl.evaluation.metrics import Scores
from reldl.evaluation.ranking import score_lists
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import Ranked, Wanted
from reldl.tasks.task import Examples


class Judge:
    def __init__(self, interactions: Interactions, examples: Examples, k: int) -> None:
        self._k, self._each = k, np.arange(len(examples))[:, None]
        self._true, self._had = interactions.labels(examples), interactions.had(examples.rows, examples.cutoffs)
        self._repeats = self._true.where(self._had.hold(self._true.owners, self._true.items)).sizes
        self._catalogue = sum(map(interactions.available, np.unique(examples.cutoffs).tolist())) > 0

    def map(self, lists: Ranked) -> float:
        return score_lists(self._true.hold(self._each, lists.items), self._true.sizes)["map"] or 0.0

    def scores(self, recommend: Callable[[Wanted], Ranked], lists: Ranked | None = None) -> Scores:
        """`lists` is what `recommend` gives with no restriction, if that is known already.

        Repeats are scored on the part of each list that the entity has had. First-time items are scored on a list of
        their own, made without what it has had, since the usual list may have no room for any.
        """
        items = (lists or recommend(Wanted(self._k))).items
        hits, had = self._true.hold(self._each, items), self._had.hold(self._each, items)
        repeats = np.take_along_axis(hits & had, np.argsort(~had, axis=1, kind="stable"), axis=1)
        new = self._true.hold(self._each, recommend(Wanted(self._k, exclude_seen=True)).items)
        parts = {
            "repeat": score_lists(repeats, self._repeats),
            "first_time": score_lists(new, self._true.sizes - self._repeats),
        }
        return {
            **score_lists(hits, self._true.sizes),
            "coverage": len(np.unique(items[items >= 0])) / max(int(np.sum(self._catalogue)), 1),
            **{f"{part}_{name}": value for part, scores in parts.items() for name, value in scores.items()},
        }

"""The trees' contributions. Both kinds add up exactly to the prediction, less that of an average training example.

Shapley values (Lundberg et al., "From local explanations to global understanding with explainable AI for trees", 2020)
share credit fairly. Decision paths credit each split with the change that it made, at the cost of a prediction.
"""

from functools import cached_property, partial
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse
from scipy.special import softmax

from reldl.aggregates.kernels import Doubles
from reldl.database.database import Rows
from reldl.explain.effects import Effects, Method, secant
from reldl.inputs.columns import Floats
from reldl.models import aggregated
from reldl.models.boosting import predictions_from, select
from reldl.models.learner import Problem, Resources
from reldl.models.trees import Trees
from reldl.tasks.task import Examples, Kind

CELLS_AT_ONCE = 4_000_000


class Contributions:
    """A booster's raw scores, split among its features."""

    def __init__(self, booster: lightgbm.Booster, method: Method, threads: int | None) -> None:
        self._booster, self._method, self._threads = booster, method, threads or 0
        self.classes, self.width = booster.num_model_per_iteration(), booster.num_feature() + 1

    def __call__(self, x: Floats) -> Doubles:
        """[examples, classes, features + 1]. The last is the average score."""
        if self._method != "fast":
            found = np.asarray(self._booster.predict(x, pred_contrib=True, num_threads=self._threads))
        else:
            firsts, of_leaves = self._leaves
            leaves = np.asarray(self._booster.predict(x, pred_leaf=True, num_threads=self._threads)).reshape(len(x), -1)
            starts = np.arange(len(x) + 1) * len(firsts)
            shape = (len(x), of_leaves.shape[0])
            found = (
                sparse.csr_array((np.ones(leaves.size), (leaves + firsts).ravel(), starts), shape) @ of_leaves
            ).toarray()
        return found.reshape(len(x), self.classes, self.width)

    @cached_property
    def _leaves(self) -> tuple[Rows, sparse.csr_array]:
        """Each tree's first leaf, and for each leaf what the splits on the way to it added."""
        firsts, entries = [0], []  # type: ignore[var-annotated]

        def descend(node: dict[str, Any], offset: int, added: list[tuple[int, float]]) -> None:
            if "split_feature" not in node:
                entries.extend((firsts[-1] + node.get("leaf_index", 0), offset + j, value) for j, value in added)
                return
            for child in (node["left_child"], node["right_child"]):
                descend(child, offset, [*added, (node["split_feature"], child["mean"] - node["mean"])])

        for i, tree in enumerate(self._booster.dump_model()["tree_info"]):
            _average(root := tree["tree_structure"])
            descend(root, i % self.classes * self.width, [(self.width - 1, root["mean"])])
            firsts.append(firsts[-1] + tree["num_leaves"])
        leaves, columns, values = zip(*entries, strict=True)
        shape = (firsts[-1], self.classes * self.width)
        return np.array(firsts[:-1]), sparse.csr_array((values, (leaves, columns)), shape=shape)


class TreeAttribution:
    def __init__(self, trees: Trees, problem: Problem, method: Method, resources: Resources) -> None:
        self._trees, self._problem = trees, problem
        self._inputs = trees.features.describe(aggregated.index_of(problem))
        self._members = problem.cache.setdefault(
            ("contributions", id(trees), method, resources.threads),
            [Contributions(member.booster, method, resources.threads) for member in trees.members],
        )

    def __call__(self, examples: Examples, classes: Rows) -> Effects:
        x = aggregated.matrix(self._problem, self._trees.features, examples)
        effects, predictions = np.zeros(x.shape), np.zeros(len(x))
        for member, contributions in zip(self._trees.members, self._members, strict=True):
            columns, step = (
                member.recipe.columns,
                max(CELLS_AT_ONCE // (contributions.classes * contributions.width), 1),
            )
            for some in (slice(start, start + step) for start in range(0, len(x), step)):
                found, predicted = self._on_predictions(contributions(select(x[some], columns)), classes[some])
                effects[some, columns] += member.share * found[:, : len(columns)]
                predictions[some] += member.share * predicted
        return Effects(self._inputs, effects, x, predictions)

    def _on_predictions(self, found: Doubles, classes: Rows) -> tuple[Doubles, Doubles]:
        """Scales contributions by the mean slope of the prediction, on the way from the average score to this one."""
        target, raw, start = self._problem.target, found.sum(axis=2), found[:, :, -1]
        if target.kind is not Kind.MULTICLASS:
            link = partial(predictions_from, target)
            return found[:, 0] * secant(link, raw[:, 0], (raw - start)[:, 0])[:, None], link(raw[:, 0])
        slopes, chosen = np.zeros(raw.shape), np.arange(raw.shape[1]) == classes[:, None]
        for point, weight in zip(*np.polynomial.legendre.leggauss(32), strict=True):
            shares = softmax(start + (raw - start) * (point + 1) / 2, axis=1)
            slopes += weight / 2 * shares[chosen][:, None] * (chosen - shares)
        return np.einsum("ec,ecf->ef", slopes, found), softmax(raw, axis=1)[chosen]


def _average(node: dict[str, Any]) -> float:
    """Gives each node the mean of its leaves, by their training examples. Returns how many those are."""
    if "split_feature" not in node:
        node["mean"] = node["leaf_value"]
        return node.get("leaf_count", 0) or 1e-9
    left, right = _average(node["left_child"]), _average(node["right_child"])
    node["mean"] = (left * node["left_child"]["mean"] + right * node["right_child"]["mean"]) / (left + right)
    return left + right

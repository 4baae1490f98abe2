"""Effects for a learner of any kind. Those of a blend are its parts', by their shares."""

from dataclasses import replace

import numpy as np

from reldl.aggregates.kernels import Doubles
from reldl.database.database import Rows
from reldl.explain.effects import Attribution, Effects, Method, secant
from reldl.explain.rescoring import parts_of
from reldl.models import blend
from reldl.models.learner import Learner, Problem, Resources
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples

METHODS = {
    ("trees", False): "Shapley values of the trees",
    ("trees", True): "the trees' decision paths",
    ("network", False): "GNNExplainer",
    ("network", True): "gradients of the network",
}


class Attributor:
    def __init__(self, learner: Learner, problem: Problem, method: Method, resources: Resources) -> None:
        self._learner, self._shares = learner, [share for _, share in parts_of(learner)]
        self._parts: list[Attribution] = []
        self.methods = []
        for part, _ in parts_of(learner):
            if hasattr(part, "network"):
                from reldl.explain.network import NetworkAttribution  # only a model with a network loads torch

                self._parts.append(NetworkAttribution(part, problem, method, resources))
                self.methods.append(METHODS["network", method != "masks"])
            else:
                from reldl.explain.trees import TreeAttribution

                self._parts.append(TreeAttribution(part, problem, method, resources))
                self.methods.append(METHODS["trees", method == "fast"])

    def __call__(self, examples: Examples, predictions: Predictions) -> Effects:
        """In a multiclass task, the effects are on the probability of each example's predicted class."""
        classes = predictions.argmax(axis=1) if predictions.ndim == 2 else np.zeros(len(examples), dtype=np.int64)
        found = [part(examples, classes) for part in self._parts]
        widest = max(found, key=lambda part: len(part.inputs))  # the parts share their aggregates, which come first
        effects, mixed = np.zeros(widest.effects.shape), np.zeros(len(examples))
        for part, share in zip(found, self._shares, strict=True):
            effects[:, : len(part.inputs)] += share * part.effects
            mixed += share * part.predictions
        if getattr(self._learner, "slope", 1) != 1:
            effects *= self._calibration(mixed, effects.sum(axis=1), classes)[:, None]
        return replace(widest, effects=effects, predictions=focus(predictions, classes))

    def _calibration(self, mixed: Doubles, moved: Doubles, classes: Rows) -> Doubles:
        center, slope, factors = vars(self._learner)["center"], vars(self._learner)["slope"], np.ones(len(mixed))
        for chosen in np.unique(classes):
            some, middle = classes == chosen, [center[chosen]]
            factors[some] = secant(lambda p, middle=middle: blend.sharpened(p, middle, slope), mixed[some], moved[some])  # type: ignore[misc]
        return factors


def focus(predictions: Predictions, classes: Rows | int) -> Doubles:
    """One number for each example: its prediction, or the probability of the given class."""
    return predictions if predictions.ndim == 1 else predictions[np.arange(len(predictions)), classes]

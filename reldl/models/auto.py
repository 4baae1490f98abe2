"""The default: trees and the GNN on the same aggregates, blended and calibrated on validation."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

from reldl.models import blend
from reldl.models.gnn import GNN
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.stages import fitted, in_shares
from reldl.models.trees import Trees
from reldl.notes import note
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples
from reldl.training import ranks

PARTS: dict[str, type[Learner]] = {"trees": Trees, "gnn": GNN}
SECONDS_FOR_GNN = 3.0
"""With less of the budget than this left after the trees, the GNN is not tried."""


@dataclass(frozen=True)
class Auto(Learner):
    parts: dict[str, Learner]
    shares: dict[str, float]
    center: list[float]
    slope: float

    distributed: ClassVar[bool] = True

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        target, held = problem.target, val.sample(30_000)
        trees = fitted("trees", partial(Trees.fit, problem, train, val, resources.share(0.5)), Trees, problem)
        labels, predictions, share = target.encode(held.labels), trees.predict(problem, held, resources), 0.0
        learners: dict[str, Learner] = {"trees": trees}
        if ranks.current().agreed(resources.deadline - time.monotonic() > SECONDS_FOR_GNN):
            learners["gnn"] = fitted("gnn", partial(GNN.fit, problem, train, val, resources.share(0.75)), GNN, problem)
            theirs = learners["gnn"].predict(problem, held, resources)
            share = blend.choose_share(target, labels, predictions, theirs, default=0.5)
            predictions = blend.mix(predictions, theirs, share)
        else:
            note("The budget leaves no time for the GNN, so the model is the trees alone.")
        shares = {name: value for name, value in (("trees", 1 - share), ("gnn", share)) if value}
        return cls({name: learners[name] for name in shares}, shares, *blend.choose_slope(target, labels, predictions))

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        parts = {}
        for name, part in self.parts.items():
            allowed = resources.share(1 if name == list(self.parts)[-1] else 0.7)
            parts[name] = fitted(name, partial(part.refit, problem, examples, allowed), type(part), problem)
        return replace(self, parts=parts)

    @in_shares
    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        first, *others = (self.shares[name] * p.predict(problem, examples, resources) for name, p in self.parts.items())
        return blend.sharpened(sum(others, first), self.center, self.slope)

    def summary(self) -> dict[str, Any]:
        return {"blend": {name: round(self.shares.get(name, 0.0), 6) for name in PARTS}}

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        dumped = {name: part.dump() for name, part in self.parts.items()}
        state = {"shares": self.shares, "center": self.center, "slope": self.slope}
        files = {file: content for _, own in dumped.values() for file, content in own.items()}
        return {**state, "parts": {name: own for name, (own, _) in dumped.items()}}, files

    @classmethod
    def restore(cls, target: Target, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        parts = {name: PARTS[name].restore(target, own, files) for name, own in state["parts"].items()}
        return cls(parts, state["shares"], state["center"], state["slope"])

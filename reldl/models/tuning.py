"""Searches the network's design space within a budget. Every score is on validation, and none is on test."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reldl.auditing.run import screen
from reldl.errors import ModelError
from reldl.evaluation.metrics import LOWER_IS_BETTER, MAIN_METRIC, score
from reldl.inputs.batches import Batcher
from reldl.models import aggregated
from reldl.models.design_search import Search, Space
from reldl.models.gnn import GNN, PlainGNN
from reldl.models.learner import Problem, Resources
from reldl.nn.config import NetworkConfig
from reldl.nn.conv import LAYERS, layer_class
from reldl.notes import note
from reldl.tasks.splits import check_trainable
from reldl.tasks.target import Target
from reldl.tasks.task import Examples, Kind, Splits, Task

MODELS: dict[str, type[GNN]] = {"gnn": GNN, "gnn-plain": PlainGNN}
HELD_OUT = 4096
"""Trials are scored on at most this many validation examples, the same for all."""
FEWEST_TRIALS = 24
"""A trial stops training after one part in this many of the time for the search."""
SPACE: Space = {
    "layer": tuple(LAYERS),
    "depth": (1, 2),
    "channels": (32, 48, 96),
    "skip": ("sum", "concat", "none"),
    "norm": ("layer", "rms", "none"),
    "learning_rate": (0.002, 0.005, 0.01),
    "dropout": (0.0, 0.1, 0.3),
    "pre_layers": (0, 1, 2),
    "post_layers": (0, 1, 2),
    "fanout": (16, 32, 64),
    "sampling": ("latest", "uniform"),
}
LOOKBACK_HORIZONS = 6


@dataclass(frozen=True)
class Tuned:
    config: NetworkConfig
    report: dict[str, Any]


def check_tunable(model: str) -> None:
    if model not in MODELS:
        raise ModelError(f"Only a network can be tuned, so --model is gnn or gnn-plain, not {model!r}.")


def tune_network(
    task: Task, splits: Splits, model: str, start: NetworkConfig, resources: Resources, statistic: str | None = None
) -> Tuned:
    """The settings that `start` states are held, and the others are searched."""
    check_tunable(model)
    if task.kind is Kind.RANKING:
        raise ModelError("reldl cannot tune ranking models (LIST_DISTINCT). Compare them with `reldl train --model`.")
    check_trainable(task, splits)
    space = _space(task, start)
    target = Target.fit(task.kind, Examples.join([splits.train, splits.val]).labels, statistic)
    problem = Problem.of(task, target, start)
    problem.graph.report_left_out()
    screen(task, splits, problem.graph)
    metric = "rmse" if statistic == "mean" else MAIN_METRIC[task.kind]
    trials = _Trials(problem, MODELS[model], splits.train, splits.val.sample(HELD_OUT), metric, resources)
    trials.prepare(space.get("layer", ()))
    search = Search(space, start, trials.loss, trials.room)
    search.run(resources.seed)

    if cut := sum(trial["cut_short"] for trial in trials.done.values()):
        note(
            f"{cut} of {len(trials.done)} trials stopped at their limit of {trials.limit:.1f} seconds, which favours "
            "designs that learn quickly. A larger --budget raises it."
        )
    if trials.done[start]["cut_short"] and search.best != start:
        note("The start was cut short too, so it may beat the best once both are trained in full. Train both to see.")
    choices = {
        choice: {
            "comparisons": len(search.comparisons[choice]),
            "ranks": [{"value": value, "rank": ranks[value]} for value in sorted(ranks, key=ranks.__getitem__)],
        }
        for choice, ranks in search.ranks().items()
    }
    report = {"task": str(task), "model": model, "metric": metric, "validation_examples": len(trials.val)}
    outcome = {"start": trials.done[start], "best": trials.done[search.best], "choices": choices}
    return Tuned(search.best, {**report, **outcome, "trials": list(trials.done.values())})


def _space(task: Task, start: NetworkConfig) -> Space:
    space = {**SPACE, "lookback": (None, str(task.horizon * LOOKBACK_HORIZONS))} if task.horizon else SPACE
    free = {
        choice: tuple(dict.fromkeys([getattr(start, choice), *values]))  # the start's value first, to win a tie
        for choice, values in space.items()
        if choice not in start.model_fields_set
    }
    if not free:
        raise ModelError("The config states every setting, and those are held. Delete the ones to search from it.")
    return free


@dataclass
class _Trials:
    problem: Problem
    learner: type[GNN]
    train: Examples
    val: Examples
    metric: str
    resources: Resources
    limit: float = 0.0
    done: dict[NetworkConfig, dict[str, Any]] = field(default_factory=dict)

    def prepare(self, layers: Sequence[str]) -> None:
        """Pay the costs that come once, so that no trial is short of time for being the first."""
        for layer in layers:
            layer_class(layer)
        if self.learner.with_aggregates:
            features = aggregated.fit_features(self.problem, self.train)
            aggregated.affordable(self.problem, features, self.train, self.resources)
        self.learner.fit(self.problem, self.train, self.val, replace(self.resources, deadline=time.monotonic()))
        self.limit = (self.resources.deadline - time.monotonic()) / FEWEST_TRIALS
        if self.limit <= 0:
            raise ModelError("The budget ran out while the data was being prepared. Give a larger --budget.")

    def loss(self, config: NetworkConfig) -> float:
        began, problem = time.monotonic(), replace(self.problem, config=config)
        resources = replace(self.resources, deadline=began + self.limit)
        try:
            fitted = self.learner.fit(problem, self.train, self.val, resources)
        except ModelError as error:
            note(f"A trial failed, and ranks last. {error}")
            fitted = None
        cut_short, value = time.monotonic() > resources.deadline, None
        if fitted is not None:
            predictions = problem.target.bound(fitted.predict(problem, self.val, resources))
            if np.isfinite(predictions).all():
                value = score(problem.task.kind, problem.target.encode(self.val.labels), predictions)[self.metric]
        # Each way of sampling has its own copy of the encoded tables. The newest is the likeliest to serve again.
        for key in [key for key, kept in problem.cache.items() if isinstance(kept, Batcher)][:-1]:
            del problem.cache[key]
        self.done[config] = {
            "config": config.model_dump(mode="json"),
            "score": value,
            "seconds": round(time.monotonic() - began, 2),
            "cut_short": cut_short,
        }
        return math.inf if value is None else value if self.metric in LOWER_IS_BETTER else -value

    def room(self) -> float:
        """The next trial is taken to be as slow as any so far, and the later ones to be average."""
        seconds = [max(trial["seconds"], 0.01) for trial in self.done.values()]
        left = self.resources.deadline - time.monotonic() - max(self.limit, *seconds)
        return 1 + left / float(np.mean(seconds))

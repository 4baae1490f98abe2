"""The heterogeneous temporal GNN as a learner."""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from reldl.aggregates.features import FeatureSet
from reldl.database.clock import DAY
from reldl.graph.plan import make_plan
from reldl.inputs.batches import Batcher, Layout
from reldl.inputs.scaling import Scaler
from reldl.models import aggregated
from reldl.models.learner import Learner, Problem, Resources
from reldl.nn.config import NetworkConfig
from reldl.nn.heads import make_head
from reldl.nn.network import Network
from reldl.nn.rows import tensor
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples
from reldl.training.loop import Schedule, train
from reldl.training.runtime import torch_job

WEIGHTS = "network.safetensors"
SCALER = "scaler.json"
MAX_ROUNDS = 24
VALIDATION_EXAMPLES = 4096
"""Early stopping looks at no more than this many."""
PREDICTION_BATCH = 256


@dataclass(frozen=True)
class GNN(Learner):
    config: NetworkConfig
    layout: Layout
    network: Network
    features: FeatureSet | None = None
    scaler: Scaler | None = None
    steps: int = 0

    with_aggregates: ClassVar[bool] = True

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        config, task, features, scaler = problem.config, problem.task, None, None
        plan = make_plan(problem.graph, task.entity, train.rows, train.cutoffs, config.depth, config.fanout)
        unit = task.horizon.micros if task.horizon else 30 * DAY
        with torch_job("cpu", resources.threads, resources.seed):  # a text model runs on torch
            reading = (config.sampling, config.lookback_micros, config.text_model)
            layout = Layout.fit(problem.graph, task.entity, plan, int(train.cutoffs.max()), unit, *reading)
        if cls.with_aggregates:
            features = aggregated.fit_features(problem, train)
            train = aggregated.affordable(problem, features, train, resources)
            numbers = sorted(set(range(len(features.names))) - set(features.categorical))
            scaler = Scaler.fit(aggregated.matrix(problem, features, train, keep=True), numbers)
        with torch_job("cpu", resources.threads, resources.seed):
            untrained = cls(config, layout, _network(layout, config, problem.target, scaler), features, scaler)
        return untrained._trained(problem, train, val.sample(VALIDATION_EXAMPLES), MAX_ROUNDS, resources)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Goes on from the present weights for a third as long again, which costs far less than starting over."""
        if time.monotonic() > resources.deadline:
            return self
        if self.features:
            examples = aggregated.affordable(problem, self.features, examples, resources)
        rounds = math.ceil(self.steps / 3 / _pace(len(examples))[1])
        return self._trained(problem, examples, None, rounds, resources)

    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        # Single-precision sums depend on the batch's size in their last bits. Computing in double precision
        # and rounding keeps a prediction the same whichever entities are scored with it.
        with torch_job(resources.device, resources.threads, resources.seed) as device, torch.no_grad():
            network = copy.deepcopy(self.network).to(device, torch.float64).eval()
            outputs = self._outputs(network, problem, examples, self._aggregates(problem, examples, keep=False))
            predictions = make_head(problem.target).predict(outputs.float().double().cpu()).numpy()
        # So does the last bit of torch's sigmoid and sinh, which treat the end of an array apart.
        mantissas, exponents = np.frexp(predictions)
        return np.ldexp(np.rint(mantissas * 2.0**32), exponents - 32)

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        state = {"config": self.config.model_dump(mode="json"), "layout": self.layout.model_dump(mode="json")}
        files = {WEIGHTS: safetensors.torch.save(self.network.state_dict())}
        if self.features and self.scaler:
            files[aggregated.FILE] = self.features.model_dump_json().encode()
            files[SCALER] = self.scaler.model_dump_json().encode()
        return {**state, "steps": self.steps}, files

    @classmethod
    def restore(cls, target: Target, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        config, layout = NetworkConfig.model_validate(state["config"]), Layout.model_validate(state["layout"])
        features = FeatureSet.model_validate_json(files[aggregated.FILE]) if cls.with_aggregates else None
        scaler = Scaler.model_validate_json(files[SCALER]) if cls.with_aggregates else None
        with torch_job("cpu", None, 0):
            network = _network(layout, config, target, scaler)
        network.load_state_dict(safetensors.torch.load(files[WEIGHTS]))
        return cls(config, layout, network, features, scaler, state["steps"])

    def _trained(
        self, problem: Problem, examples: Examples, val: Examples | None, rounds: int, resources: Resources
    ) -> Self:
        head, (batch_size, steps_per_round) = make_head(problem.target), _pace(len(examples))
        scaled, val_scaled = (self._aggregates(problem, some, keep=True) for some in (examples, val or examples[:0]))
        with torch_job(resources.device, resources.threads, resources.seed) as device:
            network = copy.deepcopy(self.network).to(device)

            def labels(of: Examples) -> Tensor:
                return torch.tensor(problem.target.encode(of.labels), device=device)

            def losses() -> Iterator[Tensor]:
                for chosen in _drawn(examples, batch_size, resources.seed):
                    batch = examples[chosen]
                    yield head.loss(self._outputs(network, problem, batch, scaled[chosen]).double(), labels(batch))

            def validate() -> float:
                assert val is not None
                return float(head.loss(self._outputs(network, problem, val, val_scaled).double(), labels(val)))

            schedule = Schedule(
                steps_per_round, rounds, learning_rate=self.config.learning_rate, deadline=resources.deadline
            )
            steps = train(network, losses(), schedule, validate if val else None, "Training" if val else "Refitting")
        return replace(self, network=network.cpu(), steps=steps if val else self.steps)

    def _aggregates(self, problem: Problem, examples: Examples, keep: bool) -> np.ndarray:
        if self.features is None or self.scaler is None:
            return np.empty((len(examples), 0), dtype=np.float16)
        return self.scaler(aggregated.matrix(problem, self.features, examples, keep))

    def _outputs(self, network: Network, problem: Problem, examples: Examples, scaled: np.ndarray) -> Tensor:
        batcher, like = self._batcher(problem), next(network.parameters())
        parts = (slice(i, i + PREDICTION_BATCH) for i in range(0, max(len(examples), 1), PREDICTION_BATCH))
        return torch.cat(
            [network(batcher(examples.rows[p], examples.cutoffs[p]), tensor(scaled[p], like)) for p in parts]
        )

    def _batcher(self, problem: Problem) -> Batcher:
        if self.layout.digest not in problem.cache:
            problem.cache[self.layout.digest] = Batcher(problem.graph, self.layout)
        return problem.cache[self.layout.digest]


class PlainGNN(GNN):
    """The GNN on its sampled rows alone."""

    with_aggregates = False


def _network(layout: Layout, config: NetworkConfig, target: Target, scaler: Scaler | None) -> Network:
    return Network(layout, config, make_head(target).outputs, scaler.width if scaler else 0)


def _pace(examples: int) -> tuple[int, int]:
    """The batch size and the steps in a round. A round is an epoch on small data, and less on large."""
    batch_size = int(np.clip(examples // 32, 32, 128))
    return batch_size, int(np.clip(examples // batch_size, 15, 50))


def _drawn(examples: Examples, batch_size: int, seed: int) -> Iterator[np.ndarray]:
    """Batches without end. Each pass leaves out some examples, the older ones more often."""
    rng, chances = np.random.default_rng(seed), aggregated.recency(examples)
    while True:
        taken = rng.permutation(np.flatnonzero(rng.random(len(chances)) < chances))
        yield from np.array_split(taken, max(len(taken) // batch_size, 1))

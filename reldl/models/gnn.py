"""The heterogeneous temporal GNN as a learner."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from reldl.database.clock import DAY
from reldl.graph.plan import make_plan
from reldl.graph.sampler import Sampler
from reldl.inputs.batches import Batcher, Layout
from reldl.models.learner import Learner, Problem, Resources
from reldl.nn.config import NetworkConfig
from reldl.nn.heads import make_head
from reldl.nn.network import Network
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples
from reldl.training.loop import Schedule, train
from reldl.training.runtime import torch_job

WEIGHTS = "network.safetensors"
MAX_ROUNDS = 24
VALIDATION_EXAMPLES = 4096
"""Early stopping looks at no more than this many."""
PREDICTION_BATCH = 256


@dataclass(frozen=True)
class GNN(Learner):
    config: NetworkConfig
    layout: Layout
    network: Network
    steps: int = 0

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        config, task = NetworkConfig(), problem.task
        plan = make_plan(problem.graph, task.entity, train.rows, train.cutoffs, config.depth, config.fanout)
        unit = task.horizon.micros if task.horizon else 30 * DAY
        layout = Layout.fit(problem.graph, task.entity, plan, int(train.cutoffs.max()), unit)
        with torch_job("cpu", resources.threads, resources.seed):
            untrained = cls(config, layout, Network(layout, config, make_head(problem.target).outputs))
        watched = val[np.sort(np.random.default_rng(resources.seed).permutation(len(val))[:VALIDATION_EXAMPLES])]
        return untrained._trained(problem, train, watched, MAX_ROUNDS, resources)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Goes on from the present weights for a third as long again, which costs far less than starting over."""
        rounds = math.ceil(self.steps / 3 / _pace(len(examples))[1])
        return self._trained(problem, examples, None, rounds, resources)

    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        # Single-precision sums depend on the batch's size in their last bits. Computing in double precision
        # and rounding keeps a prediction the same whichever entities are scored with it.
        with torch_job(resources.device, resources.threads, resources.seed) as device, torch.no_grad():
            network = copy.deepcopy(self.network).to(device, torch.float64).eval()
            outputs = self._outputs(network, problem, examples).float().double().cpu()
            return make_head(problem.target).predict(outputs).numpy()

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        state = {"config": self.config.model_dump(mode="json"), "layout": self.layout.model_dump(mode="json")}
        return {**state, "steps": self.steps}, {WEIGHTS: safetensors.torch.save(self.network.state_dict())}

    @classmethod
    def restore(cls, target: Target, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        config, layout = NetworkConfig.model_validate(state["config"]), Layout.model_validate(state["layout"])
        with torch_job("cpu", None, 0):
            network = Network(layout, config, make_head(target).outputs)
        network.load_state_dict(safetensors.torch.load(files[WEIGHTS]))
        return cls(config, layout, network, state["steps"])

    def _trained(
        self, problem: Problem, examples: Examples, val: Examples | None, rounds: int, resources: Resources
    ) -> Self:
        head, batcher = make_head(problem.target), self._batcher(problem)
        batch_size, steps_per_round = _pace(len(examples))
        with torch_job(resources.device, resources.threads, resources.seed) as device:
            network = copy.deepcopy(self.network).to(device)

            def labels(of: Examples) -> Tensor:
                return torch.tensor(problem.target.encode(of.labels), device=device)

            def losses() -> Iterator[Tensor]:
                for chosen in _shuffled(len(examples), batch_size, resources.seed):
                    batch = examples[chosen]
                    yield head.loss(network(batcher(batch.rows, batch.cutoffs)).double(), labels(batch))

            def validate() -> float:
                assert val is not None
                return float(head.loss(self._outputs(network, problem, val).double(), labels(val)))

            schedule = Schedule(steps_per_round, rounds, deadline=resources.deadline)
            steps = train(network, losses(), schedule, validate if val else None, "Training" if val else "Refitting")
        return replace(self, network=network.cpu(), steps=steps if val else self.steps)

    def _outputs(self, network: Network, problem: Problem, examples: Examples) -> Tensor:
        batcher = self._batcher(problem)
        batches = (examples[i : i + PREDICTION_BATCH] for i in range(0, max(len(examples), 1), PREDICTION_BATCH))
        return torch.cat([network(batcher(batch.rows, batch.cutoffs)) for batch in batches])

    def _batcher(self, problem: Problem) -> Batcher:
        key = self.layout.model_dump_json()
        if key not in problem.cache:
            problem.cache[key] = Batcher(Sampler(problem.graph), self.layout)
        return problem.cache[key]


def _pace(examples: int) -> tuple[int, int]:
    """The batch size and the steps in a round. A round is an epoch on small data, and less on large."""
    batch_size = int(np.clip(examples // 32, 32, 128))
    return batch_size, int(np.clip(examples // batch_size, 15, 50))


def _shuffled(count: int, batch_size: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    while True:
        yield from np.array_split(rng.permutation(count), max(count // batch_size, 1))

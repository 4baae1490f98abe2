"""The heterogeneous temporal GNN as a learner."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor

from reldl.aggregates.features import FeatureSet
from reldl.database.clock import DAY, Times
from reldl.database.database import Rows
from reldl.graph.plan import make_plan
from reldl.inputs.batches import Batch, Batcher, Layout
from reldl.inputs.scaling import Scaler
from reldl.models import aggregated
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.stages import fitted, in_shares
from reldl.nn.config import NetworkConfig
from reldl.nn.heads import make_head
from reldl.nn.network import Network
from reldl.nn.rows import tensor
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples
from reldl.training import journal, ranks
from reldl.training.checkpoint import StageCheckpoint
from reldl.training.gpu import accelerated
from reldl.training.loop import Schedule, train
from reldl.training.prefetch import prefetched
from reldl.training.runtime import torch_job

WEIGHTS = "network.safetensors"
SCALER = "scaler.json"
MAX_ROUNDS = 24
VALIDATION_EXAMPLES = 4096
"""Early stopping looks at no more than this many."""
PREDICTION_BATCH = 256
MAX_PREDICTION_THREADS = 8


@dataclass(frozen=True)
class GNN(Learner):
    config: NetworkConfig
    layout: Layout
    network: Network
    features: FeatureSet | None = None
    scaler: Scaler | None = None
    steps: int = 0

    with_aggregates: ClassVar[bool] = True
    distributed: ClassVar[bool] = True

    @classmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        features = partial(aggregated.fit_features, problem, train) if cls.with_aggregates else lambda: None
        taken, held = _taken(problem, features, train, resources), _encoded(problem, val.sample(VALIDATION_EXAMPLES))
        untrained = fitted(
            "start", lambda: cls._untrained(problem, features(), train, taken, resources), cls, problem, together=False
        )
        return untrained._trained(problem, taken, held, MAX_ROUNDS, resources)

    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """Goes on from the present weights for a third as long again, which costs far less than starting over."""
        if ranks.current().agreed(time.monotonic() > resources.deadline):
            return self
        taken = _taken(problem, lambda: self.features, examples, resources)
        return self._trained(problem, taken, None, math.ceil(self.steps / 3 / _pace(len(taken))[1]), resources)

    @in_shares
    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions:
        # Single-precision sums depend on the batch's size in their last bits. Computing in double precision
        # and rounding keeps a prediction the same whichever entities are scored with it.
        with torch_job(resources.device, resources.threads, resources.seed) as device, torch.no_grad():
            network = copy.deepcopy(self.network).to(device, torch.float64).eval()
            scaled = self._aggregates(problem, examples, keep=False)
            # A text model's tokenizer cannot be shared between threads.
            run = _outputs_side_by_side if device.type == "cpu" and not self.config.text_model else _outputs
            outputs = run(network, self._batcher(problem), examples, scaled, resources.threads)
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

    @classmethod
    def _untrained(
        cls, problem: Problem, features: FeatureSet | None, train: Examples, taken: Examples, resources: Resources
    ) -> Self:
        config, task, scaler = problem.config, problem.task, None
        plan = make_plan(problem.graph, task.entity, train.rows, train.cutoffs, config.depth, config.fanout)
        unit = task.horizon.micros if task.horizon else 30 * DAY
        with torch_job("cpu", resources.threads, resources.seed):  # a text model runs on torch
            reading = (config.sampling, config.lookback_micros, config.text_model)
            layout = Layout.fit(problem.graph, task.entity, plan, int(train.cutoffs.max()), unit, *reading)
        if features:
            numbers = sorted(set(range(len(features.names))) - set(features.categorical))
            scaler = Scaler.fit(aggregated.matrix(problem, features, taken, keep=True), numbers)
        with torch_job("cpu", resources.threads, resources.seed):
            return cls(config, layout, _network(layout, config, problem.target, scaler), features, scaler)

    def _trained(
        self, problem: Problem, examples: Examples, val: Examples | None, rounds: int, resources: Resources
    ) -> Self:
        """The examples' labels are encoded. All ranks draw the same batches, and each takes its share of every one."""
        head, (batch_size, steps_per_round) = make_head(problem.target), _pace(len(examples))
        group, checkpoint = ranks.current(), StageCheckpoint(kept) if (kept := journal.current()) else None
        scaled, val_scaled = (
            group.computed_once(partial(self._aggregates, problem, some, keep=True))
            for some in (examples, val or examples[:0])
        )
        drawn = islice(_drawn(examples, batch_size, resources.seed), checkpoint.step if checkpoint else 0, None)
        with (
            torch_job(resources.device, resources.threads, resources.seed) as device,
            accelerated(network := copy.deepcopy(self.network).to(device), self._batcher(problem)) as batcher,
        ):
            like = next(network.parameters())

            def sampled(chosen: Rows) -> tuple[Rows, Batch, float]:
                own = chosen[group.share(len(chosen))]
                part, own = (
                    len(own) / max(len(chosen), 1),
                    own if len(own) else chosen[:1],
                )  # then it counts for nothing
                return own, batcher(examples.rows[own], examples.cutoffs[own]), part

            def loss(own: Rows, batch: Batch, part: float) -> Tensor:
                outputs = network(batch, tensor(scaled[own], like)).double()
                return part * head.loss(outputs, torch.tensor(examples.labels[own], device=device))

            def validate() -> float:
                assert val is not None
                own = group.share(len(val))
                outputs = _outputs(network, batcher, val[own], val_scaled[own], resources.threads).cpu().numpy()
                return float(head.loss(torch.from_numpy(group.gathered(outputs)).double(), torch.tensor(val.labels)))

            schedule = Schedule(
                steps_per_round, rounds, learning_rate=self.config.learning_rate, deadline=resources.deadline
            )
            with closing(prefetched(sampled, drawn, resources.threads)) as batches:
                losses, title = (loss(*batch) for batch in batches), "Training" if val else "Refitting"
                steps = train(network, losses, schedule, validate if val else None, title, checkpoint=checkpoint)
        return replace(self, network=network.cpu(), steps=steps if val else self.steps)

    def _aggregates(self, problem: Problem, examples: Examples, keep: bool) -> np.ndarray:
        if self.features is None or self.scaler is None:
            return np.empty((len(examples), 0), dtype=np.float16)
        return self.scaler(aggregated.matrix(problem, self.features, examples, keep))

    def _batcher(self, problem: Problem) -> Batcher:
        if self.layout.digest not in problem.cache:
            problem.cache[self.layout.digest] = Batcher(problem.graph, self.layout)
        return problem.cache[self.layout.digest]


class PlainGNN(GNN):
    """The GNN on its sampled rows alone."""

    with_aggregates = False


def _network(layout: Layout, config: NetworkConfig, target: Target, scaler: Scaler | None) -> Network:
    return Network(layout, config, make_head(target).outputs, scaler.width if scaler else 0)


def _outputs(
    network: Network,
    batcher: Callable[[Rows, Times], Batch],
    examples: Examples,
    scaled: np.ndarray,
    threads: int | None,
) -> Tensor:
    like, parts = next(network.parameters()), _parts(examples)
    with closing(prefetched(lambda p: batcher(examples.rows[p], examples.cutoffs[p]), parts, threads)) as batches:
        return torch.cat([network(batch, tensor(scaled[p], like)) for p, batch in zip(parts, batches, strict=True)])


def _outputs_side_by_side(
    network: Network,
    batcher: Callable[[Rows, Times], Batch],
    examples: Examples,
    scaled: np.ndarray,
    threads: int | None,
) -> Tensor:
    """Each thread takes whole batches, since their matrices are too small for torch to split with any gain."""

    @torch.no_grad()
    def of(part: slice) -> Tensor:
        return _outputs(network, batcher, examples[part], scaled[part], 1)

    first, *others = _parts(examples)
    workers = min(threads or torch.get_num_threads(), MAX_PREDICTION_THREADS)
    with torch_job("cpu", 1, 0), ThreadPoolExecutor(workers) as pool:
        return torch.cat([of(first), *pool.map(of, others)])  # the first builds what the others only read


def _parts(examples: Examples) -> list[slice]:
    return [slice(i, i + PREDICTION_BATCH) for i in range(0, max(len(examples), 1), PREDICTION_BATCH)]


def _encoded(problem: Problem, examples: Examples) -> Examples:
    return replace(examples, labels=problem.target.encode(examples.labels))


def _taken(
    problem: Problem, features: Callable[[], FeatureSet | None], given: Examples, resources: Resources
) -> Examples:
    """The examples to train on, encoded. A clock may choose them, so other ranks and a resumed run are told which."""

    def choose() -> Examples:
        found = features()
        return _encoded(problem, aggregated.affordable(problem, found, given, resources) if found else given)

    return journal.stage(
        "examples",
        choose,
        lambda taken: ({}, {"arrays": safetensors.numpy.save({k: v.copy() for k, v in vars(taken).items()})}),
        lambda _, files: Examples(**safetensors.numpy.load(files["arrays"])),
    )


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

"""What a kind of model has to provide. A new one is a file beside this, and a line in `registry.py`."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from reldl.errors import ModelError, TaskError, suggest
from reldl.graph.graph import TemporalGraph
from reldl.nn.config import NetworkConfig
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples, Task

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Resources:
    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    deadline: float = math.inf
    """When to be done, on the clock of `time.monotonic`."""

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise ModelError(f"There is no device {self.device!r}. {suggest(self.device, DEVICES)}")

    def share(self, part: float) -> "Resources":
        """The same, with a part of the time that is left."""
        now = time.monotonic()
        return replace(self, deadline=now + (self.deadline - now) * part)


@dataclass(frozen=True, eq=False)
class Problem:
    """A task on a database, with the graph that its models may read."""

    task: Task
    target: Target
    graph: TemporalGraph
    config: NetworkConfig = field(default_factory=NetworkConfig)
    """The design of any network that is fitted to it."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """For what learners derive from the graph and would otherwise compute again."""

    @classmethod
    def of(cls, task: Task, target: Target, config: NetworkConfig | None = None) -> "Problem":
        if task.horizon and task.db.schema.tables[task.entity].may_hold_future:
            raise TaskError(
                f"The entities come from {task.entity}, which has no time, so it may list some that came after the "
                "cutoff. In the schema, give it a `time_column`, or `static: true` if every row has always been there."
            )
        graph = TemporalGraph(task.db, task.hidden, undated=task.horizon is None)
        return cls(task, target, graph, config or NetworkConfig())


class Learner(ABC):
    """A fitted model of one kind. It holds no data, so it applies to any database with the same schema."""

    distributed: ClassVar[bool] = False
    """Whether every rank of a torchrun job calls `fit` and `refit`. If not, rank 0 does, and the others get a copy."""

    @classmethod
    @abstractmethod
    def fit(cls, problem: Problem, train: Examples, val: Examples, resources: Resources) -> Self:
        """Learn from `train`, making every choice on `val`."""

    @abstractmethod
    def refit(self, problem: Problem, examples: Examples, resources: Resources) -> Self:
        """A model with the same choices, fitted on `examples`: its own training set and later ones."""

    @abstractmethod
    def predict(self, problem: Problem, examples: Examples, resources: Resources) -> Predictions: ...

    def summary(self) -> dict[str, Any]:
        """What it chose, for the scorecard."""
        return {}

    @abstractmethod
    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its state for the manifest, and its files by name."""

    @classmethod
    @abstractmethod
    def restore(cls, target: Target, state: Mapping[str, Any], files: Mapping[str, bytes]) -> Self: ...

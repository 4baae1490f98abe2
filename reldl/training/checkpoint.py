"""All that the training loop needs to go on from where it stopped, and two places to keep it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import safe_open
from torch import Tensor

from reldl.errors import ModelError
from reldl.training.checkpoint_file import read_identity, write_arrays
from reldl.training.journal import Journal


@dataclass
class Run:
    """Where training stands."""

    weights: list[Tensor]
    average: list[Tensor]
    best: list[Tensor]
    optimizer: torch.optim.Optimizer
    step: int = 0
    best_step: int = 0
    best_loss: float = math.inf

    def snapshot(self) -> dict[str, Tensor]:
        counters = torch.tensor([self.step, self.best_step, self.best_loss], dtype=torch.float64)
        tensors = {**self._named_weights(), "counters": counters, "random": torch.get_rng_state()}
        for position, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{position}.{name}": value for name, value in state.items()}
        return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()}

    @torch.no_grad()
    def load(self, snapshot: Mapping[str, Tensor]) -> None:
        step, best_step, self.best_loss = snapshot["counters"].tolist()
        self.step, self.best_step, self.best = int(step), int(best_step), [weight.clone() for weight in self.weights]
        for name, weight in self._named_weights().items():
            weight.copy_(snapshot[name])
        state: dict[int, dict[str, Tensor]] = {}
        for name, value in snapshot.items():
            if name.startswith("optimizer."):
                _, position, part = name.split(".")
                state.setdefault(int(position), {})[part] = value.clone()
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
        torch.set_rng_state(snapshot["random"].clone())

    def _named_weights(self) -> dict[str, Tensor]:
        groups = {"weights": self.weights, "average": self.average, "best": self.best}
        return {f"{name}.{position}": weight for name, group in groups.items() for position, weight in enumerate(group)}


@dataclass
class Checkpoint:
    """For a fit that is one loop and nothing else. The file is written after every round."""

    path: Path
    identity: str
    """A digest of the data and settings. A file with another is neither resumed nor replaced."""
    step: int = field(init=False, default=0)
    """How many batches the file has behind it. The caller's batches go on from there."""

    def __post_init__(self) -> None:
        if (found := read_identity(self.path)) is None:
            return
        if found != self.identity:
            raise ModelError(
                f"The checkpoint {self.path} comes from other data, settings or seed, or another release. "
                "Delete it to start again, or choose another path."
            )
        with safe_open(self.path, "pt") as file:
            self.step = int(file.get_tensor("counters")[0])

    def save(self, run: Run) -> None:
        write_arrays(self.path, self.identity, {name: value.numpy() for name, value in run.snapshot().items()})

    def restore(self, run: Run) -> None:
        if self.step:
            run.load(safetensors.torch.load_file(self.path))


class StageCheckpoint:
    """For a loop that is part of a longer fit. It is an entry of that fit's journal, and written when the rest is."""

    def __init__(self, journal: Journal) -> None:
        with journal.within("loop"):
            content = journal.get()
        self._journal, self._snapshot = journal, safetensors.torch.load(content) if content else {}
        self.step = int(self._snapshot["counters"][0]) if content else 0

    def save(self, run: Run) -> None:
        snapshot = run.snapshot()
        with self._journal.within("loop"):
            self._journal.put(lambda: safetensors.torch.save(snapshot))

    def restore(self, run: Run) -> None:
        if self.step:
            run.load(self._snapshot)

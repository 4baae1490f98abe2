"""Controlled random search: You, Ying and Leskovec, "Design Space for Graph Neural Networks" (2020).

A comparison draws a random design, then tries every value of one choice with the rest held. A value's rank,
averaged over comparisons, says how it does across the space and not only beside the defaults.
"""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from reldl.nn.config import NetworkConfig

Space = Mapping[str, Sequence[Any]]


@dataclass
class Search:
    space: Space
    start: NetworkConfig
    loss: Callable[[NetworkConfig], float]
    """Runs one trial. Lower is better, and a trial that fails gives infinity."""
    room: Callable[[], float]
    """About how many more trials there is time for."""
    losses: dict[NetworkConfig, float] = field(default_factory=dict)
    comparisons: dict[str, list[np.ndarray]] = field(default_factory=dict)
    """For each choice and each of its comparisons, the rank of each value, from 1."""
    _compared: set[tuple[str, NetworkConfig]] = field(default_factory=set)

    def run(self, seed: int) -> None:
        """The start; then comparisons while they fit; and last, the start with each choice's best value."""
        rng = random.Random(seed)
        self.comparisons = {choice: [] for choice in self.space}
        self._try(self.start)
        designs = math.prod(len(values) for values in self.space.values())
        while choices := self._possible(designs):
            # One design serves every choice in turn, so its own trial is shared among them.
            base = self.start.replace(**{choice: rng.choice(values) for choice, values in self.space.items()})
            for choice in choices:
                self._compare(base, choice)
        if self.room() >= 1:
            best = {name: min(ranks, key=ranks.__getitem__) for name, ranks in self.ranks().items() if ranks}
            self._try(self.start.replace(**best))

    def ranks(self) -> dict[str, dict[Any, float]]:
        """Each choice's average rank by value; empty if it was never compared."""
        return {
            choice: dict(zip(self.space[choice], np.mean(ranks, axis=0).tolist(), strict=True)) if ranks else {}
            for choice, ranks in self.comparisons.items()
        }

    @property
    def best(self) -> NetworkConfig:
        """Among equals, the earliest, so the start is kept unless it is beaten."""
        return min(self.losses, key=self.losses.__getitem__)

    def _possible(self, designs: int) -> list[str]:
        """The choices that there is time to compare, the least compared first."""
        compared = {choice: len(ranks) for choice, ranks in self.comparisons.items()}
        left = [c for c, values in self.space.items() if compared[c] * len(values) < designs]
        return sorted((c for c in left if len(self.space[c]) + 1 <= self.room()), key=compared.__getitem__)

    def _compare(self, base: NetworkConfig, choice: str) -> None:
        """A comparison that the budget cuts short is not counted, and none is counted twice."""
        configs = [base.replace(**{choice: value}) for value in self.space[choice]]
        needed = sum(config not in self.losses for config in configs)
        if (choice, configs[0]) in self._compared or needed + 1 > self.room():
            return
        for config in configs:
            if config not in self.losses and self.room() < 1:
                return
            self._try(config)
        self._compared.add((choice, configs[0]))
        self.comparisons[choice].append(rankdata([self.losses[config] for config in configs]))

    def _try(self, config: NetworkConfig) -> None:
        if config not in self.losses:
            self.losses[config] = self.loss(config)

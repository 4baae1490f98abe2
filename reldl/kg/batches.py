"""Training batches. Facts that share a head and a relation form one question, which is scored once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from reldl.kg.graph import Graph, Ids, unroll
from reldl.kg.settings import Settings


@dataclass(frozen=True)
class Batch:
    heads: Ids
    relations: Ids
    """One of each for every question."""
    rows: Ids
    tails: Ids
    """One of each for every fact: its question, in rising order, and its answer."""
    examples: Ids
    """One fact of every question, at random."""
    negatives: Ids | None
    """Distinct entities drawn for the whole batch, or None where all are used."""
    log_weights: NDArray[np.float32] | None
    """The log of how many entities each negative stands for."""


class Batches:
    """An epoch holds every training fact once in each direction. A batch depends only on the seed and its number."""

    def __init__(self, graph: Graph, settings: Settings, seed: int) -> None:
        self.graph, self.settings, self.seed = graph, settings, seed
        self.answers = graph.index("train")
        heads, relations = self.answers.questions()
        starts, counts = self.answers.spans(heads, relations)
        most = settings.tails_per_question
        whole, piece = unroll(np.zeros_like(counts), -(-counts // most))
        self._heads, self._relations = heads[whole], relations[whole]
        self._starts, self._counts = starts[whole] + piece * most, np.minimum(counts[whole] - piece * most, most)
        self.per_epoch = math.ceil(len(whole) / settings.batch_size)
        self.mean_facts = len(self.answers.tails) / self.per_epoch
        types = np.zeros(len(graph.entities), np.int64) if graph.entity_types is None else graph.entity_types
        self._members = [np.flatnonzero(types == kind) for kind in range(max(1, len(graph.types)))]

    def after(self, steps: int) -> Iterator[Batch]:
        """Batches without end, less the first `steps`."""
        first, skipped = divmod(steps, self.per_epoch)
        for epoch in count(first):
            order = np.random.default_rng([self.seed, epoch]).permutation(len(self._heads))
            for number, chosen in enumerate(np.array_split(order, self.per_epoch)):
                if epoch > first or number >= skipped:
                    yield self._batch(chosen, np.random.default_rng([self.seed, epoch, number + 1]))

    def _batch(self, chosen: Ids, random: np.random.Generator) -> Batch:
        counts, relations = self._counts[chosen], self._relations[chosen]
        rows, positions = unroll(self._starts[chosen], counts)
        examples = np.cumsum(counts) - counts + random.integers(counts)
        drawn = self._draw(relations, self.settings.negatives, random) if self.settings.negatives else (None, None)
        return Batch(self._heads[chosen], relations, rows, self.answers.tails[positions], examples, *drawn)

    def _draw(self, relations: Ids, total: int, random: np.random.Generator) -> tuple[Ids, NDArray[np.float32]]:
        """Uniform within each type. A type's share of the draws is the share of the questions that it can answer."""
        shares = [1.0] if self.graph.entity_types is None else self.graph.tail_types[relations].mean(axis=0)
        drawn, log_weights = [], []
        for members, share in zip(self._members, shares, strict=True):
            if share and (size := min(len(members), max(math.ceil(total * share), min(total, 32)))):
                drawn.append(random.choice(members, size, replace=False))
                log_weights.append(np.full(size, math.log(len(members) / size), np.float32))
        return np.concatenate(drawn), np.concatenate(log_weights)

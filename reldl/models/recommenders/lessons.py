"""Turns labelled examples into batches for a ranking network, and its scores into what a loss compares."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from reldl.database.database import Rows
from reldl.models import aggregated
from reldl.nn.ranking.losses import Contrast
from reldl.nn.rows import tensor
from reldl.ranking.interactions import Interactions
from reldl.ranking.negatives import Draw, padded
from reldl.tasks.task import Examples

SMALLEST_GROUP = 8


@dataclass(frozen=True)
class Lesson:
    """Examples that are read as at one cutoff, which is no later than that of any of them."""

    cutoff: int
    entities: Rows
    labels: sparse.csr_array
    """[examples, items]. Each example has a label, and each label exists at the cutoff."""

    def __len__(self) -> int:
        return len(self.entities)

    def __getitem__(self, which: Rows) -> "Lesson":
        return Lesson(self.cutoff, self.entities[which], self.labels[which])


@dataclass(frozen=True)
class Pairs:
    """Items that are scored for one example alone: those of its neighbourhood, or its hard negatives."""

    examples: Rows
    """Ascending."""
    items: Rows
    scores: Tensor


def lessons_of(interactions: Interactions, examples: Examples) -> tuple[list[Lesson], list[float]]:
    """The examples by cutoff, and each group's weight, which is more for a later one.

    Cutoffs with very few examples are joined to the ones after them, so that a step is worth its cost.
    """
    labels, lessons, weights = _label_matrix(interactions, examples), [], []
    order, recency, start = np.argsort(examples.cutoffs, kind="stable"), aggregated.recency(examples), 0
    cutoffs = examples.cutoffs[order]
    while start < len(order):
        end = int(np.searchsorted(cutoffs, cutoffs[min(start + SMALLEST_GROUP, len(order)) - 1], side="right"))
        group, cutoff, start = order[start:end], int(cutoffs[start]), end
        known = sparse.csr_array(labels[group].multiply(interactions.available(cutoff)[None, :]))
        known.eliminate_zeros()
        known.sort_indices()
        if len(useful := np.flatnonzero(np.diff(known.indptr))):
            lessons.append(Lesson(cutoff, examples.rows[group], known)[useful])
            weights.append(float(recency[group[useful]].sum()))
    return lessons, weights


def _label_matrix(interactions: Interactions, examples: Examples) -> sparse.csr_array:
    sets = interactions.labels(examples)
    sets = sets.where(sets.items >= 0)
    shape = len(examples), interactions.item_count
    return sparse.csr_array((np.ones(len(sets.items), dtype=bool), sets.items, sets.starts), shape=shape)


def batches(lessons: list[Lesson], weights: list[float], size: int, rng: np.random.Generator) -> Iterator[Lesson]:
    while True:
        lesson = lessons[rng.choice(len(lessons), p=np.divide(weights, sum(weights)))]
        yield lesson[rng.choice(len(lesson), min(size, len(lesson)), replace=False)]


def contrast(lesson: Lesson, drawn: Draw, scores: Tensor, pairs: Pairs | None) -> Contrast:
    """`scores` [examples, drawn items] hold wherever `pairs` has none. Each of `pairs` is a label or a negative."""
    barred = lesson.labels[:, drawn.items].toarray()
    own_scores, own_weights = scores[:, :0], np.empty((len(lesson), 0), dtype=np.float32)
    if pairs is not None and len(pairs.items):
        places = np.searchsorted(drawn.items, pairs.items)
        both = np.flatnonzero(np.append(drawn.items, -1)[places] == pairs.items)
        cells = pairs.examples[both], places[both]
        scores = scores.index_put(tuple(tensor(part, scores) for part in cells), pairs.scores[tensor(both, scores)])
        barred[cells] = True
        owners, rows = lesson.labels.nonzero()
        span = lesson.labels.shape[1]
        wrong = np.flatnonzero(~np.isin(pairs.examples * span + pairs.items, owners.astype(np.int64) * span + rows))
        table = padded(pairs.examples[wrong], wrong, len(lesson))
        own_scores, own_weights = pairs.scores[tensor(table.clip(0), scores)], (table >= 0).astype(np.float32)
    weights = np.hstack([~barred[:, drawn.negatives] * drawn.weights.astype(np.float32), own_weights])
    return Contrast(
        scores.gather(1, tensor(drawn.positives.clip(0), scores)),
        torch.from_numpy(drawn.positives >= 0).to(scores.device),
        torch.cat([scores.index_select(1, tensor(drawn.negatives, scores)), own_scores], dim=1),
        tensor(weights, scores),
    )

"""Draws the items that a batch of examples is trained against."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from reldl.database.database import Rows
from reldl.ranking.snapshot import Snapshot

POSITIVES = 24
"""The most labels of one example in a step."""
UNIFORM_SHARE = 0.2


@dataclass(frozen=True)
class Draw:
    """All the examples share the negatives, so each item is embedded once."""

    items: Rows
    """Distinct and ascending. `positives` and `negatives` are positions here."""
    positives: Rows
    """[examples, P], padded with -1."""
    negatives: Rows
    weights: NDArray[np.float64]
    """For each negative, how often it was drawn over how often that was expected."""


def chances(snapshot: Snapshot, present: NDArray[np.bool_], by_popularity: bool) -> NDArray[np.float64]:
    """Q, each item's chance in one draw. It is positive exactly for those that are `present` at the cutoff."""
    uniform, recent = present / present.sum(), (snapshot.popularity[:, 1].astype(np.float64) * present) ** 0.75
    if not by_popularity or not recent.any():
        return uniform
    return UNIFORM_SHARE * uniform + (1 - UNIFORM_SHARE) * recent / np.cumsum(recent)[-1]


def draw(labels: sparse.csr_array, q: NDArray[np.float64], count: int, rng: np.random.Generator) -> Draw:
    """Some of each example's `labels` [examples, items], and `count` negatives, with replacement."""
    cumulative = np.cumsum(q)
    drawn, times = np.unique(
        np.searchsorted(cumulative, rng.random(count) * cumulative[-1], "right"), return_counts=True
    )
    owners, rows = labels.nonzero()
    shuffled = rows[np.argsort(owners + rng.random(len(owners)))]
    positives = padded(owners, shuffled, labels.shape[0])[:, :POSITIVES]
    items = np.union1d(drawn, positives[positives >= 0])
    places = np.where(positives >= 0, np.searchsorted(items, positives), -1)
    return Draw(items, places, np.searchsorted(items, drawn), times / (count * q[drawn]))


def padded(owners: Rows, values: Rows, count: int) -> Rows:
    """[count, the most that one has]: each owner's values, then -1. `owners` ascends."""
    ranks = np.arange(len(owners)) - np.searchsorted(owners, np.arange(count))[owners]
    table = np.full((count, ranks.max(initial=-1) + 1), -1)
    table[owners, ranks] = values
    return table

"""Split conformal prediction: how far to reach around a prediction to hold a stated share of the labels.

Each held-out example gets a score, the reach at which its label is first held. If a new example is exchangeable with n
of them, the ceil((n + 1) * coverage)-th smallest score holds its label with at least that probability.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reldl.errors import ModelError
from reldl.evaluation.metrics import Labels
from reldl.tasks.target import Predictions
from reldl.tasks.task import Kind


def check_coverage(coverage: float, kind: Kind) -> None:
    if kind is Kind.RANKING:
        raise ModelError("--coverage is for numbers and classes, and this task is a ranking. Leave it out.")
    if not isinstance(coverage, int | float | np.floating) or not 0 < coverage < 1:
        raise ModelError(f"--coverage is a share between 0 and 1, such as 0.9 for 90%, so it cannot be {coverage!r}.")


def reach(scores: Sequence[float], coverage: float) -> float:
    """`scores` are in ascending order."""
    count = len(scores)
    rank = max(math.ceil((count + 1) * coverage - 1e-9), 1)
    if rank > count:
        raise ModelError(
            f"A coverage of {coverage:.10g} takes {math.ceil(coverage / (1 - coverage) - 1e-6):,} calibration "
            f"examples, and this model has {count:,}. Ask for {count * 10_000 // (count + 1) / 10_000} or less, or "
            "train with a longer validation period (--val-at)."
        )
    return scores[rank - 1]


def interval_scores(labels: Labels, predictions: Predictions, below: Predictions, above: Predictions) -> Labels:
    """Errors, in units of how far each example's label was expected to stray on that side."""
    return np.maximum((predictions - labels) / below, (labels - predictions) / above)


def set_scores(labels: Labels, predictions: Predictions) -> Labels:
    """The probability that was withheld from the true class. One that training never met scores 1."""
    return np.where(labels < 0, 1.0, 1 - at_labels(_by_class(predictions), labels))


def sets(predictions: Predictions, within: float) -> NDArray[np.bool_]:
    """[examples, classes]. The likeliest class is always in, so that no set is empty."""
    shares = _by_class(predictions)
    members = 1 - shares <= within
    members[np.arange(len(shares)), shares.argmax(axis=1)] = True
    return members


def at_labels(by_class: np.ndarray, labels: Labels) -> np.ndarray:
    """Each example's entry for its own class, and zero for an unknown class."""
    return by_class[np.arange(len(labels)), labels.astype(np.int64)] * (labels >= 0)


def _by_class(predictions: Predictions) -> Predictions:
    return np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions

"""Weighs and calibrates predictions, from those made for examples that the predicting fit had not seen."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax

from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Kind

Labels = NDArray[np.float64]


def losses(target: Target, labels: Labels, predictions: Predictions) -> Labels:
    """Each example's loss: what learners minimise. `labels` come from `Target.encode`."""
    if target.kind is Kind.REGRESSION:
        return np.abs(labels - target.bound(predictions)) ** (2 if target.statistic == "mean" else 1)
    if target.kind is Kind.BINARY:
        given = np.where(labels == 1, predictions, 1 - predictions)
    else:
        given = predictions[np.arange(len(labels)), labels.astype(np.int64)]
    return -np.log(np.maximum(given, 1e-7))


def mix(first: Predictions, second: Predictions, share: float) -> Predictions:
    """`share` of the second."""
    return (1 - share) * first + share * second


def choose_share(target: Target, labels: Labels, first: Predictions, second: Predictions, default: float) -> float:
    """The second's share of a blend. It stays near the default unless the labels clearly ask for another."""
    shares = np.linspace(0, 1, 11)
    return _best(shares, default, [losses(target, labels, mix(first, second, share)) for share in shares])


def sharpened(predictions: Predictions, center: list[float], slope: float) -> Predictions:
    """Probabilities whose log-odds are `slope` times as far from the center's. Their order is kept."""
    if slope == 1:
        return predictions
    clipped, middle = predictions.clip(1e-12, 1 - 1e-12), np.clip(center, 1e-6, 1 - 1e-6)
    if predictions.ndim == 1:
        return expit(slope * logit(clipped) + (1 - slope) * logit(middle[0]))
    return softmax(slope * np.log(clipped) + (1 - slope) * np.log(middle), axis=1)


def choose_slope(target: Target, labels: Labels, predictions: Predictions) -> tuple[list[float], float]:
    """Temperature scaling. There is no offset: the refit learns the validation period's base rate by itself."""
    if target.kind is Kind.REGRESSION:
        return [], 1.0
    center, slopes = np.atleast_1d(predictions.mean(axis=0)).tolist(), np.exp2(np.linspace(-1.5, 1.5, 25))
    return center, _best(slopes, 1.0, [losses(target, labels, sharpened(predictions, center, s)) for s in slopes])


def _best(options: Labels, default: float, found: list[Labels]) -> float:
    """The option nearest to the default whose loss is within half a standard error of the least."""
    extra = np.array(found) - min(found, key=np.mean)
    close = extra.mean(axis=1) <= 0.5 * extra.std(axis=1) / np.sqrt(extra.shape[1])
    return float(min(options[close], key=lambda option: abs(option - default)))

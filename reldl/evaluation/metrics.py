"""Scores, from labels and plain predictions. One that is undefined, such as AUROC on one class, is None."""

import numpy as np
from numpy.typing import NDArray

from reldl.tasks.target import Predictions
from reldl.tasks.task import Kind

Scores = dict[str, float | None]
Labels = NDArray[np.float64]

MAIN_METRIC = {Kind.BINARY: "roc_auc", Kind.MULTICLASS: "accuracy", Kind.REGRESSION: "mae", Kind.RANKING: "map"}
LOWER_IS_BETTER = frozenset({"mae", "rmse", "log_loss"})


def score(kind: Kind, labels: Labels, predictions: Predictions) -> Scores:
    """`labels` come from `Target.encode`."""
    scorers = {Kind.BINARY: _binary, Kind.MULTICLASS: _multiclass, Kind.REGRESSION: _regression}
    return scorers[kind](labels, predictions)


def beats(metric: str, ours: float | None, theirs: float | None) -> bool:
    if ours is None or theirs is None:
        return True
    return ours < theirs if metric in LOWER_IS_BETTER else ours > theirs


def _binary(labels: Labels, predictions: Predictions) -> Scores:
    from sklearn.metrics import average_precision_score, roc_auc_score

    mixed = labels.min() < labels.max()
    return {
        "roc_auc": float(roc_auc_score(labels, predictions)) if mixed else None,
        "average_precision": float(average_precision_score(labels, predictions)) if mixed else None,
        "accuracy": float(np.mean((predictions > 0.5) == labels)),
        "log_loss": _log_loss(np.where(labels == 1, predictions, 1 - predictions)),
    }


def _multiclass(labels: Labels, predictions: Predictions) -> Scores:
    from sklearn.metrics import f1_score

    classes, chosen = labels.astype(np.int64), predictions.argmax(axis=1)
    given = np.where(classes >= 0, predictions[np.arange(len(classes)), classes], 0)
    return {
        "accuracy": float(np.mean(chosen == classes)),
        "macro_f1": float(f1_score(classes, chosen, average="macro", zero_division=0)),
        "log_loss": _log_loss(given),
    }


def _regression(labels: Labels, predictions: Predictions) -> Scores:
    squared = float(np.mean((labels - predictions) ** 2))
    return {
        "mae": float(np.mean(np.abs(labels - predictions))),
        "rmse": squared**0.5,
        "r2": 1 - squared / float(labels.var()) if labels.var() else None,
    }


def _log_loss(given_to_truth: Predictions) -> float:
    return float(-np.log(np.maximum(given_to_truth, 1e-7)).mean())

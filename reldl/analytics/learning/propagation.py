"""Methods that spread training labels along the edges. S is D^-1/2 A D^-1/2, and Y is [nodes, classes]."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.structure import Structure
from reldl.evaluation.metrics import score
from reldl.tasks.target import Predictions
from reldl.tasks.task import Kind

Matrix = NDArray[np.float64]
ITERATIONS = 50


def label_propagation(graph: Structure, lesson: Lesson) -> Predictions:
    """Zhou et al. 2004, Learning with Local and Global Consistency: F = alpha S F + (1 - alpha) Y.

    Each node gets the mean of the labels that reach it, or of all if none does. Validation chooses alpha.
    """
    labels = label_matrix(lesson)
    return _best(lesson, lambda alpha: _mean_nearby(graph, lesson, labels, alpha, labels.mean(axis=0)), 0.5, 0.8, 0.95)


def label_matrix(lesson: Lesson) -> Matrix:
    """[training nodes, classes], or one column of numbers or of 0 and 1."""
    if lesson.target.kind is Kind.MULTICLASS:
        return (lesson.train_labels[:, None] == np.arange(len(lesson.target.classes))).astype(np.float64)
    return lesson.train_labels[:, None]


def correct_and_smooth(graph: Structure, lesson: Lesson, base: Predictions) -> Predictions:
    """Huang et al. 2021, Combining Label Propagation and Simple Models Out-performs Graph Neural Networks.

    Correct: add to the base predictions Z the nearby training errors Y - Z. Smooth: put in the training labels, and
    spread the result. Validation chooses how far to smooth.
    """
    labels, guesses = label_matrix(lesson), base.reshape(len(base), -1)
    corrected = guesses + _mean_nearby(graph, lesson, labels - guesses[lesson.train], 0.8, np.zeros(1), 0.01)
    corrected[lesson.train] = labels

    def smoothed(alpha: float) -> Matrix:
        found = spread(graph, np.column_stack([corrected, np.ones(graph.size)]), alpha)
        return found[:, :-1] / found[:, -1:]

    return _best(lesson, smoothed, 0.0, 0.5, 0.8, 0.9)


def spread(graph: Structure, start: Matrix, alpha: float) -> Matrix:
    scale = sparse.diags_array(np.where(graph.degrees > 0, graph.degrees, 1.0).astype(np.float64) ** -0.5)
    step, values = alpha * (scale @ graph.adjacency @ scale), start
    for _ in range(ITERATIONS):
        values = step @ values + (1 - alpha) * start
    return values


def _mean_nearby(
    graph: Structure, lesson: Lesson, values: Matrix, alpha: float, prior: Matrix, weight: float = 1e-30
) -> Matrix:
    start = np.zeros((graph.size, values.shape[1] + 1))
    start[lesson.train] = np.column_stack([values, np.ones(len(values))])
    found = spread(graph, start, alpha)
    return (found[:, :-1] + weight * prior) / (found[:, -1:] + weight)


def _best(lesson: Lesson, attempt: Callable[[float], Matrix], *alphas: float) -> Predictions:
    kind = lesson.target.kind

    def predictions(alpha: float) -> Predictions:
        found = attempt(alpha)
        if kind is Kind.MULTICLASS:
            return found.clip(1e-9) / found.clip(1e-9).sum(axis=1, keepdims=True)
        return found[:, 0].clip(0, 1) if kind is Kind.BINARY else found[:, 0]

    def error(found: Predictions) -> float:
        scores = score(kind, lesson.val_labels, found[lesson.val])
        return (scores["mae"] or 0) if kind is Kind.REGRESSION else -(scores.get("roc_auc") or scores["accuracy"] or 0)

    return min(map(predictions, alphas), key=error)

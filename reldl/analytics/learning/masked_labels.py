import numpy as np
from numpy.typing import NDArray

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.propagation import label_matrix
from reldl.tasks.task import Kind


def shown_labels(size: int, lesson: Lesson, shown: NDArray[np.bool_]) -> Features:
    """Shi et al. 2021, Masked Label Prediction: some training labels as inputs, [nodes, classes + 1].

    Each step shows a random half and is scored on the other, so no node can copy its own label. Predictions are made
    with all the training labels shown, each at half the strength, so that what reaches a node keeps its size.
    """
    labels = label_matrix(lesson)
    if lesson.target.kind is Kind.REGRESSION:
        labels = np.arcsinh((labels - lesson.target.center) / lesson.target.spread)
    out = np.zeros((size, labels.shape[1] + 1), np.float32)
    out[lesson.train[shown]] = np.column_stack([labels, np.ones(len(labels))])[shown] / max(2 * shown.mean(), 1)
    return Features.of(out)

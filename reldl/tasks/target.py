"""What a model needs to know about the labels: their classes, or their scale."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from reldl.errors import TaskError
from reldl.tasks.task import Kind

Predictions = NDArray[np.float64]
"""Binary: [examples] probabilities. Multiclass: [examples, classes] probabilities. Regression: [examples]."""

MAX_CLASSES = 1000


class Target(BaseModel):
    kind: Kind
    classes: list[bool | int | float | str] = []
    center: float = 0.0
    spread: float = 1.0
    never_negative: bool = False
    statistic: Literal["median", "mean"] = "median"
    """What a regression predicts. The median has the least absolute error; means add up to the right total."""

    @classmethod
    def fit(cls, kind: Kind, labels: NDArray[Any], statistic: str | None = None) -> "Target":
        if statistic not in (None, "median", "mean"):
            raise TaskError(f"There is no statistic {statistic!r}. Choose median or mean.")
        if statistic and kind is not Kind.REGRESSION:
            raise TaskError(f"Only a number has a {statistic}, and this task is {kind}. Leave out --statistic.")
        if kind is Kind.MULTICLASS:
            classes = sorted({_plain(label) for label in labels}, key=lambda value: (isinstance(value, str), value))
            if len(classes) > MAX_CLASSES:
                raise TaskError(
                    f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Predict a coarser "
                    "category, or a condition such as `= 'one value'`."
                )
            return cls(kind=kind, classes=classes)
        if kind is Kind.REGRESSION:
            never_negative = bool(labels.min() >= 0)
            if statistic == "mean":
                center, spread = float(labels.mean()), float(labels.std()) or 1.0
                return cls(kind=kind, center=center, spread=spread, never_negative=never_negative, statistic="mean")
            center = float(np.median(labels))
            spread = float(np.abs(labels - center).mean()) or 1.0
            return cls(kind=kind, center=center, spread=spread, never_negative=never_negative)
        return cls(kind=kind)

    def encode(self, labels: NDArray[Any]) -> NDArray[np.float64]:
        """Labels as numbers. A class is its position in `classes`, or -1 if training never met it."""
        if self.kind is not Kind.MULTICLASS:
            return labels.astype(np.float64)
        positions = {value: i for i, value in enumerate(self.classes)}
        return np.array([positions.get(_plain(label), -1) for label in labels], dtype=np.float64)

    @property
    def meaning(self) -> str:
        """What the `prediction` column holds."""
        meanings = {Kind.BINARY: "probability", Kind.MULTICLASS: "class", Kind.RANKING: "ranked list"}
        return meanings.get(self.kind, self.statistic)

    def bound(self, predictions: Predictions) -> Predictions:
        return np.maximum(predictions, 0) if self.never_negative else predictions

    def columns(self, predictions: Predictions) -> dict[str, Any]:
        """The output columns for some predictions."""
        if self.kind is not Kind.MULTICLASS:
            return {"prediction": predictions}
        shares = {f"p_{value}": predictions[:, i] for i, value in enumerate(self.classes)}
        classes = pd.Series(self.classes).array  # Typed, so that the column keeps its type even with no rows.
        return {"prediction": classes[predictions.argmax(axis=1)], **shares}


def _plain(label: Any) -> bool | int | float | str:
    """A class as JSON can hold it."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, bool | int | float | str) else str(label)

"""What a model has to beat: a constant, and each entity's own earlier labels."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reldl.database import clock
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples, Kind, Task


def constant(target: Target, examples: Examples) -> Predictions:
    """The best single guess for some labels: the classes' shares, the median or the mean. A ranking has none."""
    if target.kind is Kind.RANKING:
        return np.empty(0)
    values = _as_predictions(target, target.encode(examples.labels))
    return np.asarray(np.median(values) if target.meaning == "median" else values.mean(axis=0))


def baselines(
    task: Task, target: Target, guess: Predictions, history: Examples, examples: Examples
) -> dict[str, Predictions]:
    """Each baseline's predictions. An entity with no label whose window had closed gets the constant `guess`."""
    predictions = {"constant": np.broadcast_to(guess, (len(examples), *guess.shape))}
    if task.horizon is None or not len(history):
        return predictions
    closes = clock.shift(history.cutoffs, task.horizon, task.db.schema.timezone)
    order = np.argsort(closes, kind="stable")
    earlier = pd.DataFrame({"row": history.rows[order], "time": closes[order], "position": np.arange(len(order))})
    by_time = np.argsort(examples.cutoffs, kind="stable")
    asked = pd.DataFrame({"row": examples.rows[by_time], "time": examples.cutoffs[by_time]})
    latest = np.empty(len(examples), dtype=np.int64)
    latest[by_time] = pd.merge_asof(asked, earlier, on="time", by="row")["position"].fillna(-1)

    last = _as_predictions(target, target.encode(history.labels[order]))
    groups = pd.DataFrame(last).groupby(earlier["row"])
    mean = groups.cumsum().div(groups.cumcount() + 1, axis=0).to_numpy().reshape(last.shape)
    for name, values in (("entity_last", last), ("entity_mean", mean)):
        predictions[name] = np.concatenate([values, guess[None]])[latest]
    return predictions


def _as_predictions(target: Target, labels: NDArray[np.float64]) -> Predictions:
    if target.kind is not Kind.MULTICLASS:
        return labels
    return (labels[:, None] == np.arange(len(target.classes))).astype(np.float64)

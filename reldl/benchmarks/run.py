"""Trains on a RelBench task's own tables, and predicts its test table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from reldl.benchmarks.relbench import load_benchmark
from reldl.database.database import Database
from reldl.errors import TaskError, suggest
from reldl.models.fitting import fit_model
from reldl.models.learner import Resources
from reldl.notes import note

HISTORIES = ("rolling", "frozen")


@dataclass(frozen=True)
class Outcome:
    results: dict[str, Any]
    submission: pd.DataFrame


def run_benchmark(db: Database, folder: Path, name: str, model: str, history: str, resources: Resources) -> Outcome:
    """Rolling: each test row sees all up to its own cutoff. Frozen: none sees past the data set's test time."""
    if history not in HISTORIES:
        raise TaskError(f"There is no history {history!r}. {suggest(history, HISTORIES)}")
    benchmark = load_benchmark(folder, name, db)
    splits = benchmark.splits
    fitted = fit_model(
        benchmark.task, splits, model, resources, frozen_at=benchmark.test_time if history == "frozen" else None
    )
    if not len(splits.test.labels):
        note("The test table has no labels, so there is no test score.")
    predictions = fitted.target.columns(fitted.test_predictions)["prediction"]
    return Outcome({**fitted.model.metrics, "history": history}, benchmark.submission(predictions))

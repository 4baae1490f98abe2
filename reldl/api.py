"""The functions that `import reldl` offers, besides `connect`."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from reldl.aggregates.table import feature_table
from reldl.auditing.run import audit_task
from reldl.connectors.connect import connect
from reldl.connectors.dispatch import SourceLike
from reldl.database.clock import TimeLike
from reldl.models.budget import deadline_after
from reldl.models.fitting import fit_model
from reldl.models.learner import Resources
from reldl.models.model import Model, load_model
from reldl.models.registry import check_name
from reldl.nn.config import ConfigLike, read_config
from reldl.notes import collecting
from reldl.tasks.bind import TaskLike, bind_task
from reldl.tasks.splits import make_splits
from reldl.tasks.table import label_table
from reldl.training.journal import keeping


def labels(
    db: SourceLike,
    task: TaskLike,
    at: TimeLike | Iterable[TimeLike] | None = None,
    *,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The training table: each entity's key, `cutoff`, `label` and `split`. With `at`, the labels at those cutoffs.

    The other arguments are those of `fit`.
    """
    with collecting():
        bound = bind_task(connect(db), task)
        return label_table(bound, at=at, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed)


def features(
    db: SourceLike,
    task: TaskLike,
    at: TimeLike | Iterable[TimeLike] | None = None,
    *,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The training table with the aggregates that models learn from, each as it was at its row's cutoff.

    With `at`, the same aggregates for the entities that a prediction at those cutoffs would cover, with no labels.
    The other arguments are those of `fit`.
    """
    with collecting():
        bound = bind_task(connect(db), task)
        splits = make_splits(bound, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed)
        return feature_table(bound, splits, at)


def audit(
    db: SourceLike,
    task: TaskLike,
    *,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """What may leak the future into a task: for each finding, its `table`, `column`, `severity`, `reason` and `fix`.

    Given the same arguments, `fit` leaves out the columns whose severity is "error". docs/time.md lists the checks.
    """
    with collecting():
        bound = bind_task(connect(db), task)
        splits = make_splits(
            bound, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed, sample=True
        )
        return [finding.to_dict() for finding in audit_task(bound, splits)]


def fit(
    db: SourceLike,
    task: TaskLike,
    model: str = "auto",
    *,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    refit: bool = False,
    statistic: str | None = None,
    coverage: float | None = None,
    config: ConfigLike | None = None,
    budget: str | float | None = None,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Model:
    """Train a model, and score it on validation and test beside baselines.

    Args:
        db: A `Database`, or anything that `connect` takes.
        task: A query, or the path of a task file.
        model: The kind of model; docs/models.md lists them.
        val_at: The first validation cutoff. By default, one horizon before the first test cutoff.
        test_at: The first test cutoff. By default, the last whose label window is complete.
        every: The time between cutoffs, such as "7 days". By default, the horizon.
        data_end: Where the data is complete up to, if not at its last row.
        refit: After scoring, learn from the test labels too. The metrics still describe the earlier fit.
        statistic: For regression, "median" (the default; least absolute error) or "mean" (totals add up).
        coverage: The coverage whose test result `metrics` reports, 0.9 by default. `predict` can take any other.
        config: The network's design, as a mapping or the path of a YAML file; docs/networks.md lists the settings.
        budget: The time that the call may take, in seconds or as text such as "90s" or "10m".
        checkpoint: A file to save progress in, and to resume from if it exists. It is removed on success.
        device: "auto", "cpu" or "cuda".
    """
    resources = Resources(seed, device, threads, deadline_after(budget))
    check_name(model)
    design = None if config is None else read_config(config)
    with collecting(), keeping(checkpoint, True, budget) if checkpoint else nullcontext():
        bound = bind_task(connect(db, threads=threads), task)
        splits = make_splits(
            bound, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed, sample=True
        )
        spacing = None if every is None else str(every)
        return fit_model(
            bound,
            splits,
            model,
            resources,
            refit=refit,
            statistic=statistic,
            every=spacing,
            config=design,
            coverage=coverage,
        ).model


def load(path: str | Path) -> Model:
    """Open a model that `Model.save` or `reldl train` wrote."""
    return load_model(path)

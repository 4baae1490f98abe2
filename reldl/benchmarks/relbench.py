"""A task of a RelBench folder (version 3 layout), with the folder's own label tables as its splits."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from reldl.database import clock
from reldl.database.clock import UNITS, Duration, Times
from reldl.database.database import Database
from reldl.errors import SourceError, TaskError, suggest
from reldl.notes import note
from reldl.schemas.file import read_yaml, validate
from reldl.tasks.given import GivenTask, LabelTable, exists, read_label_file, sample
from reldl.tasks.task import Examples, Kind, Splits, Task

KINDS = {
    "binary_classification": Kind.BINARY,
    "multiclass_classification": Kind.MULTICLASS,
    "regression": Kind.REGRESSION,
}


class _DatasetManifest(BaseModel):
    test_timestamp: str | date


class _TaskManifest(BaseModel):
    kind: str = "forecast"
    task_type: str


class _ForecastManifest(_TaskManifest):
    entity_table: str
    entity_col: str
    target_col: str
    time_col: str
    timedelta: str


class BenchmarkTask(GivenTask):
    """Its examples are those of the folder's three tables."""

    def __init__(self, db: Database, folder: Path, manifest: _ForecastManifest) -> None:
        if len(db.schema.table(manifest.entity_table).primary_key) != 1:
            raise TaskError(f"The entity table {manifest.entity_table!r} needs a primary key of one column.")
        super().__init__(db, manifest.entity_table, KINDS[manifest.task_type], _duration(manifest.timedelta))
        self.folder, self.manifest = folder, manifest
        self.tables = {name: read_label_file(folder / f"{name}.parquet") for name in ("train", "val", "test")}
        train, val, (test, self.test_order) = (self._read(name) for name in self.tables)
        self.splits = Splits(train[0], val[0], test)

    def __str__(self) -> str:
        return f"{self.folder.name}: {self.manifest.target_col} for each of {self.entity}, {self.horizon} ahead"

    def to_dict(self) -> dict[str, Any]:
        """As a task file over the training table, which is all that a saved model needs in order to predict."""
        return {
            "version": 1,
            "labels": str(self.folder.resolve() / "train.parquet"),
            "entity": self.entity,
            "kind": str(self.kind),
            "horizon": str(self.horizon),
            "key_column": self.manifest.entity_col,
            "cutoff_column": self.manifest.time_col,
            "label_column": self.manifest.target_col,
        }

    def own_cutoffs(self) -> Times:
        return np.unique(self._with_labels().cutoffs)

    def labelled(self, cutoffs: Times) -> Examples:
        examples = self._with_labels()
        return examples[np.isin(examples.cutoffs, cutoffs)]

    def _with_labels(self) -> Examples:
        splits = self.splits
        return Examples.join([splits.train, splits.val, *([splits.test] if len(splits.test.labels) else [])])

    def _read(self, split: str) -> tuple[Examples, NDArray[np.intp]]:
        """A table's examples, and the line that each came from. Scores must cover every line, so none is dropped."""
        manifest, data = self.manifest, self.tables[split]
        table = LabelTable(self.db, data, f"The {split} table of {self.folder.name}")
        keys = table.column(manifest.entity_col)
        rows, cutoffs = table.rows(self.entity, [keys]), table.cutoffs(table.column(manifest.time_col))
        if (unknown := rows < 0).any():
            raise TaskError(
                f"{table.subject} has {unknown.sum():,} row(s) whose {manifest.entity_col} is not in {self.entity}, "
                f"such as {sample(keys, unknown)}. Check that the task belongs to this database."
            )
        if early := (~exists(self.db, self.entity, rows, cutoffs)).sum():
            note(f"{table.subject} has {early:,} row(s) dated before their entity exists. They are kept, as given.")
        order = np.lexsort((rows, cutoffs))
        if split == "test" and manifest.target_col not in data.column_names:
            return Examples.unlabelled(rows, cutoffs)[order], order
        labels, present = table.labels(table.column(manifest.target_col), self.kind)
        if split == "test" and not present.any():
            return Examples.unlabelled(rows, cutoffs)[order], order
        if not present.all():
            raise TaskError(f"{table.subject} has {(~present).sum():,} null label(s). Fill or remove those rows.")
        return Examples(rows, cutoffs, labels)[order], order


@dataclass(frozen=True)
class Benchmark:
    task: Task
    splits: Splits
    test_time: int
    """Where the frozen protocol stops the database."""
    _test_keys: pa.Table
    _test_order: NDArray[np.intp]
    _target: str

    def submission(self, predictions: ArrayLike) -> pd.DataFrame:
        """Predictions for `splits.test` as RelBench scores them, in the test table's own order."""
        predictions = np.asarray(predictions)
        if len(predictions) != len(self._test_order):
            raise ValueError(f"{len(predictions)} predictions for {len(self._test_order)} test rows")
        frame = self._test_keys.to_pandas(ignore_metadata=True)
        frame[self._target] = predictions[np.argsort(self._test_order)].tolist()
        return frame


def load_benchmark(folder: str | Path, task_name: str, db: Database) -> Benchmark:
    folder = Path(folder).expanduser()
    if not (folder / "manifest.yaml").is_file():
        raise SourceError(f"{folder} is not a RelBench folder: it has no manifest.yaml.")
    dataset = validate(_DatasetManifest, *_manifest(folder), SourceError)
    names = sorted(path.parent.name for path in folder.glob("tasks/*/manifest.yaml"))
    if task_name not in names:
        raise TaskError(f"{folder} has no task {task_name!r}. {suggest(task_name, names)}")
    content = _manifest(folder / "tasks" / task_name)
    general = validate(_TaskManifest, *content, TaskError)
    if general.kind != "forecast" or general.task_type not in KINDS:
        what = general.task_type if general.kind == "forecast" else general.kind
        raise TaskError(
            f"{task_name} is a task of the kind {what!r}, which reldl cannot run yet. "
            "It runs forecast tasks that are binary, multiclass or regression."
        )
    manifest = validate(_ForecastManifest, *content, TaskError)
    task = BenchmarkTask(db, folder / "tasks" / task_name, manifest)
    test = LabelTable(db, task.tables["test"], "The test table")
    keys = pa.table({name: test.column(name) for name in (manifest.entity_col, manifest.time_col)})
    test_time = clock.parse_time(dataset.test_timestamp, db.schema.timezone)
    return Benchmark(task, task.splits, test_time, keys, task.test_order, manifest.target_col)


def _manifest(folder: Path) -> tuple[Any, int, str]:
    """A manifest's content, the newest format version and its name in messages, as `validate` takes them."""
    subject = f"The manifest {folder / 'manifest.yaml'}"
    return read_yaml(folder / "manifest.yaml", subject, SourceError), 1, subject


def _duration(text: str) -> Duration:
    """RelBench writes durations as pandas does: `30 days`, or `4 days 00:00:00`."""
    try:
        micros = pd.Timedelta(text) // pd.Timedelta(microseconds=1)
    except ValueError:
        micros = 0
    for unit in ("days", "hours", "minutes"):
        if micros > 0 and micros % UNITS[unit] == 0:
            return Duration(micros // UNITS[unit], unit)
    raise TaskError(f"Cannot read the task's timedelta {text!r}. Write it as '30 days'.")

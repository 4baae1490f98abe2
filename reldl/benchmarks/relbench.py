"""Loads a task of a RelBench folder, and writes predictions in the form that RelBench scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from reldl.benchmarks.manifest import KINDS, MULTILABEL, TaskManifest, read_dataset, read_task
from reldl.benchmarks.tasks import BenchmarkTask, RecommendationTask, is_withheld
from reldl.database import clock
from reldl.database.database import Database
from reldl.errors import TaskError, suggest
from reldl.notes import note
from reldl.schemas.schema import Column, ColumnType
from reldl.tasks.given import LabelTable, read_label_file
from reldl.tasks.task import Kind, Splits

POSITION_KEY = "primary_key"
"""What RelBench calls a row's position in its file, which identifies the rows of a table that has no key."""
MAX_LABELS = 200
"""A multilabel task trains one model for each label."""


@dataclass(frozen=True)
class Benchmark:
    tasks: list[BenchmarkTask]
    """One task, or for a multilabel one a binary task for each label, all with the same rows."""
    test_time: int
    """Where the frozen protocol stops the database."""
    _test_keys: pa.Table

    @property
    def task(self) -> BenchmarkTask:
        return self.tasks[0]

    @property
    def splits(self) -> Splits:
        return self.task.splits

    @property
    def multilabel(self) -> bool:
        return self.task.manifest.task_type == MULTILABEL

    def submission(self, predictions: ArrayLike, **more: ArrayLike) -> pd.DataFrame:
        """Predictions for `splits.test` as RelBench scores them, in the test table's own order, then `more` columns.

        For ranking they are [rows, k] item keys, the best first; None fills up a short row.
        """
        task, frame = self.task, self._test_keys.to_pandas(ignore_metadata=True)
        for name, given in {task.manifest.target_col: predictions, **more}.items():
            if len(values := np.asarray(given)) != len(frame):
                raise ValueError(f"{len(values)} predictions for {len(frame)} test rows")
            frame[name] = values[np.argsort(task.test_order)].tolist()
        if isinstance(task, RecommendationTask):
            ranked = [[key for key in keys if key is not None] for keys in frame[task.item_name]]
            if any(len(set(keys)) != len(keys) or len(keys) > task.top_k for keys in ranked):
                raise ValueError(f"a ranking must hold at most {task.top_k} items, each once")  # a repeat inflates MAP
            frame[task.item_name] = ranked
        return frame


def load_benchmark(folder: str | Path, name: str, db: Database, task_host: Path | None = None) -> Benchmark:
    """`task_host` is the folder whose `tasks` holds the task, where that is not the database's own."""
    folder = Path(folder).expanduser()
    test_time = clock.parse_time(read_dataset(folder).test_timestamp, db.schema.timezone)
    manifest, home = read_task(task_host or folder, name), (task_host or folder) / "tasks" / name
    if manifest.kind == "autocomplete":
        db, manifest = _autocomplete(db, manifest)
    if manifest.evaluator:
        note(f"{name} has a scoring protocol of its own, {manifest.evaluator!r}. reldl's scores do not follow it.")
    for table, column in manifest.remove_columns:
        if table in db.schema.tables and column not in db.schema.tables[table].columns:
            note(f"The task removes {table}.{column}, which the database does not have.")

    tables = {split: read_label_file(home / f"{split}.parquet") for split in ("train", "val", "test")}
    make = RecommendationTask if KINDS[manifest.task_type] is Kind.RANKING else BenchmarkTask
    parts = _each_label(db, tables, manifest.target_col) if manifest.task_type == MULTILABEL else [tables]
    tasks = [make(db, home, manifest, part) for part in parts]
    test = LabelTable(db, tables["test"], "The test table")
    keys = {column: test.column(column) for column in (manifest.entity_col, manifest.time_col) if column}
    return Benchmark(tasks, test_time, pa.table(keys))


def _autocomplete(db: Database, manifest: TaskManifest) -> tuple[Database, TaskManifest]:
    """Such a manifest leaves the key and the time to the entity's table, and the target out of `remove_columns`."""
    entity, table = manifest.entity_table, db.schema.table(manifest.entity_table)
    if manifest.target_col in table.key_columns:
        raise TaskError(f"The target {entity}.{manifest.target_col} is a key, which cannot be hidden from a model.")
    if manifest.target_col not in table.columns:
        raise TaskError(
            f"{entity} has no column {manifest.target_col!r}. {suggest(manifest.target_col, table.columns)}"
        )
    if not table.primary_key:
        columns = {**table.columns, POSITION_KEY: Column(type=ColumnType.IDENTIFIER)}
        db.store.number_rows(entity, POSITION_KEY)
        table = table.replace(primary_key=(POSITION_KEY,), columns=columns)
        db = db.with_schema(db.schema.with_table(entity, table))
    hidden = [*manifest.remove_columns, (entity, manifest.target_col)]
    filled = {"entity_col": table.primary_key[0], "time_col": table.own_time or "", "remove_columns": hidden}
    return db, manifest.model_copy(update=filled)


def _each_label(db: Database, tables: dict[str, pa.Table], target: str) -> Iterator[dict[str, pa.Table]]:
    """A multilabel target holds a 0 or 1 for each label. This gives the tables with one of those at a time."""
    vectors, width = {}, None
    for split, data in tables.items():
        if split == "test" and is_withheld(data, target):
            continue
        cells = LabelTable(db, data, f"The {split} table").column(target).to_pylist()
        widths = {len(cell) if isinstance(cell, list) else 0 for cell in cells}
        width = width or max(widths, default=0)
        if not width or widths != {width}:
            raise TaskError(f"In the {split} table, {target} must hold lists of one length: a 0 or 1 for each label.")
        if width > MAX_LABELS:
            raise TaskError(f"The task has {width:,} labels, and the limit is {MAX_LABELS}: each needs its own model.")
        rest = data.select([i for i, name in enumerate(data.column_names) if name.lower() != target.lower()])
        vectors[split] = rest, np.array(cells, dtype=np.float64)
    for label in range(width or 0):
        yield tables | {split: rest.append_column(target, [v[:, label]]) for split, (rest, v) in vectors.items()}

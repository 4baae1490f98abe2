"""A RelBench task as a `Task`, with the folder's own label tables as its splits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reldl.benchmarks.items import item_paths
from reldl.benchmarks.manifest import KINDS, TaskManifest
from reldl.database.clock import Times
from reldl.database.database import Database, Rows
from reldl.database.sql import quote
from reldl.errors import TaskError
from reldl.graph.graph import TemporalGraph
from reldl.notes import note
from reldl.tasks.given import GivenTask, LabelTable, exists, sample
from reldl.tasks.task import Examples, Splits


class BenchmarkTask(GivenTask):
    """Its examples are those of three tables. It has no horizon where the label is a fact about the entity's row."""

    def __init__(self, db: Database, folder: Path, manifest: TaskManifest, tables: dict[str, pa.Table]) -> None:
        if len(db.schema.table(manifest.entity_table).primary_key) != 1:
            raise TaskError(f"The entity table {manifest.entity_table!r} needs a primary key of one column.")
        super().__init__(db, manifest.entity_table, KINDS[manifest.task_type], manifest.horizon)  # type: ignore[arg-type]
        self.folder, self.manifest, self.hidden = folder, manifest, frozenset(manifest.remove_columns)
        train, val, (test, self.test_order) = (self._read(name, tables[name]) for name in ("train", "val", "test"))
        self.splits = Splits(train[0], val[0], test)

    def __str__(self) -> str:
        ahead = f", {self.horizon} ahead" if self.horizon else ""
        return f"{self.folder.name}: {self.manifest.target_col} for each of {self.entity}{ahead}"

    def to_dict(self) -> dict[str, Any]:
        """As a task file over the training table, or for a column as the query that predicts it."""
        if self.manifest.kind == "autocomplete":
            table, column, key = map(quote, (self.entity, self.manifest.target_col, self.manifest.entity_col))
            return {"query": f"PREDICT {table}.{column} FOR EACH {table}.{key}"}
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

    def _read(self, split: str, data: pa.Table) -> tuple[Examples, NDArray[np.intp]]:
        """A table's examples, and the line that each came from. Scores must cover every line, so none is dropped."""
        manifest, table = self.manifest, LabelTable(self.db, data, f"The {split} table of {self.folder.name}")
        if not len(data):
            raise TaskError(f"{table.subject} has no rows.")
        keys = table.column(manifest.entity_col)
        rows = table.rows(self.entity, [keys])
        if (unknown := rows < 0).any():
            raise TaskError(
                f"{table.subject} has {unknown.sum():,} row(s) whose {manifest.entity_col} is not in {self.entity}, "
                f"such as {sample(keys, unknown)}. Check that the task belongs to this database."
            )
        cutoffs = self._cutoffs(table, rows)
        if early := (~exists(self.db, self.entity, rows, cutoffs)).sum():
            note(f"{table.subject} has {early:,} row(s) dated before their entity exists. They are kept, as given.")
        order = np.lexsort((rows, cutoffs))
        if split == "test" and is_withheld(data, manifest.target_col):
            return Examples.unlabelled(rows, cutoffs)[order], order
        return Examples(rows, cutoffs, self._labels(table))[order], order

    def _cutoffs(self, table: LabelTable, rows: Rows) -> Times:
        if self.manifest.time_col:
            return table.cutoffs(table.column(self.manifest.time_col))
        if self.db.schema.tables[self.entity].dated:
            return self.db.times(self.entity)[rows]
        return np.full(len(rows), self.span().end, dtype=np.int64)

    def _labels(self, table: LabelTable) -> NDArray[Any]:
        labels, present = table.labels(table.column(self.manifest.target_col), self.kind)
        if not present.all():
            raise TaskError(f"{table.subject} has {(~present).sum():,} null label(s). Fill or remove those rows.")
        return labels


class RecommendationTask(BenchmarkTask):
    """Each label is a sorted list of item keys. It may be empty, and RelBench's MAP passes over such rows."""

    def __init__(self, db: Database, folder: Path, manifest: TaskManifest, tables: dict[str, pa.Table]) -> None:
        if len(db.schema.table(manifest.dst_entity_table).primary_key) != 1:
            raise TaskError(f"The item table {manifest.dst_entity_table!r} needs a primary key of one column.")
        super().__init__(db, folder, manifest, tables)
        self.top_k, self.item_table, self.item_name = manifest.eval_k, manifest.dst_entity_table, manifest.target_col
        self.item_paths = item_paths(TemporalGraph(db, self.hidden), manifest)
        """The steps from an entity to an item, for each way there is. The labels most likely follow the first."""

    def __str__(self) -> str:
        return f"{super().__str__()}, the top {self.top_k}"

    def label_tables(self) -> Sequence[str]:
        steps = self.item_paths[0] if self.item_paths else ()
        return [step.end for step in steps if step.down and self.db.schema.tables[step.end].dated]

    def _labels(self, table: LabelTable) -> NDArray[Any]:
        cells = table.column(self.manifest.target_col).to_pylist()
        lists = (sorted(set(cell if isinstance(cell, list) else [cell]) - {None}) for cell in cells)
        return np.fromiter(lists, dtype=object, count=len(cells))


def is_withheld(test: pa.Table, target: str) -> bool:
    """Whether a test table comes without its labels."""
    if target.lower() not in (names := [name.lower() for name in test.column_names]):
        return True
    return bool(test.column(names.index(target.lower())).is_null(nan_is_null=True).to_numpy().all())

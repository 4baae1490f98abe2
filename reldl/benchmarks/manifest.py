"""What the manifests of a RelBench folder (version 3 layout) say about a task."""

from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, PositiveInt, model_validator

from reldl.database.clock import UNITS, Duration
from reldl.errors import SourceError, TaskError, suggest
from reldl.schemas.file import read_yaml, validate
from reldl.tasks.task import Kind

MANIFEST_VERSION = 1
MULTILABEL = "multilabel_classification"
KINDS = {
    "binary_classification": Kind.BINARY,
    "multiclass_classification": Kind.MULTICLASS,
    MULTILABEL: Kind.BINARY,
    "regression": Kind.REGRESSION,
    "recommendation": Kind.RANKING,
}
"""A multilabel task is one binary task for each label."""


class DatasetManifest(BaseModel):
    test_timestamp: str | date


class TaskManifest(BaseModel):
    """A recommendation task's source and destination are copied to `entity_table`, `entity_col` and `target_col`."""

    manifest_version: int = MANIFEST_VERSION
    kind: Literal["forecast", "autocomplete", "external"] = "forecast"
    task_type: str
    entity_table: str = ""
    entity_col: str = ""
    target_col: str = ""
    time_col: str = ""
    timedelta: str = ""
    src_entity_table: str = ""
    src_entity_col: str = ""
    dst_entity_table: str = ""
    dst_entity_col: str = ""
    eval_k: PositiveInt = 10
    remove_columns: list[tuple[str, str]] = []
    sql: str = ""
    evaluator: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, content: Any) -> Any:
        return {name: value for name, value in content.items() if value is not None}

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.manifest_version > MANIFEST_VERSION:
            raise ValueError(f"this reldl reads manifests up to version {MANIFEST_VERSION}. Upgrade reldl")
        if self.task_type not in KINDS:
            raise ValueError(f"unknown task_type {self.task_type!r}. {suggest(self.task_type, KINDS)}")
        if ranking := KINDS[self.task_type] is Kind.RANKING:
            needed = ["src_entity_table", "src_entity_col", "dst_entity_table", "dst_entity_col"]
            needed += [] if self.evaluator else ["eval_k"]
        else:
            needed = ["entity_table", "target_col", *([] if self.kind == "autocomplete" else ["entity_col"])]
        needed += ["time_col", "timedelta"] if self.kind == "forecast" else []
        if missing := [name for name in needed if name not in self.model_fields_set]:
            raise ValueError(f"`{missing[0]}` is missing, which a {self.kind} task of {self.task_type} needs")
        if ranking:
            self.entity_table, self.entity_col = self.src_entity_table, self.src_entity_col
            self.target_col = self.dst_entity_col
        return self

    @property
    def horizon(self) -> Duration | None:
        """RelBench writes `30 days` or `4 days 00:00:00`, and gives a day to an external task that states none."""
        if self.kind == "autocomplete" or not self.time_col:
            return None
        try:
            micros = pd.Timedelta(self.timedelta or "1 day") // pd.Timedelta(microseconds=1)
        except ValueError:
            micros = 0
        for unit in ("days", "hours", "minutes"):
            if micros > 0 and micros % UNITS[unit] == 0:
                return Duration(micros // UNITS[unit], unit)
        raise TaskError(f"Cannot read the task's timedelta {self.timedelta!r}. Write it as '30 days'.")


def read_dataset(folder: Path) -> DatasetManifest:
    if not (folder / "manifest.yaml").is_file():
        raise SourceError(f"{folder} is not a RelBench folder: it has no manifest.yaml.")
    return validate(DatasetManifest, *_read(folder), SourceError)


def task_names(folder: Path) -> list[str]:
    return sorted(path.parent.name for path in folder.glob("tasks/*/manifest.yaml"))


def read_task(folder: Path, name: str) -> TaskManifest:
    if name not in (names := task_names(folder)):
        raise TaskError(f"{folder} has no task {name!r}. {suggest(name, names)}")
    return validate(TaskManifest, *_read(folder / "tasks" / name), TaskError)


def _read(folder: Path) -> tuple[Any, int, str]:
    """A manifest's content, the newest format version and its name in messages, as `validate` takes them."""
    subject = f"The manifest {folder / 'manifest.yaml'}"
    return read_yaml(folder / "manifest.yaml", subject, SourceError), MANIFEST_VERSION, subject

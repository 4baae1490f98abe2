"""From whatever a user gives as TASK to a `Task`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reldl.database.database import Database
from reldl.errors import TaskError, suggest
from reldl.schemas.file import read_yaml, validate
from reldl.tasks.file import FORMAT_VERSION, FileTask, SqlTask, TaskFile
from reldl.tasks.query.task import query_task
from reldl.tasks.task import Task

TaskLike = str | Path | Mapping[str, Any]


def bind_task(db: Database, task: TaskLike) -> Task:
    """Bind a query, a task file's path, or a task file's content, such as a saved model holds."""
    if isinstance(task, Mapping):
        return _bind(db, validate(TaskFile, task, FORMAT_VERSION, "The task", TaskError), Path())
    if not isinstance(task, str | Path):
        raise TaskError(f"A task is a PREDICT query or the path of a task file, not a {type(task).__name__}.")
    if isinstance(task, str) and _is_query(task):
        return query_task(db, task)
    path = Path(task).expanduser()
    subject = f"The task file {path}"
    if not _is_file(path):
        near = [file.name for file in path.parent.glob("*.y*ml")]
        hint = suggest(path.name, near) if near else "Give a task file's path, or a query that starts with PREDICT."
        raise TaskError(f"{subject} does not exist. {hint}")
    if path.suffix.lower() in (".csv", ".parquet", ".sql"):
        raise TaskError(
            f"{path} is not a task file. Write a YAML file with `entity`, `kind`, `horizon`, and `labels` "
            "(the name of a label file) or `sql` (the text of a SELECT)."
        )
    settings = validate(TaskFile, read_yaml(path, subject, TaskError), FORMAT_VERSION, subject, TaskError)
    return _bind(db, settings, path.parent)


def _bind(db: Database, settings: TaskFile, folder: Path) -> Task:
    if settings.query is not None:
        return query_task(db, settings.query)
    if settings.labels is None:
        return SqlTask(db, settings)
    return FileTask(db, settings.replace(labels=str((folder / Path(settings.labels).expanduser()).resolve())))


def _is_query(text: str) -> bool:
    """Text that names no file is a query unless it looks like a path, so that each typo gets its own message."""
    if text.strip().lower().endswith((".yaml", ".yml")) or _is_file(Path(text)):
        return False
    return not re.fullmatch(r"[^\s(]+", text) or text.lower() == "predict"


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a query can be longer than a file name may be
        return False

"""A task file's settings, and the tasks whose labels are the user's own: a SELECT or a file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import field_validator, model_validator

from reldl.connectors.folder import extension
from reldl.database import clock
from reldl.database.clock import Duration, Times
from reldl.database.database import Database
from reldl.database.implied import imply
from reldl.database.span import Span
from reldl.errors import TaskError, suggest
from reldl.schemas.schema import Names, Settings
from reldl.tasks import label_sql
from reldl.tasks.given import GivenTask, LabelTable, clean_examples, read_label_file
from reldl.tasks.task import Examples, Kind

FORMAT_VERSION = 1


class TaskFile(Settings):
    """docs/tasks.md explains each setting to users."""

    version: int = FORMAT_VERSION
    query: str | None = None
    sql: str | None = None
    labels: str | None = None
    entity: str = ""
    kind: Kind = Kind.BINARY
    horizon: str = ""
    key_column: Names = ()
    cutoff_column: str = "cutoff"
    label_column: str = "label"

    @field_validator("kind", mode="before")
    @classmethod
    def _single_valued(cls, kind: Any) -> Any:
        if (kind := str(kind).lower()) == Kind.RANKING:
            raise ValueError("ranking needs a `query` with LIST_DISTINCT, which says what the items are")
        if kind not in (kinds := [str(known) for known in Kind if known is not Kind.RANKING]):
            raise ValueError(f"unknown kind {kind!r}. {suggest(kind, kinds)}")
        return kind

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if sum(source is not None for source in (self.query, self.sql, self.labels)) != 1:
            raise ValueError("give exactly one of `query`, `sql` and `labels`")
        own = ("entity", "kind", "horizon", "key_column", "cutoff_column", "label_column")
        if self.query is not None:
            if extra := [name for name in own if name in self.model_fields_set]:
                raise ValueError(f"`{extra[0]}` goes with `sql` or `labels`. A query says it itself, so remove it")
        elif missing := [name for name in own[:3] if name not in self.model_fields_set]:
            raise ValueError(f"`{missing[0]}` is missing. Your own labels need `entity`, `kind` and `horizon`")
        if self.labels is not None and not extension(Path(self.labels)):
            raise ValueError("`labels` must name a .csv or .parquet file, or a .tsv, .csv.gz or .xlsx")
        return self


class FileTask(GivenTask):
    """Labels from a file. It is read when labels are first needed, so a saved model predicts without it."""

    def __init__(self, db: Database, settings: TaskFile) -> None:
        db, entity = _entity(db, settings.entity)
        super().__init__(db, entity, settings.kind, Duration.parse(settings.horizon))
        self.settings = settings
        key = db.schema.tables[self.entity].primary_key
        if len(settings.key_column) not in (0, len(key)):
            raise TaskError(f"key_column must name {len(key)} column(s), to match {self.entity}.{'+'.join(key)}.")

    def __str__(self) -> str:
        origin = Path(self.settings.labels).name if self.settings.labels else "SQL"
        return f"Labels from {origin} for each of {self.entity}, {self.horizon} ahead"

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **self.settings.model_dump(mode="json", exclude_unset=True)}

    def own_cutoffs(self) -> Times | None:
        return np.unique(self._all.cutoffs)

    def labelled(self, cutoffs: Times) -> Examples:
        return self._all[np.isin(self._all.cutoffs, cutoffs)]

    @cached_property
    def _all(self) -> Examples:
        path = Path(str(self.settings.labels))
        return self._examples(read_label_file(path), f"The label file {path.name}")

    def _examples(self, data: pa.Table, subject: str) -> Examples:
        table, settings = LabelTable(self.db, data, subject), self.settings
        fix = "`{}` in the task file names another.".format
        keys = [table.column(*names, fix=fix("key_column")) for names in self._key_names()]
        cutoff = table.column(settings.cutoff_column, fix=fix("cutoff_column"))
        return clean_examples(self, table, keys, cutoff, table.column(settings.label_column, fix=fix("label_column")))

    def _key_names(self) -> list[list[str]]:
        """What each key column may be called: as reldl writes it, or as a table that points at the entity does."""
        if self.settings.key_column:
            return [[name] for name in self.settings.key_column]
        schema = self.db.schema
        pointers = {key.columns for _, key in schema.children(self.entity) if not key.references}
        names = []
        for i, column in enumerate(schema.tables[self.entity].primary_key):
            prefixed = f"{self.entity}_{column}"
            own = [prefixed] if column.lower() in ("cutoff", "label", "split") else [column, prefixed]
            names.append(own + ([columns[i] for columns in pointers] if len(pointers) == 1 else []))
        return names


class SqlTask(FileTask):
    """Labels from one SELECT, at the cutoffs that reldl gives it or else at its own."""

    def __init__(self, db: Database, settings: TaskFile) -> None:
        super().__init__(db, settings)
        self._text = str(settings.sql)

    def label_tables(self) -> Sequence[str]:
        """The entity's own table counts only when it is the one dated table: sign-ups may stop while orders go on."""
        tables = self.db.schema.tables
        dated = [name for name in self._read if name in tables and tables[name].dated]
        return [name for name in dated if name != self.entity] or dated

    def span(self) -> Span:
        return self.db.span(tables) if (tables := self.label_tables()) else super().span()

    def own_cutoffs(self) -> Times | None:
        return None if label_sql.CUTOFFS in self._read else super().own_cutoffs()

    def labelled(self, cutoffs: Times) -> Examples:
        if label_sql.CUTOFFS not in self._read:
            return super().labelled(cutoffs)
        examples = self._run(cutoffs)
        if len(others := np.setdiff1d(examples.cutoffs, cutoffs)):
            raise TaskError(
                f"The label SQL returns the cutoff {clock.show(others[0], self.db.schema.timezone)}, which is not in "
                f"the table {label_sql.CUTOFFS}. Return {label_sql.CUTOFFS}.cutoff unchanged."
            )
        return examples

    def sql(self, cutoffs: Times) -> str:
        return self._text.strip()

    @cached_property
    def _read(self) -> list[str]:
        return label_sql.tables_read(self.db, self._text)

    @cached_property
    def _all(self) -> Examples:
        return self._run(np.empty(0, dtype=np.int64))

    def _run(self, cutoffs: Times) -> Examples:
        return self._examples(label_sql.run(self.db, self._text, cutoffs), "The label SQL's result")


def _entity(db: Database, given: str) -> tuple[Database, str]:
    """The table that `customers` or `customers.id` names, or that `sales.customer_id` implies."""
    tables = db.schema.tables
    by_lower = {name.lower(): name for name in tables}
    name, column = (given, "") if given.lower() in by_lower or "." not in given else given.rsplit(".", 1)
    if name.lower() not in by_lower:
        raise TaskError(f"The task's entity {name!r} is not a table. {suggest(name, tables)}")
    name = by_lower[name.lower()]
    key, columns = tables[name].primary_key, {own.lower(): own for own in tables[name].columns}
    if column and column.lower() not in columns:
        raise TaskError(f"The task's entity {name} has no column {column!r}. {suggest(column, tables[name].columns)}")
    if column and (columns[column.lower()],) != key:
        return imply(db, name, (columns[column.lower()],))
    if not key:
        raise TaskError(f"The task's entity {name!r} has no primary key. Name its column too: `entity: {name}.COLUMN`.")
    return db, name

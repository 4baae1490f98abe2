"""The label column, and which rows train, validate and test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reldl.analytics.views.moment import column_named, matching, table_named
from reldl.analytics.views.view import View
from reldl.database.database import Database, Rows
from reldl.errors import TaskError, listed
from reldl.notes import note
from reldl.schemas.schema import ColumnType
from reldl.tasks.target import Target
from reldl.tasks.task import Kind

_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2, "": -1}
MIN_LABELS = 10


@dataclass(frozen=True)
class Lesson:
    """All that a model may know of the labels. Test labels are not in it."""

    target: Target
    train: Rows
    train_labels: NDArray[np.float64]
    val: Rows
    val_labels: NDArray[np.float64]


@dataclass(frozen=True)
class Labels:
    kind: Kind
    values: NDArray[Any]
    known: NDArray[np.bool_]

    def lesson(self, train: Rows, val: Rows, target: Target | None = None, offset: int = 0) -> Lesson:
        target = target or Target.fit(self.kind, self.values[train])
        train_labels, val_labels = target.encode(self.values[train]), target.encode(self.values[val])
        return Lesson(target, train + offset, train_labels, val + offset, val_labels)

    def shuffled(self, rows: Rows, seed: int) -> Rows:
        """In random order within each class, so that every nth of them is a stratified sample."""
        rows = np.random.default_rng(seed).permutation(rows)
        if self.kind is Kind.REGRESSION:
            return rows
        return rows[np.argsort(self.values[rows].astype(str), kind="stable")]

    def hold_out(self, rows: Rows, seed: int) -> tuple[Rows, Rows]:
        """Rows to train on, and a fifth to validate on."""
        rows = self.shuffled(rows, seed)
        held = np.arange(len(rows)) % 5 == min(2, len(rows) - 1)
        return np.sort(rows[~held]), np.sort(rows[held])


def locate(db: Database, text: str, option: str, default: str | None) -> tuple[str, str]:
    """The table and column in TABLE.COLUMN. A bare column is one of the `default` table."""
    for place in (i for i, letter in enumerate(text) if letter == "."):
        if table := matching(text[:place], db.schema.tables):
            return table, column_named(db, table, text[place + 1 :])
    if default and ("." not in text or matching(text, db.schema.tables[default].columns)):
        return default, column_named(db, default, text)
    if "." in text:
        table_named(db, text.rpartition(".")[0])
    raise TaskError(f"Write {option} as TABLE.COLUMN.")


def read_labels(view: View, table: str, column: str, rows: Rows, kind: str | None) -> Labels:
    described, name = view.db.schema.tables[table], f"{table}.{column}"
    typed = described.columns[column].type
    if column in described.key_columns or typed in (ColumnType.DATE, ColumnType.LIST, ColumnType.VECTOR):
        what = "key" if column in described.key_columns else typed
        raise TaskError(f"{name} is a {what}, so it cannot be a label. Choose a category, a number or a boolean.")
    if kind not in (None, "class", "number"):
        raise TaskError(f"There is no kind {kind!r}. Choose class or number.")
    found = view.moment.values(table, column).take(rows)
    if pa.types.is_decimal(found.type):
        found = found.cast(pa.float64(), safe=False)
    values = np.fromiter(found.to_pylist(), dtype=object, count=len(rows))
    known = np.array([value is not None and str(value).strip() != "" for value in values], dtype=bool)
    if known.sum() < MIN_LABELS:
        raise TaskError(f"{name} has {known.sum()} label(s), and at least {MIN_LABELS} are needed. Label more rows.")
    if len(distinct := set(values[known])) < 2:
        raise TaskError(f"Every label in {name} is {distinct.pop()!r}, so there is nothing to learn. Label other rows.")
    numeric = all(isinstance(value, int | float) for value in distinct)
    if kind == "number" and not numeric:
        raise TaskError(f"{name} does not hold numbers. Leave out --kind.")
    whole = numeric and all(float(value).is_integer() for value in distinct)
    if kind != "number" and distinct == {0, 1}:
        return Labels(Kind.BINARY, np.where(known, values, 0).astype(np.int64), known)
    if kind is None and typed is ColumnType.NUMBER and whole and len(distinct) <= 20:
        note(f"{name} is predicted as a number. If its {len(distinct)} values are classes, add --kind class.")
    if kind == "number" or (kind is None and typed is ColumnType.NUMBER):
        return Labels(Kind.REGRESSION, np.where(known, values, 0).astype(np.float64), known)
    if whole:
        values[known] = [int(value) for value in values[known]]
    return Labels(Kind.MULTICLASS, values, known)


def given_split(view: View, table: str, column: str, rows: Rows, labels: Labels, seed: int) -> tuple[Rows, Rows, Rows]:
    words = [str(word or "").strip().lower() for word in view.moment.values(table, column).take(rows).to_pylist()]
    part = np.array([_PARTS.get(word, -1) for word in words])
    train, val, test = (np.flatnonzero((part == i) & labels.known) for i in range(3))
    if len(train) < 2:
        raise TaskError(
            f"{table}.{column} marks {len(train)} labelled row(s) as train. It should hold train, val and test, "
            f"and has: {listed(sorted(set(words) - {''})) or 'nothing'}."
        )
    if unused := ((part < 0) & labels.known).sum():
        note(f"{unused:,} labelled row(s) are not used, since their {table}.{column} is not train, val or test.")
    if not len(val):
        note(f"{table}.{column} marks no labelled row as val, so a fifth of the training rows validate.")
        train, val = labels.hold_out(train, seed)
    return train, val, test


def random_split(labels: Labels, seed: int) -> tuple[Rows, Rows, Rows]:
    """A fifth of the labelled rows test, whatever their labels. A fifth of the rest validate."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(labels.known))
    return *labels.hold_out(np.sort(rows[len(rows) // 5 :]), seed), np.sort(rows[: len(rows) // 5])

"""Labels that somebody else computed: a table of keys, cutoffs and labels, checked and turned into examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reldl.connectors import fields
from reldl.connectors.folder import reader_for
from reldl.connectors.parquet import Parquet
from reldl.database import clock, values
from reldl.database.clock import NEVER, Duration, Times
from reldl.database.database import Database, Rows
from reldl.database.inference.spellings import RECENT_DAYS, date_readings, number_readings
from reldl.database.span import Span, span_of
from reldl.database.sql import is_numeric
from reldl.errors import SourceError, TaskError, listed, suggest
from reldl.files import original_text
from reldl.notes import note
from reldl.tasks.task import MAX_EXAMPLES, Examples, Kind, Task

_IS_SPREADSHEET_DAY = "TRY_CAST(v AS DOUBLE) BETWEEN {} AND {}".format(*RECENT_DAYS)


class GivenTask(Task):
    """What tasks share whose labels come from outside the query language."""

    horizon: Duration

    def __init__(self, db: Database, entity: str, kind: Kind, horizon: Duration) -> None:
        self.db, self.entity, self.kind, self.horizon = db, entity, kind, horizon

    def span(self) -> Span:
        """Nothing says which tables the labels came from, so the data ends with the last table to end."""
        spans = {name: span_of(self.db.times(name)) for name, table in self.db.schema.tables.items() if table.dated}
        found = {name: span for name, span in spans.items() if span}
        if not found:
            return Span(clock.now(), clock.now())
        last = self.db.span([max(found, key=lambda name: found[name].end)])
        return Span(min(span.start for span in found.values()), last.end)

    def to_predict(self, at: int) -> Examples:
        rows = np.arange(self.db.size(self.entity), dtype=np.int64)
        cutoffs = np.full(len(rows), at, dtype=np.int64)
        return Examples.unlabelled(rows, cutoffs)[exists(self.db, self.entity, rows, cutoffs)]


def exists(db: Database, entity: str, rows: Rows, cutoffs: Times) -> NDArray[np.bool_]:
    """Whether each entity can be seen at its cutoff."""
    begun, expiries = db.times(entity)[rows] <= cutoffs, db.expiries(entity)
    return begun if expiries is None else begun & (cutoffs < expiries[rows])


def read_label_file(path: Path) -> pa.Table:
    """CSV and xlsx are read as text, so that a key such as 007 keeps its zeros."""
    if not path.exists():
        raise TaskError(f"The label file {path} does not exist.")
    try:
        reader = reader_for(path)
        names = reader.describe().columns
        if isinstance(reader, Parquet):
            return pa.concat_tables(reader.read(names))
        text = reader.text(names).to_pandas()
    except SourceError as error:
        raise TaskError(f"The label file cannot be read. {error}") from error
    return pa.Table.from_pandas(text.map(original_text, na_action="ignore").astype("str"), preserve_index=False)


@dataclass(frozen=True)
class LabelTable:
    """Reads the columns of a table of labels. `subject` starts each message about it."""

    db: Database
    data: pa.Table
    subject: str

    def column(self, *names: str, fix: str = "") -> pa.ChunkedArray:
        """The first of some names that the table has, whatever its case."""
        for name in names:
            found = [i for i, own in enumerate(self.data.column_names) if own.lower() == name.lower()]
            if len(found) > 1:
                raise TaskError(f"{self.subject} has {len(found)} columns called {name!r}. Keep one.")
            if found:
                return self.data.column(found[0])
        hint = suggest(names[0], self.data.column_names)
        raise TaskError(f"{self.subject} has no column {names[0]!r}. {hint} {fix}".strip())

    def rows(self, entity: str, keys: Sequence[pa.ChunkedArray]) -> Rows:
        """Each line's entity, or -1."""
        return self.db.find(entity, dict(zip(self.db.schema.tables[entity].primary_key, keys, strict=True)))

    def cutoffs(self, column: pa.ChunkedArray) -> Times:
        storage, order = self._storage(column), None
        if storage == "VARCHAR" and (readings := date_readings(self.db.store, _distinct(column))).formats:
            order = readings.settle([self.db.schema.date_order])
            if not order:
                raise TaskError(readings.date_question(self.subject))
        elif storage == "VARCHAR" and pc.all(self._select(_IS_SPREADSHEET_DAY, column)).as_py():
            order = values.SPREADSHEET_DAYS
        instant = values.instant("v", storage, order, self.db.schema.timezone)
        cutoffs = np.array(self._select(f"coalesce(epoch_us({instant}), {NEVER})", column), dtype=np.int64)
        self._refuse(cutoffs == NEVER, column, "cutoff(s) that are not times", "Write them as 2024-12-31T08:30.")
        return cutoffs

    def labels(self, column: pa.ChunkedArray, kind: Kind) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The labels in the type that `Examples` wants, and which of them are not null."""
        is_text = self._storage(column) == "VARCHAR"
        if is_text and kind is not Kind.MULTICLASS:
            column = fields.without(column, sorted(fields.NULL_WORDS))
        present = ~column.is_null(nan_is_null=True).to_numpy()
        if pa.types.is_nested(column.type):
            self._refuse(present, column, "label(s) that are not single values", "Give one value a row.")
        if kind is Kind.MULTICLASS:
            return self._classes(column, present), present
        number = self._number(column) if is_text else "TRY_CAST(v AS DOUBLE)"
        if kind is Kind.BINARY:
            number = f"coalesce({number}, CAST(TRY_CAST(v AS BOOLEAN) AS DOUBLE))"
        numbers = self._select(number, column).to_numpy()
        if kind is Kind.REGRESSION:
            self._refuse(present & ~np.isfinite(numbers), column, "label(s) that are not numbers", _fix(kind))
            return numbers, present
        self._refuse(present & ~np.isin(numbers, (0, 1)), column, "label(s) other than 0, 1, true or false", _fix(kind))
        return (numbers == 1).astype(np.int64), present

    def _number(self, column: pa.ChunkedArray) -> str:
        """SQL that reads a column of text, `v`, as numbers."""
        readings = number_readings(self.db.store, _distinct(column))
        if len(readings.formats) > 1 and "," in readings.example:
            raise TaskError(
                f"{self.subject} has labels such as {readings.example!r}, whose comma may mark decimals or thousands. "
                "Write them as 1234.5."
            )
        if not readings.formats:
            return "TRY_CAST(v AS DOUBLE)"
        return values.spelled_number("v", readings.formats[0])

    def _classes(self, column: pa.ChunkedArray, present: NDArray[np.bool_]) -> NDArray[Any]:
        storage = self._storage(column)
        if storage == "VARCHAR" or is_numeric(storage):
            whole = self._select(values.as_key("v", storage, "BIGINT"), column)
            if whole.null_count == (~present).sum():
                column = whole
            elif storage != "VARCHAR":
                fractions = present & whole.is_null().to_numpy()
                self._refuse(fractions, column, "label(s) that are fractions, not classes", _fix(Kind.MULTICLASS))
        return np.array(column.to_pylist(), dtype=object)

    def _storage(self, column: pa.ChunkedArray) -> str:
        described = self.db.store.arrow("SELECT column_type FROM (DESCRIBE given)", given=pa.table({"v": column}))
        return str(described.column(0)[0])

    def _select(self, expression: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return self.db.store.arrow(f"SELECT {expression} FROM given", given=pa.table({"v": column})).column(0)

    def _refuse(self, faulty: NDArray[np.bool_], column: pa.ChunkedArray, what: str, fix: str) -> None:
        if faulty.any():
            raise TaskError(f"{self.subject} has {faulty.sum():,} {what}, such as {sample(column, faulty)}. {fix}")


def _distinct(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([pc.unique(column).drop_null()])


def sample(column: pa.ChunkedArray, which: NDArray[np.bool_]) -> str:
    """A few of the chosen values, for a message."""
    found = column.take(np.flatnonzero(which)[:3]).to_pylist()
    return listed(dict.fromkeys("null" if value is None else str(value) for value in found))


def clean_examples(
    task: Task, table: LabelTable, keys: Sequence[pa.ChunkedArray], cutoff: pa.ChunkedArray, label: pa.ChunkedArray
) -> Examples:
    """The usable lines, in order. Those left out are counted; those that contradict each other are refused."""
    if len(table.data) > MAX_EXAMPLES:
        raise TaskError(f"{table.subject} has more than {MAX_EXAMPLES:,} rows, the limit. Use fewer cutoffs.")
    labels, present = table.labels(label, task.kind)
    examples = Examples(table.rows(task.entity, keys), table.cutoffs(cutoff), labels)
    known = examples.rows >= 0
    if len(known) and not known.any():
        key = "+".join(task.db.schema.tables[task.entity].primary_key)
        raise TaskError(
            f"{table.subject} has keys such as {sample(keys[0], ~known)}, and none is in {task.entity}.{key}. "
            "Check `entity` and `key_column` in the task file."
        )
    if not known.all():
        _left_out(table, ~known, f"whose key is not in {task.entity}, such as {sample(keys[0], ~known)}")
    _left_out(table, known & ~present, "whose label is null")
    examples = examples[known & present]
    visible = exists(task.db, task.entity, examples.rows, examples.cutoffs)
    _left_out(table, ~visible, f"whose row of {task.entity} does not exist at the cutoff")
    examples = examples[visible]
    return _without_repeats(task, table, examples[np.lexsort((examples.rows, examples.cutoffs))])


def _without_repeats(task: Task, table: LabelTable, examples: Examples) -> Examples:
    repeats = np.zeros(len(examples), dtype=bool)
    repeats[1:] = (np.diff(examples.rows) == 0) & (np.diff(examples.cutoffs) == 0)
    if len(clashes := examples[repeats & (examples.labels != np.roll(examples.labels, 1))]):
        key = listed(task.db.keys(task.entity, clashes.rows[:1]).iloc[0])
        raise TaskError(
            f"{table.subject} has {len(clashes):,} duplicate(s) with different labels, such as {task.entity} {key} "
            f"at {clock.show(clashes.cutoffs[0], task.db.schema.timezone)}. Give each entity one label a cutoff."
        )
    _left_out(table, repeats, "that are duplicates")
    return examples[~repeats]


def _left_out(table: LabelTable, which: NDArray[np.bool_], why: str) -> None:
    if which.any():
        note(f"{table.subject}: left out {which.sum():,} row(s) {why}.")


def _fix(kind: Kind) -> str:
    return f"The task's kind is {kind}: correct the labels or the kind."

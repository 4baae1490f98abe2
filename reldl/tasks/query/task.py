"""A query as a task: a forecast over windows, or a column of the entity's own table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reldl.database import rules
from reldl.database.clock import DAY, UNITS, Duration, Times
from reldl.database.database import Database, Rows
from reldl.database.rules import ROW, TIME
from reldl.database.span import Span, span_of
from reldl.errors import TaskError
from reldl.notes import note
from reldl.tasks.query.caveats import note_caveats
from reldl.tasks.query.compile import Statement, item_key, timestamp
from reldl.tasks.query.parse import parse, parse_condition
from reldl.tasks.query.plan import Aggregate, Condition, Plan, Value, aggregates, columns_read, conjuncts
from reldl.tasks.query.resolve import resolve, resolve_condition
from reldl.tasks.query.syntax import QueryError
from reldl.tasks.task import MAX_EXAMPLES, Examples, Kind, Task

MOST_CANDIDATES = 20
"""How many times MAX_EXAMPLES the pairs of entity and cutoff may number, before conditions thin them."""


def query_task(
    db: Database, text: str, hidden: frozenset[tuple[str, str]] = frozenset()
) -> "ForecastTask | ColumnTask":
    """Bind a query to a database. `hidden` names more columns that models must not see."""
    try:
        db, plan = resolve(parse(text), db)
    except QueryError as error:
        raise error.shown_in(text) from None
    return (ForecastTask if aggregates(plan.target) else ColumnTask)(db, text, plan, frozenset(hidden))


def rows_where(db: Database, table: str, text: str, at: int, past_only: bool) -> Rows:
    """The rows of a table that exist at some time, and pass a condition as at that time."""
    try:
        statement = Statement(db, table, None, [resolve_condition(parse_condition(text), db, table, past_only)])
    except QueryError as error:
        raise error.shown_in(text) from None
    found = db.store.arrow(statement.text(), cutoffs=statement.cutoff_table(np.array([at])))
    return np.array(found.column(0), dtype=np.int64)


class _QueryTask(Task):
    def __init__(self, db: Database, text: str, plan: Plan, hidden: frozenset[tuple[str, str]]) -> None:
        self.db, self.text, self.plan, self.hidden = db, text, plan, hidden
        self.entity, self.kind = plan.entity, plan.kind

    def __str__(self) -> str:
        return " ".join(line.strip() for line in self.text.strip().splitlines())

    def to_dict(self) -> dict[str, Any]:
        return {"query": self.text}

    def note_caveats(self) -> None:
        note_caveats(self.db, self.plan)

    def _run(self, statement: Statement, cutoffs: Times, rows: Rows | None = None) -> Examples:
        """Every entity at every cutoff, or with `rows` one entity at each."""
        tables = {"cutoffs": statement.cutoff_table(cutoffs)}
        if rows is not None:
            tables["pairs"] = pa.table({"entity": rows, "cutoff": cutoffs.view("datetime64[us]")})
        found = self.db.store.arrow(statement.text(), **tables)
        rows, cutoffs = (np.array(found.column(i).cast(pa.int64()), dtype=np.int64) for i in (0, 1))
        if statement.label is None:
            return Examples.unlabelled(rows, cutoffs)
        return Examples(rows, cutoffs, _labels(found.column(2), self.kind))

    def _check_size(self, statement: Statement, cutoffs: Times) -> None:
        """Refuse too many examples. Conditions may thin them enough, so near the limit they are counted."""
        existing = np.searchsorted(self.db.times(self.entity), cutoffs, side="right")
        if (candidates := int(existing.sum())) <= MAX_EXAMPLES:
            return
        if candidates <= MOST_CANDIDATES * MAX_EXAMPLES:
            total, counting = 0, f"SELECT count(*) FROM ({statement.text()})"
            for some in np.array_split(cutoffs, min(len(cutoffs), 4 * math.ceil(candidates / MAX_EXAMPLES))):
                total += self.db.store.arrow(counting, cutoffs=statement.cutoff_table(some))[0][0].as_py()
                if total > MAX_EXAMPLES:
                    break
            else:
                return
        raise TaskError(
            f"{len(cutoffs):,} cutoffs of {self.entity} give up to {candidates:,} examples, and the limit is "
            f"{MAX_EXAMPLES:,}. Space the cutoffs further apart with --every, or narrow the query with WHERE."
        )


class ForecastTask(_QueryTask):
    """The target aggregates windows that come after the cutoff."""

    horizon: Duration
    _last: tuple[int, Examples] | None = None

    def __init__(self, db: Database, text: str, plan: Plan, hidden: frozenset[tuple[str, str]]) -> None:
        super().__init__(db, text, plan, hidden)
        ends = [part.window.end for part in aggregates(plan.target, plan.assuming) if part.window]
        self.horizon = _furthest(ends, db.schema.timezone)
        self.settled = not any(rules.is_overwritten(db.schema, *column) for column in columns_read(plan.target))
        """Whether a label is final once its window has closed. Only then may past labels be inputs."""
        self.top_k = plan.top_k
        item = plan.target.column if self.kind is Kind.RANKING and isinstance(plan.target, Aggregate) else None
        self.item_name = item.name if item else None
        key = item_key(db, item) if item else None
        self.item_table = key.table if key else None
        """The table whose primary keys are ranked, if there is one."""

    def span(self) -> Span:
        return self.db.span(self.label_tables())

    def label_tables(self) -> Sequence[str]:
        return list(dict.fromkeys(part.table for part in aggregates(self.plan.target)))

    def sql(self, cutoffs: Times) -> str:
        """The statement behind `labelled`, with the cutoffs written into it."""
        statement = self._labelling()
        return statement.text({"cutoffs": statement.cutoff_values(cutoffs)}, keys=True)

    def labelled(self, cutoffs: Times) -> Examples:
        statement, cutoffs = self._labelling(), np.unique(np.asarray(cutoffs, dtype=np.int64))
        self._check_size(statement, cutoffs)
        return self._run(statement, cutoffs)

    def sampled(self, cutoffs: Times, most: int) -> Examples:
        """Each entity in the sample has all its cutoffs, so that the baselines still see its earlier labels."""
        middle = cutoffs[len(cutoffs) // 2 :][:1]
        entities = int(np.searchsorted(self.db.times(self.entity), middle, side="right").sum())
        if entities * len(cutoffs) <= most:
            return self.labelled(cutoffs)
        probed = math.ceil(entities / 100_000)
        one_in = math.ceil(len(self._run(self._labelling(probed), middle)) * probed * len(cutoffs) / most)
        if one_in <= 1:
            return self.labelled(cutoffs)
        examples = self._run(self._labelling(one_in), cutoffs)
        note(
            f"There are about {one_in * len(examples):,} examples, so training and its scores use one in {one_in:,} "
            f"of {self.entity}, at all {len(cutoffs):,} cutoffs. Predictions cover all of them."
        )
        return examples

    def labels_at(self, cutoff: int) -> Examples:
        """Every entity's label at one cutoff, ignoring WHERE."""
        return self._run(Statement(self.db, self.entity, self.plan.target, [self.plan.assuming]), np.array([cutoff]))

    def labels_for(self, rows: Rows, cutoffs: Times) -> Examples:
        """Each different pair with its label, ignoring WHERE. Pairs with no label or no entity yet are left out."""
        rows, cutoffs = np.asarray(rows, dtype=np.int64), np.asarray(cutoffs, dtype=np.int64)
        order = np.lexsort((rows, cutoffs))
        rows, cutoffs = rows[order], cutoffs[order]
        new = np.ones(len(rows), dtype=bool)
        new[1:] = (np.diff(rows) != 0) | (np.diff(cutoffs) != 0)
        statement = Statement(self.db, self.entity, self.plan.target, [self.plan.assuming], paired=True)
        return self._run(statement, cutoffs[new], rows[new])

    def to_predict(self, at: int) -> Examples:
        if self._last is None or self._last[0] != at:
            self._last = at, self._run(Statement(self.db, self.entity, None, [self.plan.where]), np.array([at]))
        return self._last[1]

    def _labelling(self, one_in: int = 1) -> Statement:
        return Statement(self.db, self.entity, self.plan.target, [self.plan.where, self.plan.assuming], one_in=one_in)


class ColumnTask(_QueryTask):
    """The target uses only the entity's own columns. A dated row's cutoff is its own time."""

    horizon = None

    def __init__(self, db: Database, text: str, plan: Plan, hidden: frozenset[tuple[str, str]]) -> None:
        self._target_columns = frozenset(columns_read(plan.target))
        super().__init__(db, text, plan, hidden | self._target_columns)
        self._dated = db.schema.tables[self.entity].dated

    def span(self) -> Span:
        if self._dated:
            return self.db.span([self.entity])
        found = [span_of(self.db.times(name)) for name, table in self.db.schema.tables.items() if table.dated]
        spans = [span for span in found if span]
        return Span(min((span.start for span in spans), default=0), max((span.end for span in spans), default=0))

    def sql(self, cutoffs: Times) -> str:
        """The statement behind `labelled`, with the cutoffs written into it."""
        statement = self._labelling()
        if not self._dated:
            return statement.text({"cutoffs": statement.cutoff_values(cutoffs)}, keys=True)
        end = int(max(cutoffs, default=0))
        exists = f"{TIME} <= {timestamp(end)}" if len(cutoffs) else "false"
        inputs = {"pairs": f"SELECT {ROW} AS entity, {TIME} AS cutoff FROM {self.db.table(self.entity)} WHERE {exists}"}
        if statement.bounds:
            inputs["cutoffs"] = statement.cutoff_values(self._own_times(end))
        return statement.text(inputs, keys=True)

    def known_at(self, examples: Examples) -> Times:
        revealed = [self.db.reveals(*column) for column in self._target_columns]
        return np.maximum.reduce([examples.cutoffs, *(times[examples.rows] for times in revealed if times is not None)])

    def all_labelled(self, end: int) -> Examples:
        """Each row that exists by `end`, passes WHERE and has a label."""
        return self.labelled(np.array([end], dtype=np.int64))

    def labelled(self, cutoffs: Times) -> Examples:
        """An undated row comes at each cutoff. A dated one comes once, if it exists by the last."""
        return self._existing(self._labelling(), np.unique(np.asarray(cutoffs, dtype=np.int64)))

    def to_predict(self, at: int) -> Examples:
        """The rows with no label. The parts of WHERE that test the label itself cannot apply to them."""
        kept = [part for part in conjuncts(self.plan.where) if not self._tests_label(part)]
        statement = Statement(self.db, self.entity, None, kept, paired=self._dated)
        label = statement.expression(self.plan.target, timestamp(at) if self._dated else None)
        statement.tests.append(f"({label}) IS NULL")
        return self._existing(statement, np.array([at], dtype=np.int64))

    def _tests_label(self, value: Value) -> bool:
        if isinstance(value, Condition):
            return any(map(self._tests_label, value.operands))
        return not isinstance(value, Aggregate) and bool(columns_read(value) & self._target_columns)

    def _labelling(self) -> Statement:
        return Statement(self.db, self.entity, self.plan.target, [self.plan.where], paired=self._dated, label_at=None)

    def _own_times(self, end: int) -> Times:
        times = self.db.times(self.entity)
        return times[: np.searchsorted(times, end, side="right")]

    def _existing(self, statement: Statement, cutoffs: Times) -> Examples:
        if not self._dated:
            self._check_size(statement, cutoffs)
            return self._run(statement, cutoffs)
        times = self._own_times(int(cutoffs[-1])) if len(cutoffs) else cutoffs
        if len(times) > MAX_EXAMPLES:
            raise TaskError(f"{self.entity} has {len(times):,} rows, and the limit on examples is {MAX_EXAMPLES:,}.")
        return self._run(statement, times, np.arange(len(times), dtype=np.int64))


def _labels(column: pa.ChunkedArray, kind: Kind) -> NDArray[Any]:
    if kind is Kind.BINARY:
        return np.array(column.cast(pa.int64()), dtype=np.int64)
    if kind is Kind.REGRESSION:
        return np.array(column.cast(pa.float64(), safe=False), dtype=np.float64)
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))


def _furthest(ends: Sequence[Duration], zone: str) -> Duration:
    """A duration that no end exceeds at any cutoff. Between 1 month and 30 days, that is neither but 31 days."""

    def extremes(end: Duration) -> tuple[int, int]:
        if end.unit == "months":
            return max(28 * end.count * DAY, end.micros - 4 * DAY), min(31 * end.count * DAY, end.micros + 4 * DAY)
        return end.micros, end.micros

    def covers(one: Duration, other: Duration) -> bool:
        if one.unit == other.unit:
            return one.count >= other.count
        mixed = (one.unit in ("minutes", "hours")) != (other.unit in ("minutes", "hours"))
        clock_change = UNITS["hours"] if mixed and zone != "UTC" else 0
        return extremes(one)[0] >= extremes(other)[1] + clock_change

    for days in range(2):
        longest = Duration(math.ceil(max(extremes(end)[1] for end in ends) / DAY) + days)
        for candidate in (*ends, longest):
            if all(covers(candidate, end) for end in ends):
                return candidate
    return longest

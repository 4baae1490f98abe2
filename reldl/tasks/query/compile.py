"""From a plan to DuckDB SQL over the prepared tables.

The statement reads `cutoffs`, which has each cutoff with the bounds of its windows, and perhaps `pairs`, which
says which entities go with which cutoffs. In it `c` is a cutoff, `e` an entity, `t0` an aggregated row, `t1` and so
on its parents, and `a1` and so on the aggregates.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from reldl.database import clock, rules
from reldl.database.clock import Duration, Times
from reldl.database.database import Database
from reldl.database.rules import ROW, TIME
from reldl.database.sql import literal, quote
from reldl.schemas.schema import ForeignKey
from reldl.tasks.query.plan import Aggregate, Column, Condition, Constant, Formula, Sort, Value, aggregates
from reldl.tasks.query.syntax import ARITHMETIC

CUTOFF = "c.cutoff"
_FUNCTIONS = {"CONTAINS": "contains", "STARTS WITH": "starts_with", "ENDS WITH": "ends_with"}


def timestamp(instant: int) -> str:
    return f"TIMESTAMP '{clock.timestamps(instant, 'UTC')[0]}'"


def item_key(db: Database, column: Column) -> ForeignKey | None:
    """The foreign key by which a column holds the primary keys of another table."""
    for key in db.schema.tables[column.table].foreign_keys:
        if key.columns == (column.name,) and db.schema.referenced(key) == db.schema.tables[key.table].primary_key:
            return key
    return None


class Statement:
    """Selects the examples that pass some conditions, with a label if there is one."""

    def __init__(
        self,
        db: Database,
        entity: str,
        label: Value | None,
        conditions: Sequence[Value | None],
        paired: bool = False,
        label_at: str | None = CUTOFF,
        one_in: int = 1,
    ) -> None:
        """`label_at` is when the label sees the entity's own columns; None takes them as they are stored.

        `one_in` samples the entities by a hash of their keys, which no other row can change.
        """
        key = ", ".join(f"CAST(e.{quote(name)} AS VARCHAR)" for name in db.schema.tables[entity].primary_key)
        self._entities = db.table(entity)
        if one_in > 1:
            self._entities = f"(FROM {db.table(entity)} AS e WHERE hash({key}) % {one_in:d} = 0)"
        self.db, self.entity, self.paired = db, entity, paired
        self._names = {part: f"a{i}" for i, part in enumerate(aggregates(label, *conditions), 1)}
        self.label = self.expression(label, label_at) if label else None
        self.tests = [self.expression(condition, CUTOFF) for condition in conditions if condition]
        windows = [part.window for part in self._names if part.window]
        self.bounds = list(dict.fromkeys(b for w in windows for b in (w.start, w.end) if b and b.count))

    def cutoff_table(self, cutoffs: Times) -> pa.Table:
        """Bounds are worked out here, so that `clock.shift` is the only calendar arithmetic."""
        cutoffs = np.unique(np.asarray(cutoffs, dtype=np.int64))
        shifted = {_bound_name(by): clock.shift(cutoffs, by, self.db.schema.timezone) for by in self.bounds}
        return pa.table({name: times.view("datetime64[us]") for name, times in {"cutoff": cutoffs, **shifted}.items()})

    def cutoff_values(self, cutoffs: Times) -> str:
        """`cutoff_table` as SQL text."""
        table = self.cutoff_table(cutoffs)
        names = ", ".join(table.column_names)
        if not len(table):
            return "SELECT " + ", ".join(f"NULL::TIMESTAMP AS {name}" for name in table.column_names) + " LIMIT 0"
        rows = zip(*(table[name].to_pandas() for name in table.column_names), strict=True)
        values = ",\n".join("    (" + ", ".join(f"TIMESTAMP '{time}'" for time in row) + ")" for row in rows)
        return f"FROM (VALUES\n{values}\n  ) AS given({names})"

    def text(self, inputs: Mapping[str, str] | None = None, keys: bool = False) -> str:
        """The SQL. `inputs` defines `cutoffs` or `pairs` in it; `keys` selects the primary key and not the row."""
        schema = self.db.schema
        parts = {**(inputs or {}), **{name: self._aggregate(part) for part, name in self._names.items()}}
        selected = [f"e.{quote(name)}" for name in schema.tables[self.entity].primary_key] if keys else [f"e.{ROW}"]
        selected += [CUTOFF, *([f"{self.label} AS label"] if self.label else [])]
        visible = rules.visible_at(schema, self.entity, "e", CUTOFF)
        tests = [*self.tests, *([f"({self.label}) IS NOT NULL"] if self.label else [])]
        lines = [
            *(["WITH " + ",\n".join(f"{name} AS (\n  {sql}\n)" for name, sql in parts.items())] if parts else []),
            f"SELECT {', '.join(selected)}",
            f"FROM {self._cutoffs()}",
            f"JOIN {self._entities} AS e ON {f'e.{ROW} = c.entity AND ' * self.paired}{visible}",
            *(f"LEFT JOIN {a} ON {a}.cutoff = {CUTOFF} AND {a}.entity = e.{ROW}" for a in self._names.values()),
            *(["WHERE " + "\n  AND ".join(tests)] if tests else []),
            f"ORDER BY {CUTOFF}, e.{ROW}",
        ]
        return "\n".join(lines)

    def expression(self, value: Value, own_at: str | None, path_at: str = CUTOFF) -> str:
        """A value, with the entity's columns as at `own_at` and those of an aggregate's path as at `path_at`."""
        match value:
            case Constant():
                return _constant(value)
            case Column():
                return self._column(value, own_at if value.step is None else path_at)
            case Aggregate():
                found = f"{self._names[value]}.value"
                return f"coalesce({found}, 0)" if value.function in ("COUNT", "COUNT_DISTINCT", "SUM") else found
        return _condition(value, [self.expression(part, own_at, path_at) for part in value.operands])

    def _cutoffs(self) -> str:
        if not self.paired:
            return "cutoffs AS c"
        return "(FROM pairs JOIN cutoffs USING (cutoff)) AS c" if self.bounds else "pairs AS c"

    def _column(self, column: Column, at: str | None) -> str:
        alias = "e" if column.step is None else f"t{column.step}"
        if column.sort is Sort.UNKNOWN:
            return "NULL"
        value = f"{alias}.{quote(column.name)}"
        return value if at is None else rules.value_at(self.db.schema, column.table, alias, column.name, at)

    def _aggregate(self, part: Aggregate) -> str:
        """One row for each entity and cutoff that has any rows to aggregate."""
        db, window = self.db, part.window
        at = _bound(window.end) if window and part.forward else CUTOFF
        aliases = [*(f"t{step}" for step in range(len(part.path))), "e"]
        joins, tests = [], []
        if window:
            tests += [f"t0.{TIME} > {_bound(window.start)}"] if window.start else []
            tests.append(f"t0.{TIME} <= {_bound(window.end)}")
        for hop, child, parent in zip(part.path, aliases, aliases[1:], strict=False):
            parents = self._entities if parent == "e" else db.table(hop.key.table)
            joins.append(f"JOIN {parents} AS {parent} ON {db.join(hop.table, hop.key, child, parent)}")
            if db.schema.tables[hop.table].dated:
                # What happened inside a label's window counts, even if it has expired by the window's end.
                visible = rules.visible_at(db.schema, hop.table, child, at)
                tests.append(f"{child}.{TIME} <= {at}" if part.forward else visible)
            tests += self._revealed(hop.table, child, hop.key.columns, at)
            tests += self._revealed(hop.key.table, parent, db.schema.referenced(hop.key), at)
        if part.filter:
            tests.append(self.expression(part.filter, CUTOFF, at))
        if part.column:
            value = self._argument(part, part.column, at)
            tests.append(f"{value} IS NOT NULL")
        test = "\n    AND ".join(dict.fromkeys(tests)) or "true"
        if self.paired:
            # The CASE keeps the planner from joining every row to every pair's window before it matches entities.
            test = f"e.{ROW} = c.entity AND CASE WHEN e.{ROW} = c.entity THEN {test} END"
        lines = [
            f"SELECT {CUTOFF}, e.{ROW} AS entity, {self._reduce(part, value) if part.column else 'count(*)'} AS value",
            f"FROM {db.table(part.table)} AS t0",
            *joins,
            f"CROSS JOIN {self._cutoffs()}",
            f"WHERE {test}",
            "GROUP BY 1, 2",
        ]
        return "\n  ".join(lines)

    def _revealed(self, table: str, alias: str, columns: Sequence[str], at: str) -> list[str]:
        """A key that is filled in later links nothing until then."""
        gated = [name for name in columns if rules.gate(self.db.schema, table, name)]
        return [f"{rules.value_at(self.db.schema, table, alias, name, at)} IS NOT NULL" for name in gated]

    def _argument(self, part: Aggregate, column: Column, at: str) -> str:
        """The aggregated value. Listed items take the type of their own table's key."""
        if isinstance(column, Formula):
            return self.expression(column.value, CUTOFF, at)
        value = self._column(column, at)
        if part.function == "LIST_DISTINCT" and (key := item_key(self.db, column)):
            (item,) = self.db.foreign_values(column.table, key, "t0")
            if item != f"t0.{quote(column.name)}":
                return f"CASE WHEN {value} IS NOT NULL THEN {item} END"
        return value

    def _reduce(self, part: Aggregate, value: str) -> str:
        function, column = part.function.lower(), part.column
        match function:
            case "count_distinct":
                return f"count(DISTINCT {value})"
            case "list_distinct":
                return f"list_sort(list_distinct(list({value})))"
            case "first" | "last":
                return f"{'arg_min' if function == 'first' else 'arg_max'}({value}, t0.{ROW})"
            case "sum" | "avg" if column and column.sort is not Sort.NUMBER:
                return f"{function}(CAST({value} AS INTEGER))"
            case "sum" | "avg" if column and self._is_float(column):
                # Floating-point sums depend on their order, which threads would otherwise decide.
                return f"list_{function}(list_sort(list({value})))"
        return f"{function}({value})"

    def _is_float(self, column: Column) -> bool:
        return isinstance(column, Formula) or self.db.storage(column.table, column.name) in ("FLOAT", "DOUBLE")


def _bound_name(by: Duration) -> str:
    return f"{'plus' if by.count > 0 else 'minus'}_{abs(by.count)}_{by.unit}"


def _bound(by: Duration) -> str:
    return f"c.{_bound_name(by)}" if by.count else CUTOFF


def _constant(constant: Constant) -> str:
    if constant.sort is Sort.DATE:
        return timestamp(int(constant.value))
    if isinstance(constant.value, str):
        return literal(constant.value)
    text = repr(constant.value).lower()
    # DuckDB reads 0.1 as a decimal, which suits every column type. One with many digits would overflow or be rounded.
    return f"{text}e0" if "." in text and "e" not in text and len(text) > 15 else text


def _condition(condition: Condition, parts: list[str]) -> str:
    operator, operands = condition.operator, condition.operands
    if operator in ARITHMETIC:
        left, right = (f"CAST({part} AS DOUBLE)" for part in parts)
        # The lambda names its operand once. `nullif` alone would copy it, and so double at each level of nesting.
        divisor = f"list_transform([{right}], lambda _divisor: nullif(_divisor, 0))[1]"
        return f"({left} {operator} {divisor if operator == '/' else right})"
    if operator == "IS NULL":
        return f"({parts[0]} IS NULL)"
    if operator in ("AND", "OR"):
        return "(" + f" {operator} ".join(parts) + ")"
    if operator == "NOT":
        return f"(NOT {parts[0]})"
    if any(value.sort is Sort.UNKNOWN for value in operands):
        return "NULL::BOOLEAN"
    # A category may be stored as something else, such as a DATE, and is then compared by its spelling.
    parts = [
        f"CAST({part} AS VARCHAR)" if value.sort is Sort.TEXT and not isinstance(value, Constant) else part
        for value, part in zip(operands, parts, strict=True)
    ]
    if operator == "CONTAINS" and operands[0].sort is Sort.LIST:
        items = f"CAST({parts[0]} AS VARCHAR[])" if operands[1].sort is Sort.TEXT else parts[0]
        return f"list_contains({items}, {parts[1]})"
    if operator in _FUNCTIONS:
        return f"{_FUNCTIONS[operator]}({parts[0]}, {parts[1]})"
    if operator == "IN":
        return f"({parts[0]} IN ({', '.join(parts[1:])}))"
    return f"({parts[0]} {operator} {parts[1]})"

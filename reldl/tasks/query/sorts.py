"""The types of a query: what compares with what, what each aggregate gives, and which kind a target is."""

import re
from collections.abc import Sequence

from reldl.database import clock
from reldl.database.database import Database
from reldl.database.sql import is_numeric, quote
from reldl.errors import TaskError
from reldl.schemas.schema import ColumnType, Schema
from reldl.tasks.query.plan import Aggregate, Column, Condition, Constant, Formula, Sort, Value
from reldl.tasks.query.syntax import Literal, QueryError
from reldl.tasks.task import Kind

TEXT_MATCHES = ("LIKE", "CONTAINS", "STARTS WITH", "ENDS WITH")

_OF_COLUMN = {
    ColumnType.NUMBER: Sort.NUMBER,
    ColumnType.TEXT: Sort.TEXT,
    ColumnType.BOOLEAN: Sort.BOOLEAN,
    ColumnType.DATE: Sort.DATE,
    ColumnType.LIST: Sort.LIST,
    ColumnType.VECTOR: Sort.VECTOR,
}
_OF_LITERAL = {bool: Sort.BOOLEAN, int: Sort.NUMBER, float: Sort.NUMBER, str: Sort.TEXT}
_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(("0", "false", "f", "no", "n"), False)


def column_sort(db: Database, table: str, column: str) -> Sort:
    """A category or a key is whatever it is stored as."""
    if (kind := db.schema.tables[table].columns[column].type) in _OF_COLUMN:
        return _OF_COLUMN[kind]
    if not db.store.rows(f"SELECT 1 FROM {db.store.table(table)} WHERE {quote(column)} IS NOT NULL LIMIT 1"):
        return Sort.UNKNOWN
    storage = db.storage(table, column)
    return Sort.NUMBER if is_numeric(storage) else Sort.BOOLEAN if storage == "BOOLEAN" else Sort.TEXT


def constant(literal: Literal) -> Constant:
    return Constant(literal.value, _OF_LITERAL[type(literal.value)])


def aggregate_sort(schema: Schema, function: str, column: Column | None, at: int) -> Sort:
    if isinstance(column, Formula) and function == "LIST_DISTINCT":
        raise QueryError(at, "LIST_DISTINCT takes one column, with no arithmetic.")
    if column is None or isinstance(column, Formula) or function in ("COUNT", "COUNT_DISTINCT"):
        return Sort.NUMBER
    if function in ("SUM", "AVG"):
        require_quantity(schema, function, column, at)
        return Sort.NUMBER
    refused = {"FIRST": (), "LAST": (), "LIST_DISTINCT": (Sort.LIST, Sort.VECTOR, Sort.DATE)}
    if column.sort in refused.get(function, (Sort.LIST, Sort.VECTOR)):
        raise QueryError(at, f"{function} cannot take {column}, which is {column.sort}.")
    return Sort.LIST if function == "LIST_DISTINCT" else column.sort


def require_quantity(schema: Schema, user: str, value: Value, at: int) -> None:
    """True counts as 1. `user` is the aggregate or the operator that needs it."""
    is_key = isinstance(value, Column) and schema.tables[value.table].columns[value.name].type is ColumnType.IDENTIFIER
    if is_key or value.sort not in (Sort.NUMBER, Sort.BOOLEAN, Sort.UNKNOWN):
        problem = f"{user} needs numbers, but {f'{value} is an identifier' if is_key else _describe(value)}."
        may_be = isinstance(value, Column) and value.sort in (Sort.NUMBER, Sort.TEXT)
        raise QueryError(at, problem + " If it holds quantities, give it `type: number` in the schema." * may_be)


def require_condition(value: Value, at: int) -> Value:
    if value.sort not in (Sort.BOOLEAN, Sort.UNKNOWN):
        raise QueryError(at, f"A condition is needed here, but {_describe(value)}. Compare it with something.")
    return value


def comparison(operator: str, operands: Sequence[Value], places: Sequence[int], zone: str) -> Condition:
    """A comparison, IN or match, with each constant read as the sort that it is compared with."""
    subject = next((value for value in operands if not isinstance(value, Constant)), operands[0])
    sort = subject.sort
    if operator == "CONTAINS" and sort is Sort.LIST:
        is_collected = isinstance(subject, Aggregate) and subject.function == "LIST_DISTINCT"
        sort = subject.column.sort if is_collected and subject.column else Sort.TEXT  # type: ignore[union-attr]
    elif operator in TEXT_MATCHES and sort not in (Sort.TEXT, Sort.UNKNOWN):
        raise QueryError(places[0], f"{operator} needs text, but {_describe(subject)}.")
    elif sort in (Sort.LIST, Sort.VECTOR):
        hint = " Use CONTAINS." if sort is Sort.LIST else ""
        raise QueryError(places[0], f"{operator} needs single values, but {_describe(subject)}.{hint}")

    checked = []
    for value, at in zip(operands, places, strict=True):
        if isinstance(value, Constant) and value is not subject:
            value = _read_as(value, sort, operator, at, zone)
        if value is not subject and value.sort is not sort and Sort.UNKNOWN not in (sort, value.sort):
            raise QueryError(at, f"These cannot be compared: {_describe(subject)}, and {_describe(value)}.")
        checked.append(value)
    return Condition(operator, tuple(checked))


def target_kind(schema: Schema, target: Value, at: int) -> Kind:
    """By the schema's types and not by storage, so that a query has the same kind on every source."""
    if isinstance(target, Aggregate) and target.function == "LIST_DISTINCT":
        return Kind.RANKING
    if target.sort in (Sort.DATE, Sort.LIST, Sort.VECTOR):
        raise QueryError(at, f"A target must be a condition, a number or a category, but {_describe(target)}.")
    picks = isinstance(target, Aggregate) and target.function in ("FIRST", "LAST")
    column = target.column if isinstance(target, Aggregate) and picks else target
    if isinstance(column, Column) and not isinstance(column, Formula):
        table = schema.tables[column.table]
        kinds = {ColumnType.BOOLEAN: Kind.BINARY, ColumnType.NUMBER: Kind.REGRESSION}
        kind = table.columns[column.name].type
        return kinds[kind] if kind in kinds and column.name not in table.key_columns else Kind.MULTICLASS
    return {Sort.BOOLEAN: Kind.BINARY, Sort.TEXT: Kind.MULTICLASS}.get(target.sort, Kind.REGRESSION)


def _read_as(given: Constant, sort: Sort, operator: str, at: int, zone: str) -> Constant:
    """The constant in another sort where that has one plain meaning, else unchanged."""
    text = str(given.value)
    if sort is Sort.DATE and given.sort is Sort.TEXT:
        if text.strip().lower() == "now":
            raise QueryError(at, "'now' would give other labels on each run. Write a date, or use a window.")
        try:
            return Constant(clock.parse_time(text, zone), sort)
        except TaskError as error:
            raise QueryError(at, str(error)) from None
    if sort is Sort.BOOLEAN and text.lower() in _TRUTHS:
        return Constant(_TRUTHS[text.lower()], sort)
    if sort is Sort.NUMBER and given.sort is Sort.BOOLEAN:
        return Constant(int(given.value), sort)
    if sort is Sort.NUMBER and given.sort is Sort.TEXT and re.fullmatch(r"-?(0|[1-9][0-9]{0,19})", text):
        return Constant(int(text), sort)
    if sort is Sort.TEXT and type(given.value) is int and operator in ("=", "<>", "IN", "CONTAINS"):
        return Constant(text, sort)
    return given


def _describe(value: Value) -> str:
    if isinstance(value, Aggregate):
        return f"{value.function}({value.column or value.table + '.*'}) is {value.sort}"
    if isinstance(value, Constant):
        return f"{value.value!r} is {value.sort}"
    if isinstance(value, Condition):
        return f"the {'result' if value.sort is Sort.NUMBER else 'condition'} is {value.sort}"
    return f"{value} is {value.sort}"

"""From syntax to a plan: binds names to the schema, and refuses whatever would look the wrong way in time."""

from dataclasses import dataclass, replace

from reldl.database import rules
from reldl.database.database import Database
from reldl.database.implied import imply, origins, why_not_implied
from reldl.database.undecided import require_decided
from reldl.schemas.schema import ColumnType
from reldl.tasks.query import sorts
from reldl.tasks.query.compile import item_key
from reldl.tasks.query.names import find_column, find_entity, find_path, find_table, spell
from reldl.tasks.query.plan import (
    Aggregate,
    Column,
    Condition,
    Formula,
    Path,
    Plan,
    Sort,
    Value,
    aggregates,
    columns_read,
)
from reldl.tasks.query.syntax import ARITHMETIC, Call, Literal, Name, Node, Operation, Query, QueryError
from reldl.tasks.task import Kind

DEFAULT_TOP = 10
MAX_AGGREGATES = 32


def resolve(query: Query, db: Database) -> tuple[Database, Plan]:
    """The plan, and the database that it refers to: `db`, with tables for an entity or items that have none."""
    db, entity = _entity(query, db)
    plan = _plan(query, db, entity)
    item = plan.target.column if plan.kind is Kind.RANKING and isinstance(plan.target, Aggregate) else None
    if item and not item_key(db, item) and not why_not_implied(db.schema, item.table, (item.name,)):
        db, _ = imply(db, item.table, (item.name,))
    return db, plan


def resolve_condition(node: Node, db: Database, table: str, past_only: bool) -> Value:
    """A condition on the rows of any table, under the rules of WHERE."""
    return _Scope(db, table, "WHERE", past_only).condition(node)


def _entity(query: Query, db: Database) -> tuple[Database, str]:
    table, columns = find_entity(db.schema, query.entity)
    described, at = db.schema.tables[table], query.entity[0].at
    if columns == described.primary_key:
        return db, table
    if _has_aggregate(query.target):
        if problem := why_not_implied(db.schema, table, columns):
            raise QueryError(at, problem)
        return imply(db, table, columns)
    if described.primary_key:
        key = ", ".join(map(spell, described.primary_key))
        meant = f"{spell(table)}.{key if len(described.primary_key) == 1 else f'({key})'}"
        raise QueryError(at, f"A column is predicted for each row, so FOR EACH takes the primary key: {meant}.")
    return db.with_schema(db.schema.with_table(table, described.replace(primary_key=columns))), table


def _has_aggregate(node: Node) -> bool:
    return isinstance(node, Call) or (isinstance(node, Operation) and any(map(_has_aggregate, node.operands)))


def _first_table(argument: Node) -> Name | None:
    """The first name with a table, in a column or in arithmetic on columns. That table is the aggregated one."""
    if isinstance(argument, Call):
        raise QueryError(argument.at, "An aggregate cannot stand inside another.")
    if not isinstance(argument, Operation):
        return argument if isinstance(argument, Name) and argument.table else None
    if argument.operator not in ARITHMETIC:
        raise QueryError(argument.at, "An aggregate takes a column or arithmetic. Put a condition after it, in WHERE.")
    names = [_first_table(operand) for operand in argument.operands]
    return next(filter(None, names), None)


def _text(node: Node) -> str:
    if isinstance(node, Operation):
        parts = (f"({_text(part)})" if isinstance(part, Operation) else _text(part) for part in node.operands)
        return f" {node.operator} ".join(parts)
    assert not isinstance(node, Call)
    return str(node.value) if isinstance(node, Literal) else ".".join(filter(None, [node.table, node.column]))


def _plan(query: Query, db: Database, entity: str) -> Plan:
    target = _Scope(db, entity, "The target").value(query.target)
    kind = sorts.target_kind(db.schema, target, query.target.at)
    forecast = bool(aggregates(target))
    if not forecast:
        _check_column_target(query, target, db.schema.tables[entity].primary_key)
    if query.rank and kind is not Kind.RANKING:
        raise QueryError(query.rank.at, "RANK needs a target of the form LIST_DISTINCT(table.column, 0, 30).")
    top_k = ((query.rank and query.rank.top) or DEFAULT_TOP) if kind is Kind.RANKING else None
    where = _Scope(db, entity, "WHERE", past_only=forecast).condition(query.where) if query.where else None
    assuming = _Scope(db, entity, "ASSUMING").condition(query.assuming) if query.assuming else None
    if (count := len(aggregates(target, where, assuming))) > MAX_AGGREGATES:
        raise QueryError(0, f"The query has {count} different aggregates, and the limit is {MAX_AGGREGATES}.")
    return Plan(entity, target, kind, top_k, where, assuming)


def _check_column_target(query: Query, target: Value, primary_key: tuple[str, ...]) -> None:
    read = {column for _, column in columns_read(target)}
    if not read:
        raise QueryError(query.target.at, "The target is a constant. It must use a column or an aggregate.")
    if read <= set(primary_key):
        raise QueryError(query.target.at, "The target uses only the primary key, which is always known.")
    if query.assuming:
        raise QueryError(query.assuming.at, "ASSUMING needs a target with a window. Use WHERE to choose rows.")


@dataclass(frozen=True)
class _Scope:
    """One clause of a query, or one aggregate inside it."""

    db: Database
    entity: str
    clause: str
    past_only: bool = False
    """Whether to refuse all that might have been written after the cutoff."""
    path: Path = ()

    def value(self, node: Node) -> Value:
        match node:
            case Literal():
                return sorts.constant(node)
            case Name():
                return self._column(node)
            case Call():
                return self._aggregate(node)
            case Operation(operator="AND" | "OR" | "NOT"):
                return Condition(node.operator, tuple(map(self.condition, node.operands)))
            case Operation(operator="IS NULL"):
                return Condition(node.operator, (self.value(node.operands[0]),))
        operands, places = [self.value(part) for part in node.operands], [part.at for part in node.operands]
        if node.operator in ARITHMETIC:
            for operand, at in zip(operands, places, strict=True):
                sorts.require_quantity(self.db.schema, repr(node.operator), operand, at)
            return Condition(node.operator, tuple(operands), Sort.NUMBER)
        return sorts.comparison(node.operator, operands, places, self.db.schema.timezone)

    def condition(self, node: Node) -> Value:
        return sorts.require_condition(self.value(node), node.at)

    def _column(self, name: Name) -> Column:
        tables = [*(hop.table for hop in self.path), self.entity]
        table = find_table(self.db.schema, name.table, name.at) if name.table else tables[0]
        column = find_column(self.db.schema, table, name)
        origin = origins(self.db).get(self.entity)
        if origin and table == origin.table and column in origin.columns and table not in tables:
            table = self.entity
        if table not in tables and self.path:
            raise QueryError(name.at, f"An aggregate can use only the tables on its path: {' -> '.join(tables)}.")
        if table not in tables:
            raise QueryError(
                name.at,
                f"Outside an aggregate, a column must belong to {self.entity}. Put this one in an aggregate, "
                f"such as LAST, or predict FOR EACH {table}.",
            )
        require_decided(self.db.store, self.db.schema, table, column)
        self._check_past(table, column, name.at)
        step = tables.index(table)
        return Column(table, column, sorts.column_sort(self.db, table, column), step if step < len(self.path) else None)

    def _aggregate(self, call: Call) -> Aggregate:
        schema, argument = self.db.schema, call.argument
        if self.path:
            raise QueryError(call.at, "An aggregate cannot stand inside another.")
        named = _first_table(argument)
        if named is None:
            raise QueryError(argument.at, "An aggregate takes table.column, or table.* for COUNT.")
        table = find_table(schema, str(named.table), named.at)
        inner = replace(self, path=find_path(schema, table, self.entity, call.via, argument.at))
        self._check_window(call, table)
        for hop in inner.path:
            for name in hop.key.columns:
                self._check_past(hop.table, name, argument.at)
        column: Column | None = None
        if isinstance(argument, Operation):
            column = Formula(table, _text(argument), Sort.NUMBER, 0, inner.value(argument))
        elif call.function != "COUNT" or named.column is not None:
            column = inner._column(named)
        sort = sorts.aggregate_sort(schema, call.function, column, argument.at)
        condition = inner.condition(call.filter) if call.filter else None
        return Aggregate(call.function, column, inner.path, condition, call.window, sort)

    def _check_window(self, call: Call, table: str) -> None:
        window, at = call.window, call.window_at
        if not self.db.schema.tables[table].dated and (window or self.clause != "WHERE"):
            raise QueryError(
                call.argument.at,
                f"{table} has no time, so no window can be taken over it. In the schema, give it `time_column: "
                "COLUMN`, or `time_from: KEY` if its rows take the time of a parent.",
            )
        if self.clause == "WHERE":
            if window and window.end.count > 0:
                raise QueryError(
                    at,
                    "WHERE may look only backward, since it also picks whom to predict for, when the future is not "
                    "known. End this window at 0 or before, or move the condition to ASSUMING.",
                )
            if not self.db.schema.tables[table].dated and call.function in ("FIRST", "LAST"):
                raise QueryError(call.at, f"{table} has no time, so none of its rows is {call.function.lower()}.")
        elif window is None:
            raise QueryError(at, f"{self.clause} needs a window here: add one such as `, 0, 30, days` in the brackets.")
        elif window.start is None or window.start.count < 0:
            raise QueryError(
                at,
                f"{self.clause} may look only forward, since the past is already known at the cutoff. Start this "
                "window at 0 or later. Conditions on the past go in WHERE.",
            )

    def _check_past(self, table: str, column: str, at: int) -> None:
        if not self.past_only:
            return
        described = self.db.schema.tables[table]
        if described.may_hold_future:
            raise QueryError(
                at,
                f"WHERE cannot use {table}: it has no time, so its rows may have been added after the cutoff. In the "
                "schema, give it a `time_column`, or `static: true` if every row has always been there.",
            )
        if rules.is_overwritten(self.db.schema, table, column):
            is_date = described.columns[column].type is ColumnType.DATE
            later = "`known: when_reached`" if is_date else "`known_at: DATE_COLUMN`"
            raise QueryError(
                at,
                f"WHERE cannot use {table}.{column}: it counts as overwritten, so its value at a past cutoff is lost. "
                f"If it never changes, give it `known: in_advance` in the schema; if it is written once, {later}.",
            )

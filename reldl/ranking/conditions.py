"""The query language's conditions, put to events and to items."""

import numpy as np

from reldl.database import rules
from reldl.database.clock import NEVER, Times
from reldl.database.database import Database
from reldl.database.rules import ROW, TIME
from reldl.graph.graph import TemporalGraph
from reldl.ranking.lists import Mask
from reldl.tasks.query.compile import Statement
from reldl.tasks.query.plan import Aggregate, Column, columns_read, conjuncts, walk
from reldl.tasks.query.task import ForecastTask, rows_where
from reldl.tasks.task import Task


def items_where(db: Database, table: str, condition: str, cutoff: int, is_past: bool) -> Mask:
    """For each item, whether it passes a condition as at a cutoff. A past one cannot read overwritten values."""
    passes = np.zeros(db.size(table), dtype=bool)
    passes[rows_where(db, table, condition, cutoff, is_past)] = True
    return passes


def passing_since(task: Task, graph: TemporalGraph) -> Times | None:
    """For each row that the target lists: when it was first seen to pass the target's filter, or NEVER.

    The filter is tried at the row's own time, and again as each column that it reads is filled in. Its parts that read
    what a model may not see are passed over. None if no part is left.
    """
    if not isinstance(task, ForecastTask) or not isinstance(target := task.plan.target, Aggregate):
        return None
    db, schema = task.db, task.db.schema
    parts = [
        part
        for part in conjuncts(target.filter)
        if not any(read in graph.hidden or rules.is_overwritten(schema, *read) for read in columns_read(part))
    ]
    if not parts:
        return None
    aliases, moments = [*(f"t{step}" for step in range(len(target.path))), "e"], {f"t0.{TIME}"}
    for column in walk(*parts):
        if isinstance(column, Column) and (date := rules.gate(schema, column.table, column.name)):
            known = rules.date_known(schema, column.table, aliases[-1 if column.step is None else column.step], date)
            moments.add(f"greatest(t0.{TIME}, {known})")
    statement = Statement(db, task.entity, None, [])
    tries = [
        f"CASE WHEN {' AND '.join(statement.expression(part, at, at) for part in parts)} THEN {at} END"
        for at in sorted(moments)
    ]
    joins = [
        f"JOIN {db.table(hop.key.table)} AS {parent} ON {db.join(hop.table, hop.key, child, parent)}"
        for hop, child, parent in zip(target.path, aliases, aliases[1:], strict=False)
    ]
    found = db.store.arrow(
        f"""SELECT t0.{ROW}, coalesce(epoch_us(least({", ".join(tries)})), {NEVER})
        FROM {db.table(target.table)} AS t0 {" ".join(joins)}"""
    )
    since = np.full(db.size(target.table), NEVER, dtype=np.int64)
    since[found.column(0).to_numpy()] = found.column(1).to_numpy()
    return since

"""Scores an entity again with rows removed or values changed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from reldl.database import clock, rules
from reldl.database.sql import INTEGER_TYPES, literal
from reldl.errors import TaskError, listed, suggest
from reldl.explain import ranking
from reldl.explain.copies import Change
from reldl.explain.reach import Node, Reach
from reldl.explain.rescoring import Rescorer
from reldl.explain.results import WhatIf
from reldl.explain.shown import Shown, plain
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender, list_length
from reldl.models.recommenders.serving import item_keys
from reldl.notes import note
from reldl.ranking.lists import Wanted
from reldl.schemas.schema import ColumnType
from reldl.tasks.query.compile import timestamp
from reldl.tasks.task import Examples


def what_if(
    learner: Learner | Recommender,
    problem: Problem,
    example: Examples,
    remove: str | Iterable[str],
    change: Mapping[str, Any],
    resources: Resources,
) -> WhatIf:
    refs = [remove] if isinstance(remove, str) else list(remove)
    if not refs and not change:
        raise TaskError("A what-if needs a row to remove or a value to change.")
    rescore = Rescorer(learner, problem, example, resources) if isinstance(learner, Learner) else None
    reach = rescore.reach if rescore else ranking.reach_of(problem, example)
    shown = Shown(reach)
    removed = [_node(reach, shown, str(ref)) for ref in refs]
    if fixed := [ref for ref, node in zip(refs, removed, strict=True) if node not in reach.removable]:
        raise TaskError(f"Only rows of a history can be removed, and not {listed(fixed)}. Change a value instead.")
    change = {name: None if is_scalar(value) and pd.isna(value) else value for name, value in change.items()}
    changes = [_change(reach, shown, target, value) for target, value in change.items()]
    if isinstance(learner, Recommender):
        lists = [
            learner.recommend(problem, example, Wanted(list_length(problem)), resources),
            ranking.again(learner, reach, removed, changes, resources),
        ]
        keys = [item_keys(problem, found.items[found.items >= 0]) for found in lists]
        before, after = ({f"rank {i}": plain(key) for i, key in enumerate(found, 1)} for found in keys)
    else:
        assert rescore
        columns = problem.target.columns(np.stack([rescore.prediction, rescore([removed], changes)[0]]))
        before, after = ({name: plain(values[i]) for name, values in columns.items()} for i in (0, 1))
    said = [*(f"without {ref}" for ref in refs), *(f"{target} = {value}" for target, value in change.items())]
    return WhatIf(**shown.heading(), changes=said, before=before, after=after, exact=not rescore or rescore.is_exact)


def _known(reach: Reach, shown: Shown, ref: str) -> dict[str, Node]:
    """The rows that the model reads, of the table that a ref starts with."""
    known: dict[str, Node] = {}
    for table in {level.table for level in reach.levels.values() if ref.startswith(f"{level.table}:")}:
        rows = shown.rows(table)
        known |= {
            name: (table, row) for name, row in zip(shown.refs(table, rows)[::-1], rows[::-1].tolist(), strict=True)
        }
    return known


def _node(reach: Reach, shown: Shown, ref: str) -> Node:
    if ref not in (known := _known(reach, shown, ref)):
        tables = sorted({level.table for level in reach.levels.values() if len(level.rows)})
        hint = f"It reads {listed(known)}." if known else f"Write TABLE:KEY, with one of {listed(tables, 12)}."
        raise TaskError(f"The model reads no row {ref} for this entity at this cutoff. {hint}")
    return known[ref]


def _change(reach: Reach, shown: Shown, target: str, value: Any) -> Change:
    """`target` is a column of the entity, with or without its table, or TABLE:KEY.COLUMN."""
    db, node, column = reach.graph.db, (reach.entity, reach.row), target.removeprefix(f"{reach.entity}.")
    if ":" in target and column not in db.schema.tables[reach.entity].columns:
        refs = (ref for ref in _known(reach, shown, target) if target.startswith(f"{ref}."))
        ref = max(refs, key=len, default=target.rpartition(".")[0] or target)
        node, column = _node(reach, shown, ref), target[len(ref) + 1 :]
    table = node[0]
    if column not in (inputs := reach.graph.columns(table)):
        raise TaskError(
            f"{table}.{column} is no input that can be changed: keys, a row's own time and hidden columns are not. "
            f"For another row than the entity's, write TABLE:KEY.COLUMN. {suggest(column, inputs)}"
        )
    storage, kind = db.storage(table, column), db.schema.tables[table].columns[column].type
    if (gate := rules.gate(db.schema, table, column)) and value is not None:
        note(f"The model sees {table}.{column} only if {gate} has come by the cutoff.")
    if value is None:
        return Change(node, column, "NULL")
    if kind is ColumnType.DATE:
        return Change(node, column, f"make_timestamp({clock.parse_time(value, db.schema.timezone)})")
    given = literal(str(value))
    cast = f"TRY_CAST({given} AS {storage})"
    fits = f"{cast} IS NOT NULL"
    if kind is ColumnType.NUMBER:
        cast = f"TRY_CAST({given} AS DOUBLE)"
        fits = f"isfinite({cast})"
    elif storage in INTEGER_TYPES:
        fits = f"{cast} = TRY_CAST({given} AS DOUBLE)"
    if not db.store.row(f"SELECT {fits}")[0]:
        raise TaskError(f"{table}.{column} is a {kind} stored as {storage}, so it cannot be {value!r}.")
    if kind is ColumnType.CATEGORY:
        _note_unknown(reach, table, column, cast, str(value))
    return Change(node, column, cast)


def _note_unknown(reach: Reach, table: str, column: str, cast: str, given: str) -> None:
    """A misspelt category would be scored as a rare one, and pass for an answer."""
    db, existing = reach.graph.db, np.searchsorted(reach.graph.db.times(table), reach.cutoff, side="right")
    value = rules.value_at(db.schema, table, "t", column, timestamp(reach.cutoff))
    found = db.store.rows(
        f"""SELECT CAST(v AS VARCHAR), v = {cast} AS is_given
        FROM (SELECT {value} AS v FROM {db.table(table)} AS t WHERE t.{rules.ROW} < {existing})
        WHERE v IS NOT NULL GROUP BY v ORDER BY is_given DESC, count(*) DESC, v LIMIT 200"""
    )
    if found and not found[0][1]:
        note(f"No row of {table} has the {column} {given!r} by the cutoff. {suggest(given, (v for v, _ in found))}")

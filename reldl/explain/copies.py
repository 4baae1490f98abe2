"""Scores variants of one entity, with rows removed or values changed, all in one batch and for any model.

Each variant gets its own copy of the entity's neighbourhood in a small database, which the model reads as it would
any other. So aggregates, samples and earlier labels are all worked out again.
"""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from reldl.database import rules
from reldl.database.database import Database, Rows
from reldl.database.prepare import GIVEN
from reldl.database.rules import ROW, TIME
from reldl.database.sql import quote
from reldl.explain.reach import Node, Reach
from reldl.graph.graph import Step, TemporalGraph
from reldl.models.learner import Problem
from reldl.schemas.schema import ColumnType, ForeignKey
from reldl.tasks.query.compile import timestamp
from reldl.tasks.task import Examples

_SOURCE, _VARIANT, _PARENT = "_reldl_source", "_reldl_variant", "_reldl_parent_"


@dataclass(frozen=True)
class Change:
    node: Node
    column: str
    value: str
    """As SQL, in the column's type."""


class _Copies(Database):
    """Copies of another database's rows. They keep their keys, so they are joined by position."""

    def __init__(self, base: Database) -> None:
        super().__init__(base.store, base.schema)
        self.namespace = self._namespace

    def table(self, name: str) -> str:
        return f"{self.namespace}.{quote(name)}"

    def join(self, table: str, key: ForeignKey, child: str, parent: str) -> str:
        return f"{child}.{_PARENT}{self.schema.tables[table].foreign_keys.index(key)} = {parent}.{ROW}"

    def orphans(self, table: str, key: ForeignKey) -> int:
        return 0

    def _check(self) -> None:
        """The keys were checked in the original."""


@contextmanager
def copied(
    reach: Reach, removed: Sequence[Collection[Node]], changes: Sequence[Change] = ()
) -> Iterator[tuple[Problem, Examples]]:
    """A problem with an example for each variant. `changes` apply to the last."""
    count, task, db = len(removed), reach.problem.task, reach.graph.db
    parts: dict[str, list[Rows]] = {}
    for level in reach.walk(removed).values():
        parts.setdefault(level.table, []).append(level.rows * (count + 1) + level.variants)
    for table in task.label_tables():  # earlier labels ask when the data began, so its first row comes along
        if (db.times(table)[:1] <= reach.cutoff).any():
            parts.setdefault(table, []).append(np.array([count]))
    codes = {table: np.unique(np.concatenate(found)) for table, found in parts.items()}
    with _problem(reach, codes, count + 1, count - 1, changes) as problem:
        rows = np.searchsorted(codes[task.entity], reach.row * (count + 1) + np.arange(count))
        yield problem, Examples.unlabelled(rows, np.full(count, reach.cutoff))


@contextmanager
def copied_whole(
    reach: Reach, removed: Collection[Node], changes: Sequence[Change] = ()
) -> Iterator[tuple[Problem, Examples, dict[str, Rows]]]:
    """One variant of the whole past, for models that read everyone's rows. With each row's origin."""
    db, gone = reach.graph.db, reach.descendants(removed)
    kept = {
        table: np.setdiff1d(np.flatnonzero(db.times(table) <= reach.cutoff), [row for t, row in gone if t == table])
        for table in reach.graph.tables
    }
    kept = {table: rows.astype(np.int64) for table, rows in kept.items()}
    with _problem(reach, kept, 1, 0, changes, is_whole=True) as problem:
        rows = np.searchsorted(kept[reach.entity], [reach.row])
        yield problem, Examples.unlabelled(rows, np.array([reach.cutoff])), kept


@contextmanager
def _problem(
    reach: Reach, codes: Mapping[str, Rows], width: int, changed: int, changes: Sequence[Change], is_whole: bool = False
) -> Iterator[Problem]:
    """`codes` holds each table's row * width + variant, ascending, which keeps the copies in order of time."""
    original, db = reach.problem, _Copies(reach.graph.db)
    try:
        for table, found in codes.items():
            rows, variants = np.divmod(found, width)
            columns = {ROW: np.arange(len(rows)), _SOURCE: rows, _VARIANT: variants}
            steps = reach.graph.steps(table) if is_whole else reach.ups(table)
            for i, key in enumerate(db.schema.tables[table].foreign_keys):
                places = np.full(len(rows), -1)
                if (step := Step(table, key.columns, key.table, down=False)) in steps and key.table in codes:
                    wanted, known = reach.parents(step, rows) * width + variants, codes[key.table]
                    places = np.searchsorted(known, wanted)
                    places[(wanted < 0) | (np.append(known, -1)[places] != wanted)] = -1
                columns[f"{_PARENT}{i}"] = places
            _create(db, reach, table, pa.table(columns), changed, changes)
        task = copy.copy(original.task)
        task.db = db
        graph = TemporalGraph(db, original.graph.hidden, undated=task.horizon is None)
        yield replace(original, task=task, graph=graph, cache={})
    finally:
        db.store.connection.execute(f"DROP SCHEMA {db.namespace} CASCADE")


def _create(db: _Copies, reach: Reach, table: str, places: pa.Table, changed: int, changes: Sequence[Change]) -> None:
    """Values that were not known by the cutoff are left behind, so that no change can bring them to light."""
    described, selected = db.schema.tables[table], ["w.*", f"t.{TIME}"]
    for column, settings in described.columns.items():
        value = rules.value_at(db.schema, table, "t", column, timestamp(reach.cutoff))
        for change in changes:
            if (change.node[0], change.column) == (table, column):
                where = f"w.{_SOURCE} = {change.node[1]} AND w.{_VARIANT} = {changed}"
                value = f"CASE WHEN {where} THEN {change.value} ELSE {value} END"
        selected.append(f"{value} AS {quote(column)}")
        if column in described.primary_key and settings.type is ColumnType.DATE:
            selected.append(f"t.{quote(GIVEN + column)}")
    db.store.run(
        f"""CREATE TABLE {db.table(table)} AS SELECT {", ".join(selected)}
        FROM places AS w JOIN {reach.graph.db.table(table)} AS t ON t.{ROW} = w.{_SOURCE} ORDER BY w.{ROW}""",
        places=places,
    )

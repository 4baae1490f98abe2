"""The temporal entity graph: a node for each row, an edge for each foreign key value."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from reldl.database import rules
from reldl.database.clock import Times
from reldl.database.database import Database, Rows
from reldl.database.mapped import narrowed
from reldl.graph import kernels
from reldl.notes import note
from reldl.schemas.schema import ColumnType, ForeignKey


@dataclass(frozen=True)
class Step:
    """One move along a foreign key: down from a parent to its children, or up from a child to its parent."""

    child: str
    columns: tuple[str, ...]
    parent: str
    down: bool

    @property
    def start(self) -> str:
        return self.parent if self.down else self.child

    @property
    def end(self) -> str:
        return self.child if self.down else self.parent

    @property
    def back(self) -> "Step":
        return Step(self.child, self.columns, self.parent, not self.down)


@dataclass(frozen=True)
class Link:
    """One foreign key as flat arrays. Parent p's children are `children[starts[p]:starts[p + 1]]`.

    In a large table, row numbers have 32 bits: widen them before multiplying.
    """

    parents: Rows
    """For each child row, its parent, or -1."""
    since: Times
    """For each child row, when both it and its key are known."""
    starts: Rows
    children: Rows
    """Oldest first within each parent."""
    times: Times
    """`since`, in the order of `children`, for binary search."""


class TemporalGraph:
    """The part of a database that a task may read. Arrays are built when first asked for."""

    def __init__(self, db: Database, hidden: Collection[tuple[str, str]] = (), *, undated: bool = False) -> None:
        """`hidden` columns do not exist here. With `undated`, tables that may hold the future are inputs."""
        self.db = db
        self.hidden = frozenset(hidden)
        self.tables = sorted(name for name, table in db.schema.tables.items() if undated or not table.may_hold_future)
        self._keys = {
            Step(name, key.columns, key.table, down=False): key
            for name in self.tables
            for key in sorted(db.schema.tables[name].foreign_keys, key=lambda key: (key.columns, key.table))
            if key.table in self.tables and all(self._may_see(name, column) for column in key.columns)
        }
        self._links: dict[Step, Link] = {}
        self.expiries = cache(self._expiries)

    def steps(self, table: str) -> list[Step]:
        """Every move out of a table: up to its parents, then down to its children."""
        ups = [step for step in self._keys if step.child == table]
        return ups + [step.back for step in self._keys if step.parent == table]

    def columns(self, table: str) -> list[str]:
        """A table's input columns: not its keys, its own time, identifiers, or what is hidden or overwritten."""
        described = self.db.schema.tables[table]
        foreign = {name for key in described.foreign_keys for name in key.columns}
        return [
            name
            for name, column in sorted(described.columns.items())
            if column.type is not ColumnType.IDENTIFIER
            and not column.undecided
            and name not in {*foreign, described.own_time, described.valid_to}
            and (name,) != described.primary_key
            and self._may_see(table, name)
        ]

    def link(self, step: Step) -> Link:
        up = step.back if step.down else step
        if up not in self._links:
            self._links[up] = self._build_link(up.child, self._keys[up])
        return self._links[up]

    def report_left_out(self) -> None:
        """Tell the user about the tables and columns that are no input, and how to change that."""
        schema = self.db.schema
        for name in sorted(set(schema.tables) - set(self.tables)):
            (rows,) = self.db.store.row(f"SELECT count(*) FROM {self.db.store.table(name)}")
            note(
                f"Left out {name} ({rows:,} rows): it has no time, so it may hold the future. In the schema "
                "file, give it a `time_column` (`reldl inspect` suggests any that may be one), or `static: true` "
                "only if its rows were there all along."
            )
        overwritten = [
            f"{name}.{column}"
            for name in self.tables
            for column in schema.tables[name].columns
            if rules.is_overwritten(schema, name, column)
        ]
        if overwritten:
            note(f"Left out as overwritten, since today's value is not the past's: {', '.join(overwritten)}.")

    def _may_see(self, table: str, column: str) -> bool:
        return (table, column) not in self.hidden and not rules.is_overwritten(self.db.schema, table, column)

    def _expiries(self, table: str) -> Times:
        """When each row stops being valid. Empty where rows never expire, which is how kernels take it."""
        until = self.db.expiries(table)
        return np.empty(0, dtype=np.int64) if until is None else until

    def _build_link(self, table: str, key: ForeignKey) -> Link:
        db, own = self.db, self.db.times(table)
        revealed = [times for column in key.columns if (times := db.reveals(table, column)) is not None]

        def build() -> list[Rows]:
            parents, since = db.parents(table, key), reduce(np.maximum, revealed, own)
            if (parents < 0).any() and (orphans := db.orphans(table, key)):
                note(
                    f"{orphans:,} row(s) of {table} have a {key.name} that is not in {key.table}. They stay, unlinked."
                )
            parents = narrowed(parents) if db.is_large(table) else parents
            return [parents, *arranged(parents, since, db.size(key.table)), *[since] * bool(revealed)]

        parents, starts, children, times, *since = db.arrays([table, key.table], ("index", key), build)
        return Link(parents, since[0] if since else own, starts, children, times)


def arranged(parents: Rows, times: Times, parent_count: int) -> tuple[Rows, Rows, Times]:
    """Rows by parent, then by time: each parent's start, the rows, and their times. Rows are as narrow as parents."""
    in_order = bool((times[1:] >= times[:-1]).all())
    order = np.empty(0, dtype=np.int64) if in_order else np.argsort(times, kind="stable")
    count = int((parents >= 0).sum())
    starts, ordered = np.zeros(parent_count + 2, dtype=np.int64), np.empty(count, dtype=np.int64)
    rows = np.empty(count, dtype=parents.dtype if len(parents) < 2**31 else np.int64)
    kernels.arrange(parents, times, order, starts, rows, ordered)
    return starts[:-1], rows, ordered

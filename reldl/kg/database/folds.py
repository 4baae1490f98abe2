"""Folds a fact table into a direct relation, as in `customers bought products IN order_items`."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass

from reldl.database import rules
from reldl.errors import SchemaError, listed, suggest
from reldl.graph.graph import Step, TemporalGraph
from reldl.schemas.schema import ColumnType

End = tuple[Step, ...] | str
"""Where a row of the fact table finds one end of its fact: up some foreign keys, or in a column of its own."""

EXAMPLE = "'customers bought products IN order_items'"
_NAMING = (ColumnType.CATEGORY, ColumnType.IDENTIFIER, ColumnType.TEXT, ColumnType.BOOLEAN)


@dataclass(frozen=True)
class Fold:
    relation: str
    table: str
    head: End
    tail: End

    @property
    def passed(self) -> set[str]:
        """The tables between the fact table and the ends."""
        return {step.parent for end in (self.head, self.tail) if not isinstance(end, str) for step in end[:-1]}

    @property
    def reached(self) -> set[str]:
        return {end[-1].parent for end in (self.head, self.tail) if not isinstance(end, str)}


def read_fold(text: str, graph: TemporalGraph) -> Fold:
    """`HEAD RELATION TAIL [IN TABLE]`. IN may be left out where only one table leads to both ends."""
    try:
        parts = shlex.split(text)
    except ValueError:
        parts = []
    if not (len(parts) == 3 or (len(parts) == 5 and parts[3].upper() == "IN")) or not all(parts):
        raise SchemaError(f"Cannot read the fold {text!r}. Write HEAD RELATION TAIL [IN TABLE], as in {EXAMPLE}.")
    head, relation, tail = parts[:3]
    table = _named_table(parts[4] if parts[4:] else _only_table(head, tail, graph), graph)
    fold = Fold(relation, table, _one_end(head, table, graph), _one_end(tail, table, graph))
    if fold.head == fold.tail:
        raise SchemaError(f"Both ends of the fold {text!r} are the same. Name two different columns of {table}.")
    return fold


def _named_table(name: str, graph: TemporalGraph) -> str:
    tables = graph.db.schema.tables
    if (table := _find(name, tables)) is None:
        raise SchemaError(f"There is no table {name!r} to fold. {suggest(name, tables)}")
    if table not in graph.tables:
        raise SchemaError(
            f"Cannot fold {table} at a cutoff or in a split by time: it has no time, so it may hold the future. If "
            "its rows were there all along, mark it `static: true` in the schema file."
        )
    return table


def _only_table(head: str, tail: str, graph: TemporalGraph) -> str:
    """Undated tables count too, so that a fold means the same with a cutoff as without."""
    whole = TemporalGraph(graph.db, undated=True)
    linking = [table for table in whole.tables if _ends(head, table, whole) and _ends(tail, table, whole)]
    if len(linking) == 1:
        return linking[0]
    if linking:
        raise SchemaError(f"Several tables link {head} to {tail}: {listed(linking)}. End the fold with IN and one.")
    tables = graph.db.schema.tables
    known = [*tables, *(column for table in tables.values() for column in table.columns)]
    for name in (head, tail):
        if _find(name, known) is None:
            raise SchemaError(f"There is no table or column {name!r} to fold. {suggest(name, known)}")
    raise SchemaError(f"No table links {head} to {tail}. Name the fact table, as in {EXAMPLE}.")


def _one_end(name: str, table: str, graph: TemporalGraph) -> End:
    ends = _ends(name, table, graph)
    if len(ends) == 1:
        return ends[0]
    if ends:
        routes = listed(".".join("+".join(step.columns) for step in end) for end in ends if not isinstance(end, str))
        raise SchemaError(f"{table} leads to {name} in several ways. In place of {name}, write one of: {routes}.")
    choices = [*dict.fromkeys(path[-1].parent for path in _paths(table, graph)), *_own_columns(table, graph)]
    raise SchemaError(
        f"{name!r} is neither a table that the keys of {table} lead to, nor a key or category of {table} that may be "
        f"an input. {suggest(name, choices)}"
    )


def _ends(name: str, table: str, graph: TemporalGraph) -> list[End]:
    """What a name can mean: the shortest paths to a table, a path by its key columns, or a column."""
    paths = _paths(table, graph)
    parent = _find(name, {path[-1].parent for path in paths})
    if to_parent := [path for path in paths if path[-1].parent == parent]:
        return [path for path in to_parent if len(path) == len(to_parent[0])]
    by_keys = {".".join("+".join(step.columns) for step in path): path for path in paths}
    if keys := _find(name, by_keys):
        return [by_keys[keys]]
    return [column] if (column := _find(name, _own_columns(table, graph))) else []


def _paths(table: str, graph: TemporalGraph, longest: int = 4) -> list[tuple[Step, ...]]:
    """From child to parent, the shortest first."""
    level: list[tuple[Step, ...]] = [()]
    found: list[tuple[Step, ...]] = []
    for _ in range(longest):
        level = [
            (*path, step)
            for path in level
            for step in graph.steps(path[-1].parent if path else table)
            if not step.down and step not in path
        ]
        found += level
    return found


def _own_columns(table: str, graph: TemporalGraph) -> list[str]:
    """Identifiers count here, since in a flat file they are all that there is of a customer or a product."""
    schema = graph.db.schema
    return [
        name
        for name, column in schema.tables[table].columns.items()
        if column.type in _NAMING and not rules.is_overwritten(schema, table, name)
    ]


def _find(name: str, known: Collection[str]) -> str | None:
    return name if name in known else min((other for other in known if other.lower() == name.lower()), default=None)

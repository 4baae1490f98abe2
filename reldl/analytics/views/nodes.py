"""The nodes of a view, and the graphs that they fall into."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from reldl.analytics.views.moment import Moment, column_named, matching
from reldl.database.database import Rows
from reldl.database.sql import quote
from reldl.errors import TaskError, listed
from reldl.notes import note
from reldl.schemas.schema import ForeignKey


@dataclass(frozen=True, eq=False)
class Nodes:
    """Things of one kind: the rows of a table that exist at the cutoff, or the values of a column."""

    name: str
    keys: pd.DataFrame
    table: str | None = None
    rows: Rows | None = None
    """Each one's row in `table`, ascending. Both are None where the things have no table."""

    def __len__(self) -> int:
        return len(self.keys)

    def numbers(self, rows: Rows) -> Rows:
        """The number of each of the table's rows here, or -1 for -1 and for a row that is not here."""
        assert self.rows is not None
        lookup = np.full(max(self.rows.max(initial=-1), rows.max(initial=-1)) + 2, -1)
        lookup[self.rows] = np.arange(len(self.rows))
        return lookup[rows]


@dataclass(frozen=True, eq=False)
class Graphs:
    """Many small graphs in one view, such as molecules."""

    parents: Nodes
    """One for each graph, those without nodes included."""
    of_node: Rows
    """For each node, its graph's position in `parents`, or -1."""
    adjacency: sparse.csr_array
    """The view's adjacency without the edges that leave a graph."""


def table_nodes(moment: Moment, table: str) -> Nodes:
    db, rows = moment.db, np.flatnonzero(moment.visible(table))
    if db.schema.tables[table].primary_key:
        return Nodes(table, db.keys(table, rows), table, rows)
    referenced = [key.references for _, key in db.schema.children(table)]
    if not referenced:
        raise TaskError(f"The rows of {table} cannot be nodes: it has no primary key. Give it one in the schema file.")
    return Nodes(table, db.select(table, *map(quote, referenced[0])).take(rows).to_pandas(), table, rows)


def value_nodes(name: str, columns: Sequence[pa.ChunkedArray]) -> tuple[Nodes, list[Rows]]:
    """The distinct values of some columns in ascending order, and each column as their numbers, -1 for null."""
    distinct = pc.unique(pa.chunked_array([pc.unique(column) for column in columns])).drop_null().sort()
    numbers = [np.asarray(pc.index_in(column, distinct).fill_null(-1)) for column in columns]
    return Nodes(name, pa.table({name: distinct}).to_pandas()), numbers


def joined_keys(sides: Sequence[Nodes]) -> pd.DataFrame:
    if len(sides) == 1:
        return sides[0].keys
    names = ["table", *(column.lower() for side in sides for column in side.keys.columns)]
    parts = []
    for side in sides:
        renamed = {column: f"{side.name}_{column}" for column in side.keys if names.count(column.lower()) > 1}
        keys = side.keys.rename(columns=renamed).convert_dtypes()  # whole numbers stay whole beside nulls
        keys.insert(0, "table", side.name)
        parts.append(keys)
    return pd.concat(parts, ignore_index=True)


def graphs_of(moment: Moment, nodes: Nodes, adjacency: sparse.csr_array, by: str | None) -> Graphs:
    if nodes.table is None or nodes.rows is None:
        raise TaskError("Whole graphs need a table of nodes, with a column that names each node's graph.")
    key = _graph_key(moment, nodes.table, by)
    if isinstance(key, str):
        parents, (of_node,) = value_nodes(key, [moment.values(nodes.table, key).take(nodes.rows)])
    else:
        parents = table_nodes(moment, key.table)
        of_node = parents.numbers(moment.parents(nodes.table, key)[nodes.rows])
    if homeless := (of_node < 0).sum():
        note(f"{homeless:,} row(s) of {nodes.table} belong to none of {parents.name}, and count in no graph.")
    pairs = adjacency.tocoo()
    inside = (of_node[pairs.row] == of_node[pairs.col]) & (of_node[pairs.row] >= 0)
    if not inside.all():
        note(f"{1 - inside.mean():.1%} of the edges do not stay within one of {parents.name}, and count in no graph.")
    within = sparse.csr_array((pairs.data[inside], (pairs.row[inside], pairs.col[inside])), shape=adjacency.shape)
    return Graphs(parents, of_node.astype(np.int64), within)


def _graph_key(moment: Moment, table: str, by: str | None) -> ForeignKey | str:
    keys = [key for key in moment.db.schema.tables[table].foreign_keys if key.table != table]
    if by is not None:
        keys = [key for key in keys if matching(by, {key.table, key.name, f"{table}.{key.name}"})]
        if not keys:
            return column_named(moment.db, table, by)
    if len(keys) != 1:
        choices = f"one of {listed(key.name for key in keys)}" if keys else "COLUMN"
        raise TaskError(f"Say which column of {table} names each node's graph: --graphs {choices}.")
    return keys[0]

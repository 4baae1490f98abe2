"""Edges from one table: two foreign keys, a key to its own table, or two plain columns of ids."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reldl.analytics.views.moment import Moment, column_named, matching
from reldl.analytics.views.nodes import Nodes, table_nodes, value_nodes
from reldl.analytics.views.view import Edges
from reldl.analytics.views.weights import row_weights
from reldl.database import values
from reldl.database.database import Database, Rows
from reldl.database.implied import MISSING_KEYS
from reldl.database.sql import INTEGER_TYPES, is_numeric, quote
from reldl.errors import TaskError, listed
from reldl.notes import note
from reldl.schemas.schema import ColumnType, ForeignKey

End = ForeignKey | str | None
"""A foreign key, a plain column, or None for the row itself."""

_NO_IDS = (ColumnType.DATE, ColumnType.BOOLEAN, ColumnType.LIST, ColumnType.VECTOR)


def table_edges(
    moment: Moment, table: str, names: Sequence[str], weight: str | None, bipartite: bool
) -> tuple[tuple[Nodes, ...], Edges]:
    """Each end is numbered within its own side."""
    ends = [_named(moment.db, table, name) for name in names] or _guess(moment.db, table, weight)
    if len(ends) == 1:
        ends.insert(0, None)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise TaskError(f"--ends takes two different columns of {table}, the source first, such as --ends a,b.")
    plain = [end for end in ends if isinstance(end, str)]
    if plain and not bipartite:
        note(f"{' and '.join(_show(table, end) for end in ends)} are read as ids of one kind. If not, add --bipartite.")
    if len(plain) == 2 and not bipartite:
        nodes, numbers = value_nodes("node", _ids(moment, table, plain))
        sides: tuple[Nodes, ...] = (nodes,)
    else:
        if plain and not bipartite:
            ends = _as_keys(moment.db, table, ends)
        found = [_side(moment, table, end) for end in ends]
        numbers = [side_numbers for _, side_numbers in found]
        one_kind = found[0][0].table is not None and found[0][0].table == found[1][0].table
        if one_kind and bipartite:
            raise TaskError(f"Both ends of {table} are rows of {found[0][0].table}, so leave --bipartite out.")
        sides = tuple(nodes for nodes, _ in found[: 1 if one_kind else 2])
    linked = (numbers[0] >= 0) & (numbers[1] >= 0)
    if len(plain) == 2 and (half := ((numbers[0] >= 0) ^ (numbers[1] >= 0)).sum()):
        note(f"{half:,} row(s) of {table} name only one node, and link nothing.")
    rows = np.flatnonzero(linked)
    weights = None if weight is None else row_weights(moment, table, weight, rows)
    return sides, Edges(numbers[0][rows], numbers[1][rows], weights, table, rows)


def _named(db: Database, table: str, name: str) -> End:
    described = db.schema.tables[table]
    keys = {key.name: key for key in described.foreign_keys}
    column = matching(name, keys) or column_named(db, table, name)
    if column in keys:
        return keys[column]
    if (kind := described.columns[column].type) in _NO_IDS:
        raise TaskError(f"{table}.{column} is a {kind}, so it cannot name nodes. Give --ends two columns of ids.")
    return None if (column,) == described.primary_key and db.schema.children(table) else column


def _guess(db: Database, table: str, weight: str | None) -> list[End]:
    """The ends where there is only one way to take them. The source is the one whose column comes first."""
    described, order = db.schema.tables[table], list(db.store.types[table])
    keys = sorted(described.foreign_keys, key=lambda key: order.index(key.columns[0]))
    own = [key for key in keys if key.table == table]
    if len(own) == 1 and len(keys) <= 2:
        return [None, own[0]]
    if len(keys) == 2 and not own:
        return [*keys]
    if len(keys) < 2 and (children := sorted({child for child, _ in db.schema.children(table)})):
        raise TaskError(
            f"{table} looks like a table of nodes. Give --edges a table that links them, such as {children[0]}, or a "
            f"path; or name two columns of {table} with --ends."
        )
    taken = {column for key in keys for column in key.columns} | {matching(weight or "", described.columns)}
    plain = [c for c in order if c in described.columns and c not in taken and described.columns[c].type not in _NO_IDS]
    if len(keys) + len(plain) > 2:
        plain = [column for column in plain if (column,) != described.primary_key]
    if not keys and len(plain) == 2:
        return [*plain]
    choices = [key.name for key in keys] + (plain if len(keys) < 2 else [])
    if len(choices) < 2:
        raise TaskError(f"{table} has no two columns that could name nodes. Give --edges a table that links two rows.")
    raise TaskError(
        f"Say which two columns of {table} are the ends of an edge, such as --ends {choices[0]},{choices[1]}. "
        f"Choose from: {listed(choices, most=12)}."
    )


def _show(table: str, end: End) -> str:
    return f"the key of {table}" if end is None else f"{table}.{end if isinstance(end, str) else end.name}"


def _as_keys(db: Database, table: str, ends: list[End]) -> list[End]:
    """The plain column as a key to the table that the other end belongs to."""
    (other,) = (end for end in ends if not isinstance(end, str))
    key = other or ForeignKey(columns=db.schema.tables[table].primary_key, table=table)
    if len(key.columns) != 1:
        raise TaskError(f"One column cannot name a row of {key.table}. Add --bipartite, or choose other --ends.")
    return [key.replace(columns=(end,)) if isinstance(end, str) else end for end in ends]


def _side(moment: Moment, table: str, end: End) -> tuple[Nodes, Rows]:
    if isinstance(end, str):
        nodes, (numbers,) = value_nodes(end, _ids(moment, table, [end]))
        return nodes, numbers
    nodes = table_nodes(moment, end.table if end else table)
    return nodes, nodes.numbers(moment.parents(table, end) if end else np.arange(moment.db.size(table)))


def _ids(moment: Moment, table: str, columns: Sequence[str]) -> list[pa.ChunkedArray]:
    """Plain columns in one type, so that 7, 7.0 and '7' are one node."""
    db = moment.db
    storages = [db.storage(table, column) for column in columns]
    whole = all(
        storage in INTEGER_TYPES or (is_numeric(storage) and _is_whole(db, table, column))
        for column, storage in zip(columns, storages, strict=True)
    )
    found = []
    for column, storage in zip(columns, storages, strict=True):
        value = values.as_key(quote(column), storage, "BIGINT" if whole and _fit(storages) else "VARCHAR")
        if storage == "VARCHAR":
            value = f"CASE WHEN trim({value}) NOT IN {MISSING_KEYS} THEN {value} END"
        ids, seen = db.select(table, value).column(0), moment.known(table, [column])
        found.append(ids if seen.all() else pc.if_else(seen, ids, None))
    return found


def _fit(storages: Sequence[str]) -> bool:
    return not {"UBIGINT", "HUGEINT", "UHUGEINT"} & set(storages)


def _is_whole(db: Database, table: str, column: str) -> bool:
    odd = f"{quote(column)} IS DISTINCT FROM TRY_CAST({quote(column)} AS BIGINT)"
    return not db.store.row(f"SELECT count(*) FROM {db.table(table)} WHERE {odd}")[0]

"""The pairs of nodes that a user asks about, from a data frame, a file or a table of the source."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from reldl.analytics.views.moment import matching
from reldl.analytics.views.nodes import Nodes
from reldl.analytics.views.view import View
from reldl.connectors.connect import connect
from reldl.database import values
from reldl.database.database import Rows
from reldl.database.sql import quote
from reldl.database.store import Store
from reldl.errors import TaskError, listed, suggest
from reldl.notes import note

Pairs: TypeAlias = pd.DataFrame | str | Path


def find_pairs(view: View, pairs: Pairs) -> tuple[pd.DataFrame, Rows, Rows]:
    """The pairs' key columns as they were given, and each end's node, or -1."""
    first, second = view.sides[0], view.sides[-1]
    given, split = _key_columns(view, pairs), first.keys.shape[1]
    if given.num_columns != (wanted := split + second.keys.shape[1]):
        raise TaskError(
            f"The pairs must have {wanted} columns, a key of {first.name} and then one of {second.name}, but have "
            f"{given.num_columns}: {listed(given.column_names)}."
        )
    sources = _numbers(view.db.store, first, given.columns[:split])
    targets = _numbers(view.db.store, second, given.columns[split:])
    unknown = (sources < 0) | (targets < 0)
    if unknown.any() and unknown.all():
        raise TaskError(f"No pair names two nodes of the graph. Give a key of {first.name}, then one of {second.name}.")
    if unknown.any():
        note(f"{unknown.sum():,} pair(s) name a node that the graph lacks, so their measures are null.")
    keys = given.to_pandas(types_mapper=lambda kind: pd.Int64Dtype() if pa.types.is_signed_integer(kind) else None)
    return keys, sources, np.where(targets < 0, -1, targets + view.size - len(second))


def _key_columns(view: View, pairs: Pairs) -> pa.Table:
    db = view.db
    if isinstance(pairs, str) and (table := matching(pairs, db.schema.tables)):
        described = db.schema.tables[table]
        kinds = {side.table for side in view.sides}
        keys = [key for key in described.foreign_keys if key.table in kinds]
        keys.sort(key=lambda key: (key.table != view.sides[0].table, list(db.store.types[table]).index(key.columns[0])))
        columns = [c for key in keys for c in key.columns] if len(keys) == 2 else list(described.columns)
        return db.select(table, *map(quote, columns)).filter(view.moment.known(table, columns))
    if not isinstance(pairs, pd.DataFrame) and not Path(pairs).is_file():
        raise TaskError(f"--pairs {pairs} is no file, and no table. {suggest(str(pairs), [*db.schema.tables, 'near'])}")
    store = connect({"pairs": pairs} if isinstance(pairs, pd.DataFrame) else pairs).store
    if len(store.types) != 1:
        raise TaskError(f"{pairs} has {len(store.types)} tables. Give --pairs a file with one.")
    return store.arrow(f"SELECT * FROM {store.table(next(iter(store.types)))}")


def _numbers(store: Store, nodes: Nodes, columns: list[pa.ChunkedArray]) -> Rows:
    """Keys match across types, as foreign keys do."""
    names = [f"k{i}" for i in range(len(columns))]
    known = pa.Table.from_pandas(nodes.keys, preserve_index=False).rename_columns(names)
    tables = {"known": known, "wanted": pa.table(columns, names=names)}
    types = {
        name: store.arrow(f"SELECT column_type FROM (DESCRIBE {name})", **tables).column(0).to_pylist()
        for name in tables
    }
    matches = (
        f"{values.as_key(f'w.{name}', given, own)} = k.{name}"
        for name, given, own in zip(names, types["wanted"], types["known"], strict=True)
    )
    found = store.arrow(
        f"""SELECT coalesce(k.position, -1) FROM wanted AS w
        LEFT JOIN known AS k ON {" AND ".join(matches)} ORDER BY w.position""",
        **{name: table.append_column("position", pa.array(np.arange(len(table)))) for name, table in tables.items()},
    )
    return np.array(found.column(0), dtype=np.int64)

"""Small random databases, and a slow, obvious reading of what can be seen in them."""

import random

import pyarrow as pa

from reldl.graph.graph import TemporalGraph
from tests.support import database

HOUR = 3_600_000_000
LAST = 8

# Each foreign key as (child, column, parent). `a` refers to itself and forms a cycle with `b`, which has two keys
# to it. Rows of `b` expire, `c.b` is known only when `c.settled` is reached, and `s` is static.
KEYS = [("a", "a", "a"), ("a", "b", "b"), ("b", "a", "a"), ("b", "a2", "a"), ("c", "b", "b"), ("c", "s", "s")]
KEYS += [("s", "a", "a")]
TIMING = {
    "a": {"time_column": "at"},
    "b": {"valid_from": "at", "valid_to": "ends"},
    "c": {"time_column": "at"},
    "s": {"static": True},
}


def random_world(seed):
    """{table: {id: row}}, with times in hours. Equal times, nulls, orphans and empty tables are all common."""
    rng = random.Random(seed)
    ids = {name: rng.sample(range(100), rng.choice([0, 2, 3, 5, 12, 30])) for name in TIMING}
    return {name: {key: random_row(rng, name, key, ids, 0) for key in ids[name]} for name in TIMING}


def random_row(rng, table, key, ids, earliest):
    row = {"id": key}
    if table != "s":
        row["at"] = rng.randint(earliest, LAST)
    if table in ("b", "c"):
        row["ends" if table == "b" else "settled"] = rng.choice([None, rng.randint(earliest, LAST), LAST])
    for child, column, parent in KEYS:
        if child == table:
            row[column] = rng.choice([None, 999, *list(ids[parent]), *list(ids[parent])[:2] * 6])
    return row


def other_future(world, cutoff, seed):
    """The same past. Later rows are deleted, redrawn or added, as are later expiries and keys known later."""
    rng = random.Random(seed)
    changed = {}
    for table, rows in world.items():
        changed[table] = {key: dict(row) for key, row in rows.items() if row.get("at", 0) <= cutoff}
        for row in changed[table].values():
            for date in {"ends", "settled"} & set(row):
                if row[date] is None or row[date] > cutoff:
                    row[date] = rng.choice([None, rng.randint(cutoff + 1, LAST)])
                    if date == "settled":
                        row["b"] = rng.choice([None, *world["b"]])
        if table != "s":
            for key in [*sorted(set(rows) - set(changed[table]))[::2], *range(-6, 0)]:
                changed[table][key] = random_row(rng, table, key, world, cutoff + 1)
        changed[table] = dict(rng.sample(list(changed[table].items()), len(changed[table])))
    return changed


def graph_of(world):
    """The graph, and each table's ids in the order of its rows."""
    tables, schema = {}, {}
    for name, rows in world.items():
        keys = [{"columns": column, "table": parent} for child, column, parent in KEYS if child == name]
        columns = {column: {"type": "identifier"} for column in ["id", *(key["columns"] for key in keys)]}
        tables[name] = {column: pa.array([row[column] for row in rows.values()], pa.int64()) for column in columns}
        for date in {"a": ["at"], "b": ["at", "ends"], "c": ["at", "settled"], "s": []}[name]:
            values = [None if row[date] is None else row[date] * HOUR for row in rows.values()]
            tables[name][date], columns[date] = pa.array(values, pa.timestamp("us")), {"type": "date"}
        if name == "c":
            columns["b"]["known_at"], columns["settled"]["known"] = "settled", "when_reached"
        schema[name] = {"primary_key": "id", "foreign_keys": keys, "columns": columns, **TIMING[name]}
    db = database(tables, schema)
    return TemporalGraph(db), {name: db.select(name, "id").column(0).to_pylist() for name in world}


def visible(row, cutoff):
    return row.get("at", 0) <= cutoff and (row.get("ends") is None or row["ends"] > cutoff)


def linked_since(table, row, column):
    if (table, column) == ("c", "b"):
        return float("inf") if row["settled"] is None else max(row["at"], row["settled"])
    return row.get("at", 0)


def neighbours(world, step, key, cutoff, lookback=None):
    """The ids that a step reaches from one row, newest first."""
    (column,) = step.columns
    if not step.down:
        row = world[step.child][key]
        parent = world[step.parent].get(row[column])
        known = parent and visible(parent, cutoff) and linked_since(step.child, row, column) <= cutoff
        return [parent["id"]] if known else []
    found = []
    for row in world[step.child].values():
        since = linked_since(step.child, row, column)
        too_old = lookback is not None and "at" in row and since <= cutoff - lookback
        if row[column] == key and visible(row, cutoff) and since <= cutoff and not too_old:
            found.append((since, row.get("at", 0), row["id"]))
    return [key for *_, key in sorted(found, reverse=True)]

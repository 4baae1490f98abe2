"""Turns a raw table into a prepared one: typed, timed, checked, and in an order that the source cannot change."""

from typing import TYPE_CHECKING

import duckdb

from reldl.database import rules, values
from reldl.database.sql import is_numeric, quote, quote_all
from reldl.database.undecided import require_decided
from reldl.errors import SchemaError, listed
from reldl.notes import note
from reldl.schemas.schema import ColumnType

if TYPE_CHECKING:
    from reldl.database.database import Database

GIVEN = "_reldl_given_"
"""Prefix of a primary key column's copy as the source had it, kept where typing changes it."""
_OWN_ROWID = "_reldl_rowid"
"""Stands in for a column of the user's that would hide DuckDB's `rowid`."""


def prepare(db: "Database", name: str, target: str) -> None:
    table, stored = db.schema.tables[name], db.store.types[name]
    needed = {table.own_time, table.valid_to, *table.key_columns, *(c.known_at for c in table.columns.values())}
    needed |= {column for _, key in db.schema.children(name) for column in key.references}
    selected = []
    for column, settings in table.columns.items():
        if column in needed:
            require_decided(db.store, db.schema, name, column)
        elif settings.undecided:
            selected.append(f"CAST(NULL AS {db.storage(name, column)}) AS {quote(column)}")
            continue
        _check_values(db, name, column)
        typed = values.typed(quote(column), stored[column], settings, db.schema.timezone)
        selected.append(f"{typed} AS {quote(column)}")
        if column in table.primary_key and settings.type is ColumnType.DATE:
            selected.append(f"{quote(column)} AS {quote(GIVEN + column)}")
    source = f"(SELECT {', '.join(selected)} FROM {db.store.table(name)}) AS t"

    time = "TIMESTAMP '-infinity'"
    if table.own_time:
        time = rules.date_known(db.schema, name, "t", table.own_time)
    elif key := table.time_parent:
        time = f"p.{rules.TIME}"
        source += f" JOIN {db.table(key.table)} AS p ON {db.join(name, key, 't', 'p')}"
    renamed = "".join(f" RENAME ({quote(column)} AS {_OWN_ROWID})" for column in _named_rowid(db, name))
    db.store.run(
        f"""CREATE OR REPLACE TABLE {target} AS SELECT {time} AS {rules.TIME}, t.*{renamed}
        FROM {source} WHERE {time} IS NOT NULL ORDER BY {", ".join([time, *_tie_break(db, name)])}"""
    )
    (lost,) = db.store.row(f"SELECT (SELECT count(*) FROM {db.store.table(name)}) - count(*) FROM {target}")
    if lost:
        cause = table.own_time or f"its {'+'.join(table.time_from)} leads to no dated row, so its time"
        note(f"Left out {lost:,} row(s) of {name}: {cause} is null.")


def numbered(db: "Database", name: str, prepared: str) -> str:
    """A prepared table with its rows' numbers. They are DuckDB's own, which saves sorting a second time."""
    renamed = "".join(f" RENAME ({_OWN_ROWID} AS {quote(column)})" for column in _named_rowid(db, name))
    return f"SELECT rowid AS {rules.ROW}, *{renamed} FROM {prepared}"


def _named_rowid(db: "Database", name: str) -> list[str]:
    return [column for column in db.schema.tables[name].columns if column.lower() == "rowid"]


def _tie_break(db: "Database", name: str) -> list[str]:
    """The primary key, else the content. What is known later comes last, so it cannot reorder the past."""
    table = db.schema.tables[name]
    if table.primary_key:
        return [f"t.{quote(column)}" for column in table.primary_key]
    plain, gated, overwritten = [], [], []
    for column in sorted(table.columns):
        if rules.is_overwritten(db.schema, name, column):
            overwritten.append(f"t.{quote(column)}")
        elif date := rules.gate(db.schema, name, column):
            gated += [f"t.{quote(date)}", f"t.{quote(column)}"]
        else:
            plain.append(f"t.{quote(column)}")
    return plain + gated + overwritten


def _check_values(db: "Database", name: str, column: str) -> None:
    """Refuse values that are there but do not fit their type. Turning them into nulls would hide the fault."""
    settings, storage = db.schema.tables[name].columns[column], db.store.types[name][column]
    kind, value = settings.type, quote(column)
    if (
        kind in (ColumnType.IDENTIFIER, ColumnType.CATEGORY, ColumnType.TEXT)
        or storage == values.typed_storage(storage, settings)
        or (kind is ColumnType.NUMBER and is_numeric(storage))
        or (kind is ColumnType.DATE and storage.startswith(("DATE", "TIMESTAMP")))
    ):
        return
    try:
        count, examples = db.store.row(
            f"""SELECT count(*), min(DISTINCT CAST({value} AS VARCHAR), 3) FROM {db.store.table(name)}
            WHERE {values.is_unreadable(value, storage, settings, db.schema.timezone)}"""
        )
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        raise SchemaError(f"{name}.{column} cannot be read as a {kind}: {error}") from error
    if count:
        other = "its `format` (such as '%d/%m/%Y')" if kind is ColumnType.DATE else "another type"
        raise SchemaError(
            f"{name}.{column} is a {kind}, but {count:,} value(s) cannot be read as one, such as "
            f"{listed(map(repr, examples))}. Correct them, or give the column {other} in the schema file."
        )


def check_unique(db: "Database", name: str, columns: tuple[str, ...]) -> None:
    """Refuse a key that does not tell rows apart."""
    raw, key = db.store.table(name), f"{name}.{'+'.join(columns)}"
    present = " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
    fix = "Correct the rows, or choose another primary_key in the schema file."
    repeats = db.store.rows(
        f"""SELECT count(*) OVER (), {quote_all(columns)} FROM {raw} WHERE {present}
        GROUP BY {quote_all(columns)} HAVING count(*) > 1 ORDER BY {quote_all(columns)} LIMIT 3"""
    )
    if repeats:
        examples = listed(row[1] if len(columns) == 1 else row[1:] for row in repeats)
        raise SchemaError(f"The key {key} has {repeats[0][0]:,} duplicate value(s), such as {examples}. {fix}")
    if columns == db.schema.tables[name].primary_key:
        (nulls,) = db.store.row(f"SELECT count(*) FROM {raw} WHERE NOT ({present})")
        if nulls:
            raise SchemaError(f"The primary key {key} is null in {nulls:,} row(s). {fix}")

"""Checks that a whole schema makes sense by itself, before it meets the data."""

from collections.abc import Iterable

from reldl.errors import SchemaError, suggest
from reldl.schemas.schema import ColumnType, Known, Schema, Table


def check_schema(schema: Schema) -> None:
    check_key_names(schema)
    for name, table in schema.tables.items():
        _check_keys(schema, name, table)
        _check_times(name, table)
    for name in schema.tables:
        _check_time_chain(schema, name)


def _require(name: str, table: Table, setting: str, columns: Iterable[str]) -> None:
    for column in columns:
        if column not in table.columns:
            raise SchemaError(
                f"{setting} names {name}.{column}, which is missing or left out. {suggest(column, table.columns)}"
            )


def check_key_names(schema: Schema) -> None:
    """The part that must hold even while some keys are still to be inferred."""
    for name, table in schema.tables.items():
        _require(name, table, "primary_key", table.primary_key)
        for key in table.foreign_keys:
            _require(name, table, "A foreign key", key.columns)
            if key.table not in schema.tables:
                raise SchemaError(
                    f"The foreign key {name}.{key.name} points at {key.table!r}, which is missing or left out. "
                    + suggest(key.table, schema.tables)
                )


def _check_keys(schema: Schema, name: str, table: Table) -> None:
    for key in table.foreign_keys:
        subject = f"The foreign key {name}.{key.name}"
        referenced = schema.referenced(key)
        if not key.columns or len(referenced) != len(key.columns):
            raise SchemaError(
                f"{subject} has {len(key.columns)} column(s), but the key of {key.table!r} has {len(referenced)}. "
                f"Give {key.table!r} a primary_key to match, or give the foreign key `references`."
            )
        _require(key.table, schema.tables[key.table], subject, referenced)


def _check_times(name: str, table: Table) -> None:
    stated = [s for s in ("time_column", "time_from", "valid_from", "static") if getattr(table, s)]
    if len(stated) > 1:
        raise SchemaError(f"Table {name!r} has both {stated[0]} and {stated[1]}. Keep one of them.")
    if table.valid_to and not table.dated:
        raise SchemaError(f"Table {name!r} has valid_to but no valid_from. Name the column where a row starts.")
    if table.time_from and table.time_parent is None:
        keys = [key.name for key in table.foreign_keys]
        given = "+".join(table.time_from)
        raise SchemaError(f"time_from of {name!r} must be a foreign key, and {given!r} is not. {suggest(given, keys)}")

    dates = {setting: getattr(table, setting) for setting in ("time_column", "valid_from", "valid_to")}
    for column, settings in table.columns.items():
        dates[f"known_at of {column!r}"] = settings.known_at
        if settings.known is Known.WHEN_REACHED:
            dates[f"`known: when_reached` on {column!r}"] = column
    for setting, date in dates.items():
        if date is not None:
            _require(name, table, setting, [date])
            if table.columns[date].type is not ColumnType.DATE:
                raise SchemaError(f"{setting} needs a date, but {name}.{date} is not one. Give it `type: date`.")


def _check_time_chain(schema: Schema, name: str) -> None:
    chain = [name]
    while key := schema.tables[chain[-1]].time_parent:
        if key.table in chain:
            raise SchemaError(
                f"time_from goes in a circle: {' -> '.join([*chain, key.table])}. Give one a time_column."
            )
        chain.append(key.table)
    if len(chain) > 1 and not schema.tables[chain[-1]].own_time:
        raise SchemaError(f"{name!r} takes its time from {chain[-1]!r}, which has none. Give that a time_column.")

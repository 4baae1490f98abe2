"""Lays what the user gave over what the source declares. Only what either of them states is set in the result."""

from typing import Any

from reldl.database.store import Store
from reldl.errors import SchemaError, suggest
from reldl.schemas.schema import Column, ForeignKey, Schema, Settings, Table

_WHEN = ("time_column", "time_from", "valid_from", "static")


def merge(store: Store, declared: Schema, given: Schema) -> Schema:
    _check_names(store, given)
    tables = {}
    for name in given.tables if given.complete else store.types:
        own, theirs = given.tables.get(name, Table()), declared.tables.get(name, Table())
        settings = {} if given.complete else _usable(store, declared, given, name)
        if any(getattr(own, setting) for setting in _WHEN):
            settings = {k: v for k, v in settings.items() if k not in (*_WHEN, "valid_to")}
        columns = {
            column: _merge_column(theirs.columns.get(column, Column()), own.columns.get(column, Column()))
            for column in (own.columns if given.complete else store.types[name])
        }
        if not columns:
            raise SchemaError(f"The schema lists no columns for {name!r}. List them, or remove `complete: true`.")
        tables[name] = Table(**{**settings, **_stated(own), "columns": columns})
    zoned = given if given.complete or "timezone" in given.model_fields_set else declared
    return Schema(timezone=zoned.timezone, date_order=given.date_order, tables=tables)


def _stated(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in settings.model_fields_set}


def _merge_column(declared: Column, given: Column) -> Column:
    retyped = given.type and declared.type and given.type is not declared.type
    return given if retyped else declared.replace(**{k: v for k, v in _stated(given).items() if v is not None})


def _check_names(store: Store, given: Schema) -> None:
    for name, table in given.tables.items():
        if name not in store.types:
            raise SchemaError(
                f"The schema names a table {name!r}, which the source lacks. {suggest(name, store.types)}"
            )
        for column in table.columns:
            if column not in (stored := store.types[name]):
                raise SchemaError(
                    f"The schema names a column {name}.{column}, which the source lacks. {suggest(column, stored)}"
                )


def _usable(store: Store, declared: Schema, given: Schema, name: str) -> dict[str, Any]:
    """A table's declared settings, without those that need a table or a column that was not read."""
    table, stored = declared.tables.get(name, Table()), store.types[name]
    settings = _stated(table)
    if not set(table.primary_key) <= set(stored):
        del settings["primary_key"]
    for setting in ("time_column", "valid_from", "valid_to"):
        if (column := getattr(table, setting)) and column not in stored:
            raise SchemaError(f"{name}.{column} is the table's {setting}, so it cannot be left out.")
    keys = {_usable_key(store, declared, given, name, key) for key in table.foreign_keys}
    if usable := [key for key in keys if key]:
        settings["foreign_keys"] = tuple(sorted(usable, key=lambda key: (key.columns, key.table, key.references)))
    else:
        settings.pop("foreign_keys", None)
    if table.time_from and all(key.columns != table.time_from for key in usable):
        del settings["time_from"]
    return settings


def _usable_key(store: Store, declared: Schema, given: Schema, name: str, key: ForeignKey) -> ForeignKey | None:
    """The key, still pointing at the same columns if the user gave its parent another primary key."""
    parent, changed = declared.tables.get(key.table, Table()), given.tables.get(key.table, Table())
    primary_key = (changed if "primary_key" in changed.model_fields_set else parent).primary_key
    referenced = key.references or parent.primary_key or primary_key
    if (
        len(referenced) != len(key.columns)
        or not set(key.columns) <= set(store.types[name])
        or not set(referenced) <= set(store.types.get(key.table, ()))
    ):
        return None
    return ForeignKey(columns=key.columns, table=key.table, references=() if referenced == primary_key else referenced)

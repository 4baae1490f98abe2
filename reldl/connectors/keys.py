"""Fits a declared or given schema to the tables and columns that were read."""

from collections.abc import Mapping

from reldl.connectors.selection import Selection
from reldl.database.sql import quote, quote_all
from reldl.database.store import Store
from reldl.errors import SchemaError
from reldl.notes import note
from reldl.schemas.schema import Column, ColumnType, ForeignKey, Schema, Table

TIME_SETTINGS = {"time_column", "time_from", "valid_from", "static"}


def declared_schema(store: Store, selection: Selection, given: Schema | None) -> Schema:
    """What the source states about the tables read, without the keys that cannot hold."""
    stated = given.tables if given else {}
    likely = {
        name: key
        for name in selection.columns
        if (key := selection.listings[name].likely_key)
        and not selection.leaves_out(name, key)
        and not _repeats(store, name, key)
    }
    primary_keys = {name: key or likely.get(name, ()) for name, key in _primary_keys(selection, stated).items()}
    tables = {}
    for name in selection.columns:
        listing = selection.listings[name]
        table = listing.declared
        if name in stated:
            own = stated[name]
            table = _without(table, own.model_fields_set & TIME_SETTINGS if own.may_hold_future else TIME_SETTINGS)
        if name in likely:
            table = table.replace(primary_key=likely[name])
        if table.foreign_keys:
            keys = [_checked(store, selection, name, key, primary_keys) for key in table.foreign_keys]
            table = table.replace(foreign_keys=tuple(key for key in keys if key))
        for column in listing.dates:
            # Dates kept as text stay dates, so that one bad value is an error and not a table without time.
            if store.types[name].get(column) == "VARCHAR":
                settings = table.columns.get(column, Column()).replace(type=ColumnType.DATE)
                table = table.replace(columns={**table.columns, column: settings})
        _check_times(selection, name, listing.declared if table.time_from else table, primary_keys)
        tables[name] = _narrowed(selection, name, table, primary_keys)
    return Schema(tables=tables)


def given_schema(selection: Selection, given: Schema) -> Schema:
    """The user's schema without what is left out. Misspelt names stay, for the schema's own check to report."""
    primary_keys = _primary_keys(selection, given.tables)
    tables = {}
    for name, table in given.tables.items():
        if name in selection.columns:
            _check_times(selection, name, table, primary_keys)
            tables[name] = _narrowed(selection, name, table, primary_keys)
    return given.replace(tables=tables)


def _primary_keys(selection: Selection, stated: Mapping[str, Table]) -> dict[str, tuple[str, ...]]:
    keys = {name: listing.declared.primary_key for name, listing in selection.listings.items()}
    return keys | {name: t.primary_key for name, t in stated.items() if "primary_key" in t.model_fields_set}


def _without(table: Table, settings: set[str]) -> Table:
    return Table.model_validate({name: getattr(table, name) for name in table.model_fields_set - settings})


def _is_cut(selection: Selection, name: str, key: ForeignKey, primary_keys: Mapping[str, tuple[str, ...]]) -> bool:
    referenced = key.references or primary_keys.get(key.table, ())
    return selection.leaves_out(name, key.columns) or selection.leaves_out(key.table, referenced)


def _narrowed(selection: Selection, name: str, table: Table, primary_keys: Mapping[str, tuple[str, ...]]) -> Table:
    if selection.leaves_out(name, table.primary_key):
        table = table.replace(primary_key=())
    if table.foreign_keys:
        kept = tuple(key for key in table.foreign_keys if not _is_cut(selection, name, key, primary_keys))
        table = table.replace(foreign_keys=kept)
    if table.columns:
        table = table.replace(columns={c: s for c, s in table.columns.items() if not selection.leaves_out(name, [c])})
    return table


def _check_times(selection: Selection, name: str, table: Table, primary_keys: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse to lose what says when a row or a value is known: without it, the future would show."""
    dates = {
        f"the {setting} of {name!r}": getattr(table, setting) for setting in ("time_column", "valid_from", "valid_to")
    }
    for column, settings in table.columns.items():
        if not selection.leaves_out(name, [column]):
            dates[f"the known_at of {name}.{column}"] = settings.known_at
    for role, date in dates.items():
        if date and selection.leaves_out(name, [date]):
            raise SchemaError(
                f"{name}.{date} is left out, but it is {role}. Keep it, leave out what it dates too, "
                "or change that setting in the schema file."
            )
    key = table.time_parent
    if selection.leaves_out(name, table.time_from) or (key and _is_cut(selection, name, key, primary_keys)):
        raise SchemaError(
            f"{name!r} takes its time through {'+'.join(table.time_from)}, but that key or the table it leads to is "
            f"left out. Keep both, leave out {name!r} too, or change its time_from in the schema file."
        )


def _checked(
    store: Store, selection: Selection, name: str, key: ForeignKey, primary_keys: Mapping[str, tuple[str, ...]]
) -> ForeignKey | None:
    """A declared key in its shortest form, or None. SQLite and MySQL accept keys that lead to no single row."""
    if key.table in selection.listings:
        key = key.replace(references=key.references or selection.listings[key.table].declared.primary_key)
    if _is_cut(selection, name, key, primary_keys):
        return None
    is_primary = key.references == primary_keys.get(key.table)
    if key.table not in store.types:
        fault = f"there is no table {key.table!r}"
    elif len(key.references) != len(key.columns):
        fault = f"{key.table!r} has no primary key to match it"
    elif missing := [column for column in key.references if column not in store.types[key.table]]:
        fault = f"there is no column {key.table}.{missing[0]}"
    elif not is_primary and _repeats(store, key.table, key.references):
        fault = f"{key.table}.{'+'.join(key.references)} is not unique"
    else:
        return key.replace(references=()) if is_primary else key
    note(f"Ignored the declared foreign key {name}.{key.name}: {fault}.")
    return None


def _repeats(store: Store, table: str, columns: tuple[str, ...]) -> bool:
    present = " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
    groups = f"FROM {store.table(table)} WHERE {present} GROUP BY {quote_all(columns)}"
    return bool(store.rows(f"SELECT 1 {groups} HAVING count(*) > 1 LIMIT 1"))

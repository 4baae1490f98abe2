"""Fits a trained model's schema to a later export, which may spell the same dates and numbers another way."""

from reldl.database import values
from reldl.database.inference import numeric_dates
from reldl.database.inference.draft import Draft
from reldl.database.inference.spellings import infer_spellings
from reldl.database.sql import quote
from reldl.database.store import Store
from reldl.errors import SchemaError
from reldl.notes import note
from reldl.schemas.schema import Column, ColumnType, Schema

HEAD = 10_000
"""A spelling is tried on this many rows. A fault further down is reported when the table is prepared."""


def respell(store: Store, schema: Schema) -> Schema:
    """A recorded format stands wherever it reads the values. Types, keys and time columns never change."""
    for name, table in schema.tables.items():
        misfits = [column for column, settings in table.columns.items() if _misfits(store, name, column, settings)]
        if misfits:
            columns = table.columns | _inferred(store, schema, name, misfits)
            schema = schema.with_table(name, table.replace(columns=columns))
    return schema


def _misfits(store: Store, table: str, column: str, settings: Column) -> bool:
    if settings.type not in (ColumnType.DATE, ColumnType.NUMBER) or settings.undecided:
        return False
    head = f"(SELECT {quote(column)} AS v FROM {store.table(table)} LIMIT {HEAD})"
    storage = store.types[table][column]
    fails = f"SELECT 1 FROM {head} WHERE {values.is_unreadable('v', storage, settings, 'UTC')} LIMIT 1"
    return storage != values.typed_storage(storage, settings) and bool(store.rows(fails))


def _inferred(store: Store, schema: Schema, name: str, misfits: list[str]) -> dict[str, Column]:
    """The misfits that another format reads. The rest keep theirs, and their faults are reported later."""
    table = schema.tables[name]
    opened = table.columns | {column: table.columns[column].replace(format=None) for column in misfits}
    draft = Draft(store, schema.replace(tables={name: table.replace(columns=opened)}))
    infer_spellings(draft)
    numeric_dates.infer_formats(draft)
    found = {}
    for column in misfits:
        settings = draft.schema.tables[name].columns[column]
        if settings.undecided:
            raise SchemaError(
                f"{name}.{column} is not spelled as in training, and its values can be read in more than one way. "
                "Export it as before, or write dates as 2024-12-31 and numbers as 1234.5."
            )
        if not _misfits(store, name, column, settings):
            note(f"{name}.{column} is not spelled as in training. It is read as {settings.format or 'ISO or plain'}.")
            found[column] = settings
    return found

"""Columns whose spelling the values leave open, such as 01/02/24 or 1,234. They stop only what needs their values."""

from reldl.database.inference.spellings import date_readings, distinct_texts, number_readings
from reldl.database.store import Store
from reldl.errors import SchemaError
from reldl.schemas.schema import ColumnType, Schema


def require_decided(store: Store, schema: Schema, table: str, column: str) -> None:
    settings = schema.tables[table].columns[column]
    if not settings.undecided:
        return
    texts, subject = distinct_texts(store, table, column), f"{table}.{column}"
    if settings.type is ColumnType.DATE:
        raise SchemaError(f"{date_readings(store, texts).date_question(subject)} If they are no dates, give it a type.")
    raise SchemaError(number_readings(store, texts).number_question(subject))

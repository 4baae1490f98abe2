"""Reads a column in the one form that encoders take for its type, whatever the source stored."""

from functools import partial

import pyarrow as pa

from reldl.database import rules
from reldl.database.database import Database, Rows
from reldl.database.sql import quote
from reldl.database.values import as_key
from reldl.schemas.schema import ColumnType


def column_values(db: Database, table: str, column: str, rows: Rows | None = None) -> pa.Array:
    """Numbers, booleans and dates (in microseconds) as doubles; categories as text, with 7.0 as '7'.

    Nothing is masked here: compare `db.reveals` with the cutoff before using a value.
    """
    values = stored_column(db, table, column)
    values = values if rows is None else values.take(rows)
    if isinstance(values, pa.DictionaryArray):
        return values.dictionary.take(values.indices)
    return values.cast(pa.float64()) if values.type == pa.float32() else values


def stored_column(db: Database, table: str, column: str) -> pa.Array:
    """The same in its most compact form: text as codes into a dictionary, and numbers in 32 bits if they are exact."""
    make = partial(_read, db, table, column)
    return db.keep(("column", table, column), lambda: db.arrays([table], ("column", column), make)[0])


def _read(db: Database, table: str, column: str) -> list[pa.Array]:
    value = f"t.{quote(column)}"
    match db.schema.tables[table].columns[column].type:
        case ColumnType.NUMBER | ColumnType.BOOLEAN:
            value = f"CAST({value} AS DOUBLE)"
        case ColumnType.DATE:
            value = f"CAST(epoch_us({rules.date_known(db.schema, table, 't', column)}) AS DOUBLE)"
        case ColumnType.CATEGORY:
            value = as_key(value, db.storage(table, column), "VARCHAR")
    values = db.select(table, value).column(0)
    if values.type == pa.string():
        values = values.cast(pa.large_string()).dictionary_encode().combine_chunks()
        codes = next(t for t in (pa.int8(), pa.int16(), pa.int32()) if len(values.dictionary) < 2 ** (t.bit_width - 1))
        return [pa.DictionaryArray.from_arrays(values.indices.cast(codes), values.dictionary)]
    if values.type == pa.float64() and db.is_large(table):
        narrow = values.cast(pa.float32(), safe=False)
        values = narrow if narrow.cast(pa.float64()).equals(values) else values
    return [values.combine_chunks()]

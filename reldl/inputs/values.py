"""Reads a column in the one form that encoders take for its type, whatever the source stored."""

import pyarrow as pa

from reldl.database import rules
from reldl.database.database import Database
from reldl.database.sql import quote
from reldl.database.values import as_key
from reldl.schemas.schema import ColumnType


def column_values(db: Database, table: str, column: str) -> pa.Array:
    """Numbers, booleans and dates (in microseconds) as doubles; categories as text, with 7.0 as '7'.

    Nothing is masked here: compare `db.reveals` with the cutoff before using a value.
    """
    value = f"t.{quote(column)}"
    match db.schema.tables[table].columns[column].type:
        case ColumnType.NUMBER | ColumnType.BOOLEAN:
            value = f"CAST({value} AS DOUBLE)"
        case ColumnType.DATE:
            value = f"CAST(epoch_us({rules.date_known(db.schema, table, 't', column)}) AS DOUBLE)"
        case ColumnType.CATEGORY:
            value = as_key(value, db.storage(table, column), "VARCHAR")
    values = db.select(table, value).column(0)
    return (values.cast(pa.large_string()) if values.type == pa.string() else values).combine_chunks()

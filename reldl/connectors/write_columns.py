"""Predictions as the columns of a SQL table: their types, and their values."""

import re
from contextlib import suppress

import pandas as pd
import pyarrow as pa
from pyarrow import types

from reldl.connectors.write_dialects import Dialect
from reldl.files import as_json, is_nested

_USUAL_TYPES = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "unsigned": "NUMERIC(20)",
    "float": "DOUBLE PRECISION",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
    "json": "JSON",
    "uuid": "UUID",
    "text": "TEXT",
}
_FAMILIES = {
    "boolean": r"bool|tinyint\(1\)",
    "integer": r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b",
    "number": r"real|double|float|numeric|decimal",
    "instant": r"timestamptz|timestamp.* with time zone",
    "timestamp": r"timestamp|datetime",
    "date": r"date",
    "binary": r"bytea|(var)?binary|\w*blob",
}


def sql_type(db: Dialect, column: pd.Series, declared: str = "") -> str:
    """The type for a column. `declared` is its type in another database, which tells a UUID from other text."""
    present = column.dropna()
    if len(present) and is_nested(present.iloc[0]):
        kind = "json"
    elif types.is_decimal(found := _values(column).type):
        return f"DECIMAL(38, {found.scale})"
    elif types.is_timestamp(found):
        kind = "instant" if found.tz else "timestamp"
    else:
        tests = {
            "boolean": types.is_boolean,
            "unsigned": types.is_uint64,
            "integer": types.is_integer,
            "float": types.is_floating,
            "date": types.is_date,
        }
        text = "uuid" if declared.lower() == "uuid" else "text"
        kind = next((name for name, test in tests.items() if test(found)), text)
    return db.types.get(kind) or _USUAL_TYPES[kind]


def family(declared: str) -> str:
    return next((name for name, pattern in _FAMILIES.items() if re.match(pattern, declared.lower())), "text")


def holds(existing: str, wanted: str) -> bool:
    """Whether a column of one type takes values of another as they are: 007 must not become 7, nor 0.4 become 0."""
    return family(existing) == family(wanted) or (family(existing), family(wanted)) == ("number", "integer")


def to_rows(frame: pd.DataFrame, declared: dict[str, str]) -> pa.Table:
    """Binary keys, which reldl holds as hexadecimal text, go back to bytes."""
    columns = {}
    for name, column in frame.items():
        values = _values(column)
        if family(declared[name]) == "binary" and column.dtype.kind == "O":
            with suppress(ValueError, TypeError):  # SQLite keeps text in a BLOB column too.
                values = pa.array([bytes.fromhex(value) for value in values.to_pylist()], pa.binary())
        columns[name] = values
    return pa.table(columns)


def _values(column: pd.Series) -> pa.Array:
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype | pd.CategoricalDtype):
        cells = [as_json(value) if is_nested(value) else value for value in column]
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # Classes of several kinds, such as 1 and "other".
            return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())
    return pa.array(column, from_pandas=True)

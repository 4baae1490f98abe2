"""Brings any source's Arrow columns to the few types that reldl works with, and sets the rest aside."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from reldl.connectors.source import BINARY

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def usable(data: pa.Table, keys: Collection[str]) -> tuple[pa.Table, dict[str, str]]:
    """The usable columns, and what each of the others holds. Binary `keys` are kept, as hexadecimal text."""
    kept, skipped = {}, {}
    for name, column in zip(data.column_names, data.columns, strict=True):
        if name in keys and _is_binary(column.type):
            column = pa.chunked_array([[None if v is None else v.hex() for v in column.to_pylist()]], pa.string())
        if (plain := _plain(column)) is None:
            skipped[name] = BINARY if _is_binary(column.type) else f"values of type {column.type}"
        else:
            kept[name] = plain
    return pa.table(kept), skipped


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    kind = column.type
    if types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if isinstance(kind, pa.BaseExtensionType):
        return _from_extension(column)
    if types.is_null(kind) or types.is_time(kind):
        return column.cast(pa.string())
    if types.is_duration(kind):
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS_A_SECOND[kind.unit])
    if types.is_timestamp(kind):
        # Rounded up, so that a row just after a cutoff does not land on it.
        column = column.cast(pa.timestamp(kind.unit, "UTC" if kind.tz else None))
        whole = pc.ceil_temporal(column, unit="microsecond") if kind.unit == "ns" else column
        return whole.cast(pa.timestamp("us", column.type.tz))
    if types.is_float16(kind) or types.is_decimal256(kind):
        return column.cast(pa.float64())
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _plain_lists(column)
    return column if _is_scalar(kind) else None


def _plain_lists(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    item = column.type.value_type
    if types.is_dictionary(item):
        item = item.value_type
    item = {pa.null(): pa.string(), pa.float16(): pa.float32()}.get(item, item)
    return column.cast(pa.large_list(item)) if _is_scalar(item) else None


def _from_extension(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    kind = column.type
    if kind.extension_name == "arrow.uuid":
        return pa.chunked_array([[None if v is None else str(v) for v in column.to_pylist()]], pa.string())
    if kind.extension_name == "arrow.bool8":
        return column.cast(pa.int8()).cast(pa.bool_())
    if kind.extension_name in ("arrow.json", "arrow.fixed_shape_tensor"):
        return _plain(pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type))
    return None


def _is_scalar(kind: pa.DataType) -> bool:
    numbers = (types.is_boolean, types.is_integer, types.is_floating, types.is_decimal)
    others = (types.is_string, types.is_large_string, types.is_string_view, types.is_date, types.is_timestamp)
    return any(test(kind) for test in numbers + others)


def _is_binary(kind: pa.DataType) -> bool:
    tests = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary, types.is_binary_view)
    return any(test(kind) for test in tests)

"""Python values to Arrow columns, with no value changed on the way.

Arrow's own guess follows the first values: it cuts a time to its day after a date, and reads a time without a zone
as UTC after one with. So it gets only values of one kind, and a real mixture becomes text.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

BATCH_ROWS = 20_000

_BYTES = (bytes, bytearray, memoryview)
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_KINDS = (str, bool | np.bool_, int | float | np.number, Decimal, datetime, date, timedelta, np.datetime64, _LISTS)
UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def from_rows(fetch: Callable[[int], Sequence[Sequence[Any]]], columns: Sequence[str]) -> Iterator[pa.Table]:
    """Drain a cursor's `fetchmany`. Each batch has the types of its own values."""
    while rows := fetch(BATCH_ROWS):
        yield pa.table([from_values(values) for values in zip(*rows, strict=True)], names=list(columns))


def from_values(values: Sequence[Any]) -> pa.Array:
    """One column. None is null."""
    types = set(map(type, values)) - {type(None)}
    if any(issubclass(found, _BYTES) for found in types):
        return pa.array([v if v is None or isinstance(v, _BYTES) else as_text(v).encode() for v in values], pa.binary())
    kinds = {next((kind for kind in _KINDS if issubclass(found, kind)), None) for found in types}
    mixed_zones = kinds == {datetime} and len({v.tzinfo is None for v in values if v is not None}) > 1
    if len(kinds) <= 1 and None not in kinds and not mixed_zones:
        if kinds == {_LISTS}:
            return _lists(values)
        with suppress(*UNFIT):
            return pa.array(values)
        if types == {int}:
            with suppress(*UNFIT):
                return pa.array(values, pa.uint64())
    return pa.array([None if value is None else as_text(value) for value in values], pa.string())


def _lists(values: Sequence[Any]) -> pa.Array:
    lists = [sorted(value, key=str) if isinstance(value, set | frozenset) else value for value in values]
    with suppress(*UNFIT):
        return pa.array(lists)
    texts = [None if items is None else [None if item is None else as_text(item) for item in items] for items in lists]
    return pa.array(texts, pa.list_(pa.string()))


def as_text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) <= 2**53:
            return str(int(value))
        case dict() | list():
            return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
        case time():
            return value.isoformat()
    return str(value)

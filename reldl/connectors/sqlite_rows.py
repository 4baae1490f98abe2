"""A SQLite table's rows by the batch, at a fraction of the cost of a Python tuple for each.

SQLite writes a batch of integers or texts as one JSON array, which Arrow parses. It would round floats there, so
those, and whatever proves to be mixed, are handed over value by value.
"""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from reldl.connectors import cells

_EXACT_IN_JSON = (pa.int64(), pa.string())


def read_rows(
    connection: sqlite3.Connection, target: str, selected: Mapping[str, str], blanks: Collection[str], rowid: str | None
) -> Iterator[pa.Table]:
    """`selected` has each column's SQL. In `blanks`, '' is null. Views and some tables have no `rowid`."""
    exact = [f"nullif({value}, '')" if name in blanks else value for name, value in selected.items()]
    if rowid is None:
        cursor = connection.execute(f"SELECT {', '.join(exact)} FROM {target}")
        yield from cells.from_rows(cursor.fetchmany, list(selected))
        return
    values: list[list[Any]] = [[] for _ in selected]
    for position, kept in enumerate(values):
        connection.create_function(f"reldl_keep{position}", 1, kept.append)

    def batch(first: int, last: int, expected: Sequence[pa.DataType]) -> list[pa.Array]:
        parts = [
            f"json_group_array({plain})" if kind in _EXACT_IN_JSON else f"count(reldl_keep{position}({value}))"
            for position, (plain, value, kind) in enumerate(zip(selected.values(), exact, expected, strict=True))
        ]
        try:
            sql = f"SELECT count(*), {', '.join(parts)} FROM {target} WHERE {rowid} BETWEEN ? AND ?"
            ((rows, *row),) = connection.execute(sql, (first, last))
            return [
                _from_json(text, kind, rows, name in blanks) if kind in _EXACT_IN_JSON else cells.from_values(kept)
                for name, text, kind, kept in zip(selected, row, expected, values, strict=True)
            ]
        finally:
            for kept in values:
                kept.clear()

    expected = unknown = [pa.null()] * len(selected)
    for first, last in _ranges(connection, target, rowid):
        try:
            arrays = batch(first, last, expected)
        except (pa.ArrowInvalid, sqlite3.OperationalError, sqlite3.DataError):
            arrays = batch(first, last, unknown)  # A column changed its kind. A real failure comes again.
        expected = [array.type for array in arrays]
        yield pa.table(arrays, names=list(selected))


def _ranges(connection: sqlite3.Connection, target: str, rowid: str) -> Iterator[tuple[int, int]]:
    """The row ids of each batch. The first batch is small, since it only has to show the types."""
    following = f"SELECT {rowid} FROM {target} WHERE {rowid} >= ? ORDER BY {rowid} LIMIT 1 OFFSET ?"
    start, size = connection.execute(following, (-(2**63), 0)).fetchone(), min(cells.BATCH_ROWS, 1000)
    while start:
        after = connection.execute(following, (start[0], size)).fetchone()
        yield start[0], after[0] - 1 if after else 2**63 - 1
        start, size = after, cells.BATCH_ROWS


def _from_json(text: str, kind: pa.DataType, rows: int, blank_is_null: bool) -> pa.Array:
    """Raises ArrowInvalid on a value of another kind."""
    if kind == pa.int64():
        data = text.encode()
        commas = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(","))
        items = _slices(data, np.append(1, commas + 1), np.append(commas, len(data) - 1))
        if "n" in text or '"' in text:
            items = pc.if_else(pc.is_in(items, pa.array(["null", '""'] if blank_is_null else ["null"])), None, items)
        array = items.cast(kind)
    else:
        array = _texts(text, rows)
        if blank_is_null and pc.any(blank := pc.equal(array, "")).as_py():
            array = pc.if_else(blank, None, array)
    return pa.nulls(rows) if array.null_count == rows else array


def _texts(text: str, rows: int) -> pa.Array:
    if "\\" not in text and "[" not in text[1:] and "{" not in text:
        # In such an array a quote only opens or closes a text, and two for each row leave room for nothing else.
        data = text.encode()
        quotes = np.flatnonzero(np.frombuffer(data, np.uint8) == ord('"'))
        if len(quotes) == 2 * rows:
            return _slices(data, quotes[::2] + 1, quotes[1::2])
    line = f'{{"values":{text}}}'.encode()
    found = pyarrow.json.read_json(
        pa.BufferReader(line),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(line) + 1),
        pyarrow.json.ParseOptions(explicit_schema=pa.schema({"values": pa.list_(pa.string())})),
    )
    return found.column(0).chunk(0).values


def _slices(data: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> pa.Array:
    """Arrow's texts lie end to end, so the gaps between these are first made texts too, and then dropped."""
    offsets = np.column_stack([starts, ends]).astype(np.int32).ravel()
    with_gaps = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
    return with_gaps.take(np.arange(0, len(offsets), 2))

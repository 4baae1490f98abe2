"""Rows on their way from a source to the store, a batch at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

import pyarrow as pa

from reldl.connectors.cells import UNFIT, as_text

STORE_ROWS = 122_880
"""One of DuckDB's row groups."""
HELD_BYTES = 128_000_000

Rows: TypeAlias = pa.Table | Iterable[pa.Table | pa.RecordBatch]
"""A whole table, a RecordBatchReader, or one or more batches that all have the same types."""


def batches(rows: Rows) -> Iterator[pa.Table]:
    """Pieces of a size that the store takes well. There is at least one, since even no rows have types."""
    if isinstance(rows, pa.Table):
        yield from (rows.slice(start, STORE_ROWS) for start in range(0, max(len(rows), 1), STORE_ROWS))
        return
    waiting = [rows.schema.empty_table()] if isinstance(rows, pa.RecordBatchReader) else []
    for batch in rows:
        waiting.append(batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch]))
        if sum(map(len, waiting)) >= STORE_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def settled(loose: Iterable[pa.Table], fallback: pa.Schema) -> Iterator[pa.Table]:
    """Batches whose types follow their values, in types that hold them all. `fallback` types a column without values.

    The last row can change a column's type, so batches wait until it is seen: past HELD_BYTES, in a temporary file.
    """
    with tempfile.TemporaryFile(prefix="reldl-") as file:
        held: list[pa.Table] = []
        sizes, found, room = [], [set[pa.DataType]() for _ in fallback], HELD_BYTES
        for batch in loose:
            if (room := room - batch.get_total_buffer_size()) >= 0:
                held.append(batch)
            else:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_table(batch)
                sizes.append(file.write(sink.getvalue()))
            for kinds, column in zip(found, batch.columns, strict=True):
                kinds.add(column.type)

        def replay() -> Iterator[pa.Table]:
            yield from held
            file.seek(0)
            yield from (pa.ipc.open_stream(file.read(size)).read_all() for size in sizes)

        types = [
            _common(kinds - {pa.null()} or {field.type}, (batch[field.name] for batch in replay()))
            for field, kinds in zip(fallback, found, strict=True)
        ]
        for batch in replay() if held or sizes else [fallback.empty_table()]:
            yield pa.table(list(map(_recast, batch.columns, types)), names=fallback.names)


def _common(types: set[pa.DataType], parts: Iterable[pa.ChunkedArray]) -> pa.DataType:
    if len(types) == 1:
        return next(iter(types))
    if pa.binary() in types:
        return pa.binary()
    with suppress(*UNFIT):
        schemas = [pa.schema({"values": kind}) for kind in types]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        common = pa.uint64() if types == {pa.int64(), pa.uint64()} else common
        for part in parts:
            part.cast(common)  # Raises where a value would change.
        return common
    return pa.string()


def _recast(part: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if part.type in (wanted, pa.null()) or wanted not in (pa.string(), pa.binary()):
        return part.cast(wanted)
    return pa.chunked_array([[None if value is None else as_text(value) for value in part.to_pylist()]], wanted)

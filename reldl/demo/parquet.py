"""The synthetic shop as a folder of Parquet files, written as it is generated, so that any size fits in memory."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq

from reldl.demo.shop import stream_shop
from reldl.errors import SourceError
from reldl.files import replacing

_MARK = {b"written_by": b"reldl demo"}


def write_shop_parquet(folder: str | Path, events: int, seed: int = 0) -> None:
    """Whole or not at all. An earlier demo folder is replaced; anything else there is refused."""
    pieces = stream_shop(events, seed)
    if Path(folder).exists() and not (Path(folder).is_dir() and all(map(_is_ours, Path(folder).iterdir()))):
        raise SourceError(f"Cannot write {folder}: it holds more than a reldl demo. Move it, or choose another folder.")
    with replacing(folder) as draft, ExitStack() as stack:
        draft.mkdir()
        writers: dict[str, pq.ParquetWriter] = {}
        for name, rows in pieces:
            if name not in writers:
                writer = pq.ParquetWriter(draft / f"{name}.parquet", rows.schema.with_metadata(_MARK))
                writers[name] = stack.enter_context(writer)
            writers[name].write_table(rows)


def _is_ours(path: Path) -> bool:
    try:
        return bool(pq.read_schema(path).metadata == _MARK)
    except (OSError, ValueError):
        return False

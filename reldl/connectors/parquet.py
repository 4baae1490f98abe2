"""One table in a Parquet file, or in a folder of Parquet parts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from reldl.connectors.batches import STORE_ROWS
from reldl.connectors.source import Listing, date_columns
from reldl.errors import SourceError


class Parquet:
    def __init__(self, path: Path) -> None:
        self.path = path

    def describe(self) -> Listing:
        with _opened(self.path) as data:
            names = [name for name in data.schema.names if not name.startswith("__index_level_")]
            return Listing(names, dates=date_columns(data.schema))

    def read(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        with _opened(self.path) as data:
            wanted = {name: ds.field(name) for name in columns}
            scanner = data.scanner(columns=wanted, batch_size=STORE_ROWS, batch_readahead=1, fragment_readahead=1)
            yield scanner.projected_schema.empty_table()
            yield from (pa.Table.from_batches([batch]) for batch in scanner.to_batches())


@contextmanager
def _opened(path: Path) -> Iterator[ds.Dataset]:
    try:
        yield ds.dataset(path, format="parquet", partitioning="hive" if path.is_dir() else None)
    except (pa.ArrowException, OSError) as error:
        raise SourceError(f"Cannot read {path} as Parquet: {error}") from error

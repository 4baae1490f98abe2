"""The items or entities that get a learned vector. They are kept by key, since row numbers differ between databases."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reldl.database.database import Database, Rows
from reldl.inputs.columns import Floats

MIN_EVENTS = 2


@dataclass(frozen=True)
class Vocabulary:
    """Slot 0 stands for every row that is not listed, and slot i + 1 for key i."""

    keys: pa.Table

    @classmethod
    def fit(cls, db: Database, table: str, counts: Floats, most: int) -> "Vocabulary":
        """The most active rows. `counts` are those of `Snapshot.counts`, so a recent event counts several times."""
        active = np.flatnonzero(counts[:, -1] >= MIN_EVENTS)
        rows = np.sort(active[np.argsort(-counts[active].sum(axis=1), kind="stable")[:most]])
        return cls(pa.Table.from_pandas(db.keys(table, rows), preserve_index=False).replace_schema_metadata())

    @property
    def size(self) -> int:
        return len(self.keys) + 1

    def slots(self, db: Database, table: str) -> Rows:
        """For each row of the table."""
        slots = np.zeros(db.size(table) + 1, dtype=np.int64)  # the last takes the keys that this database lacks
        if len(self.keys):
            slots[db.find(table, {name: self.keys[name] for name in self.keys.column_names})] = np.arange(1, self.size)
        return slots[:-1]

    def dump(self) -> bytes:
        pq.write_table(self.keys, sink := pa.BufferOutputStream())
        return sink.getvalue().to_pybytes()

    @classmethod
    def restore(cls, content: bytes) -> "Vocabulary":
        return cls(pq.ParquetFile(pa.BufferReader(content)).read())

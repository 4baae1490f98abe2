"""A database that is connected already, as the source of a narrower or differently described one."""

from collections.abc import Sequence

import pyarrow as pa

from reldl.connectors.source import Listing, Source
from reldl.database.database import Database
from reldl.database.sql import quote_all


class Connected(Source):
    def __init__(self, db: Database) -> None:
        self._db = db
        self.tables = list(db.schema.tables)

    def describe(self, table: str) -> Listing:
        described = self._db.schema.tables[table]
        everything_stated = described.replace(**dict(described))
        return Listing(list(described.columns), everything_stated)

    def read(self, table: str, columns: Sequence[str]) -> pa.Table:
        return self._db.store.arrow(f"SELECT {quote_all(columns)} FROM {self._db.store.table(table)}")

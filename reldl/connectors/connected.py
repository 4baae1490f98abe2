"""A database that is connected already, as the source of a narrower or differently described one."""

from collections.abc import Sequence

from reldl.connectors.batches import STORE_ROWS, Rows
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

    def read(self, table: str, columns: Sequence[str]) -> Rows:
        store = self._db.store
        return store.connection.sql(f"SELECT {quote_all(columns)} FROM {store.table(table)}").to_arrow_reader(
            STORE_ROWS
        )

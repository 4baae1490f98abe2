"""The synthetic shop as a SQLite file, with its types and keys declared."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from reldl.demo.shop import DEFAULT_EVENTS, stream_shop
from reldl.errors import SourceError
from reldl.files import replacing

_APPLICATION_ID = b"RLDL"
_APPLICATION_ID_OFFSET = 68  # in a SQLite file's header

_SCHEMA = f"""
PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    signed_up_at TIMESTAMP NOT NULL,
    segment TEXT,
    country TEXT NOT NULL,
    birth_date DATE NOT NULL,
    newsletter BOOLEAN NOT NULL
);
CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    category TEXT NOT NULL,
    price REAL NOT NULL,
    supplier TEXT NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    ordered_at TIMESTAMP NOT NULL,
    channel TEXT NOT NULL,
    total REAL NOT NULL,
    shipped_at TIMESTAMP
);
CREATE TABLE order_items (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (id),
    product_id INTEGER NOT NULL REFERENCES products (id),
    quantity INTEGER NOT NULL,
    unit_price REAL NOT NULL
);
CREATE TABLE support_tickets (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    opened_at TIMESTAMP NOT NULL,
    topic TEXT NOT NULL,
    message TEXT NOT NULL
);
"""


def write_shop(path: str | Path, events: int = DEFAULT_EVENTS, seed: int = 0) -> None:
    """Write the shop whole or not at all. An earlier demo file is replaced; anything else at `path` is refused."""
    pieces = stream_shop(events, seed)
    with replacing(path) as draft:
        _check_replaceable(Path(path))
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(_SCHEMA)
                for name, rows in pieces:
                    _insert(connection, name, rows)
                connection.commit()
        except sqlite3.OperationalError as error:
            raise SourceError(f"Cannot write {path}: {error}.") from error


def _check_replaceable(path: Path) -> None:
    if path.exists() and not _is_demo_file(path):
        raise SourceError(f"Cannot write {path}: it exists and is not a reldl demo. Move it, or choose another folder.")
    for log in (Path(f"{path.resolve()}-wal"), Path(f"{path.resolve()}-journal")):
        if log.is_file() and log.stat().st_size:  # SQLite would replay it into the new file
            raise SourceError(f"Cannot write {path}: it is in use. Close the program that has it, or delete {log}.")


def _is_demo_file(path: Path) -> bool:
    """Reads the header as bytes, because opening someone's database with SQLite can change it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(_APPLICATION_ID_OFFSET)
        return file.read(len(_APPLICATION_ID)) == _APPLICATION_ID


def _insert(connection: sqlite3.Connection, table: str, rows: pa.Table) -> None:
    marks = ", ".join("?" * rows.num_columns)
    for batch in rows.to_batches(max_chunksize=50_000):
        values = [_storable(column).to_pylist() for column in batch.columns]
        connection.executemany(f"INSERT INTO {table} VALUES ({marks})", zip(*values, strict=True))


def _storable(column: pa.Array) -> pa.Array:
    """SQLite keeps dates and times as ISO text."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("s"))
    return column.cast(pa.string()) if pa.types.is_temporal(column.type) else column

"""One small shop, written to every kind of source."""

import csv
import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
import yaml

import reldl
from reldl.database.sql import quote
from tests import servers

BIG = 2**62 + 1
ODD = 'a "b".c %d :e'
SHOP = {
    "customers": {
        "id": [BIG, BIG + 1, BIG + 2],
        "zip": ["007", "1010", None],
        "select": ['Zoë, "Z"', "two\nlines", "NA"],
        ODD: [True, False, None],
    },
    "orders": {
        "id": [1, 2, 3, 4],
        "customer_id": [BIG, BIG + 1, None, BIG],
        "placed_at": [datetime(2024, 1, day, 8, 30, 0, 250_000) for day in (1, 2, 3, 4)],
        "total": [2.0, 2.75, None, -1e-7],
    },
    "order items": {"id": [1, 2, 3], "order_id": [1, 1, 4], "quantity": [5, None, 7]},
}
PARENTS = {"orders": {"customer_id": "customers"}, "order items": {"order_id": "orders"}}
DDL = f"""
CREATE TABLE customers (id BIGINT PRIMARY KEY, zip TEXT, "select" TEXT, {quote(ODD)} BOOLEAN);
CREATE TABLE orders (id BIGINT PRIMARY KEY, customer_id BIGINT REFERENCES customers (id), placed_at TIMESTAMP,
    total DOUBLE PRECISION);
CREATE TABLE "order items" (id BIGINT PRIMARY KEY, order_id BIGINT REFERENCES orders (id), quantity BIGINT);
"""


def raw(db, table):
    """A table's columns as they were loaded."""
    return db.store.arrow(f"FROM {db.store.table(table)}").to_pydict()


def links(db):
    return {(name, key.columns, key.table) for name, table in db.schema.tables.items() for key in table.foreign_keys}


def sqlite_script(folder, script):
    path = folder / "made #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def _insert(connection, convert=lambda value: value):
    for name, columns in SHOP.items():
        rows = [[convert(value) for value in row] for row in zip(*columns.values(), strict=True)]
        connection.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(columns))})", rows)
    connection.commit()


def sqlite_file(folder):
    path = sqlite_script(folder, DDL).rename(folder / "shop.data")
    with closing(sqlite3.connect(path)) as connection:
        _insert(connection, lambda value: str(value) if isinstance(value, datetime) else value)
    return path


def sqlite_url(folder):
    return f"sqlite:///{sqlite_file(folder)}"


def sqlite_engine(folder):
    return sa.create_engine(sqlite_url(folder), poolclass=sa.NullPool)


def duckdb_file(folder):
    path = folder / "it's.db"
    with duckdb.connect(path) as connection:
        connection.execute(DDL)
        _insert(connection)
    return path


def arrow_tables(folder):
    return {name: pa.table(columns) for name, columns in SHOP.items()}


def frames(folder):
    return {name: pd.DataFrame({c: pd.array(v) for c, v in columns.items()}) for name, columns in SHOP.items()}


def parquet_folder(folder):
    for name, table in arrow_tables(folder).items():
        pq.write_table(table, folder / f"{name}.parquet")
    return folder


def csv_folder(folder, ending="csv", delimiter=","):
    folder = folder / "year=[2024]"
    folder.mkdir()
    for name, columns in SHOP.items():
        with (folder / f"{name}.{ending}").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return folder


def tsv_folder(folder):
    return csv_folder(folder, "tsv", "\t")


def relbench_folder(folder):
    (folder / "db").mkdir()
    parquet_folder(folder / "db")
    tables = {
        name: {"pkey": "id", "time_col": "placed_at" if name == "orders" else None, "fkeys": PARENTS.get(name, {})}
        for name in SHOP
    }
    (folder / "manifest.yaml").write_text(yaml.safe_dump({"name": "shop", "manifest_version": 1, "tables": tables}))
    return folder


def connected(folder):
    return reldl.connect(sqlite_file(folder))


def on_server(url, ddl=DDL):
    servers.run(url, *filter(str.strip, ddl.split(";")))
    with servers.engine(url).begin() as connection:
        for name, columns in SHOP.items():
            marks = ", ".join(["%s"] * len(columns))
            target = connection.dialect.identifier_preparer.quote(name)
            connection.exec_driver_sql(
                f"INSERT INTO {target} VALUES ({marks})", list(zip(*columns.values(), strict=True))
            )
    return url


def postgres_server(url):
    return on_server(url)


def postgres_engine(url):
    return servers.engine(on_server(url), isolation_level="AUTOCOMMIT")


def mariadb_server(url):
    ddl = (
        DDL.replace("TIMESTAMP", "DATETIME(6)").replace(quote(ODD), "ODD").replace('"', "`").replace("ODD", f"`{ODD}`")
    )
    return on_server(url, ddl).replace("mariadb://", "mysql://")


SERVERS = {postgres_server: "postgres", postgres_engine: "postgres", mariadb_server: "mariadb"}
"""These take the URL of an empty database on the fixture named, in place of a folder."""
DECLARING = [*SERVERS, sqlite_file, sqlite_url, sqlite_engine, duckdb_file, relbench_folder, connected]
EVERY = [*DECLARING, arrow_tables, frames, parquet_folder, csv_folder, tsv_folder]

"""Rows a second from SQLite, PostgreSQL and MariaDB into memory: reldl beside plain SQLAlchemy.

    python -m benchmarks.ingest [--rows 1000000] [--repeats 3]

The table is synthetic and has six columns. The servers are throwaway ones on loopback. reldl's time runs from opening
the source to a filled store, without schema inference. SQLAlchemy's is that of `pandas.read_sql`.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing

import pandas as pd
import sqlalchemy as sa

from reldl.connectors.dispatch import open_source
from reldl.connectors.load import load
from reldl.connectors.selection import select
from reldl.connectors.server import parse_url
from tests.servers import MariaDB, Postgres, run

TABLE = """CREATE TABLE sales (id BIGINT PRIMARY KEY, customer_id BIGINT, sold_at {time}, total DOUBLE PRECISION,
    channel TEXT, quantity INTEGER)"""
ROWS = "INSERT INTO sales SELECT i, i * 7919 % 50000, {time}, i % 9973 / 100.0, {channel}, i % 9 FROM {numbers}"


def sqlite(folder, rows):
    numbers = f"(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {rows}) SELECT i FROM s)"
    fill = ROWS.format(time="datetime(1600000000 + i * 31, 'unixepoch')", channel="'shop ' || (i % 5)", numbers=numbers)
    with closing(sqlite3.connect(f"{folder}/sales.db")) as connection:
        connection.executescript(f"{TABLE.format(time='TIMESTAMP')}; {fill}")
    return f"sqlite:///{folder}/sales.db"


def postgres(server, rows):
    numbers = f"generate_series(1::bigint, {rows}) AS i"
    fill = ROWS.format(time="to_timestamp(1600000000 + i * 31)", channel="'shop ' || i % 5", numbers=numbers)
    run(url := server.new_database(), TABLE.format(time="TIMESTAMP"), fill, "VACUUM sales")
    return url


def mariadb(server, rows):
    numbers = f"(SELECT seq AS i FROM seq_1_to_{rows}) AS s"
    fill = ROWS.format(time="from_unixtime(1600000000 + i * 31)", channel="concat('shop ', i % 5)", numbers=numbers)
    run(url := server.new_database(), TABLE.format(time="DATETIME"), fill)
    return url


def with_reldl(url):
    with open_source(url) as source:
        store = load(source, select(source, None, None, None), None, threads=1)
    return store.row(f"SELECT count(*) FROM {store.table('sales')}")[0]


def with_sqlalchemy(url):
    with sa.create_engine(parse_url(url), poolclass=sa.NullPool).connect() as connection:
        return len(pd.read_sql(sa.text("SELECT * FROM sales"), connection))


def speeds(read, url, rows):
    """Millions of rows a second of the clock, and of this process's CPU time."""
    clock, cpu = time.perf_counter(), time.process_time()
    assert read(url) == rows
    return rows / 1e6 / (time.perf_counter() - clock), rows / 1e6 / (time.process_time() - cpu)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best of these counts")
    options = parser.parse_args()
    print("Million rows a second: by the clock (by the client's CPU time)")
    for make, place in [(sqlite, tempfile.TemporaryDirectory), (postgres, Postgres), (mariadb, MariaDB)]:
        with place() as opened:
            url = make(opened, options.rows)
            for read in (with_reldl, with_sqlalchemy):
                clock, cpu = map(
                    max, zip(*(speeds(read, url, options.rows) for _ in range(options.repeats)), strict=True)
                )
                print(f"{make.__name__:10}{read.__name__.removeprefix('with_'):12}{clock:.2f} ({cpu:.2f})", flush=True)


if __name__ == "__main__":
    main()

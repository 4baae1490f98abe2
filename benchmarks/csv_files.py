"""CPU time and peak memory of loading a synthetic CSV file, beside DuckDB's own reader, on one thread.

python benchmarks/csv_files.py [ROWS]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from reldl.connectors.dispatch import open_source
from reldl.connectors.load import load
from reldl.connectors.selection import select


def measure(reader: str, path: str) -> None:
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    if reader == "reldl":
        with open_source(path) as source:
            load(source, select(source, None, None, None), None, 1)
    else:
        duckdb.connect(config={"threads": 1}).execute("CREATE TABLE t AS FROM read_csv(?)", [path])
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{reader}: {time.process_time() - start:.1f} CPU seconds, {grown:.0f} MB at the peak")


def compare(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        duckdb.connect(config={"threads": 1}).execute(
            f"""COPY (SELECT i AS id, hash(i) % 50000 AS customer_id, hash(i, 1) % 100000 / 100 AS total,
                TIMESTAMP '2024-01-01' + to_seconds(i * 9) AS sold_at, 'shop ' || i % 40 AS shop, i % 3 = 0 AS paid
            FROM range({rows}) AS t(i)) TO '{path}'"""
        )
        print(f"{rows:,} rows, {path.stat().st_size / 2**20:.0f} MB", flush=True)
        for reader in ("duckdb", "reldl"):
            subprocess.run([sys.executable, __file__, reader, str(path)], check=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(*sys.argv[1:])
    else:
        compare(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)

"""Seconds to build the graph of a RelBench folder, beside RelBench's `make_pkey_fkey_graph`.

python benchmarks/builders.py DATASET --reference-python PYTHON

Each side reads the files, and then builds every foreign key's edges and encodes the same number and category columns,
on one thread with no cache. Text is left out, since a text model would take most of the reference's time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

REPEATS = 5


def reldl_side(dataset):
    import reldl
    from reldl.graph.graph import TemporalGraph
    from reldl.inputs.rows import EncodedTable, TableEncoder

    def build(db):
        types = {(name, c): column.type for name, t in db.schema.tables.items() for c, column in t.columns.items()}
        graph = TemporalGraph(db, hidden=[column for column, kind in types.items() if kind in ("text", "date")])
        for table in graph.tables:
            for step in graph.steps(table):
                graph.link(step)
            EncodedTable(db, table, TableEncoder.fit(graph, table, int(db.times(table).max())))
        return {table: {column: types[table, column] for column in graph.columns(table)} for table in graph.tables}

    return lambda: reldl.connect(dataset, threads=1), build


def relbench_side(dataset, columns):
    import relbench
    from reference import in_nanoseconds
    from relbench.modeling.graph import make_pkey_fkey_graph
    from torch_frame import stype

    def read():
        db = relbench.load_dataset(dataset).get_db(upto_test_timestamp=False)
        for table in db.table_dict.values():
            in_nanoseconds(table)
        return db

    def build(db):
        types = {"number": stype.numerical, "category": stype.categorical, "boolean": stype.categorical}
        make_pkey_fkey_graph(db, {name: {c: types[t] for c, t in own.items()} for name, own in columns.items()})

    return read, build


def measure(read, build):
    """Medians, after a round that loads whatever is loaded on first use."""
    columns, clocks = build(read()), []
    for _ in range(REPEATS):
        start = time.perf_counter()
        db = read()
        middle = time.perf_counter()
        build(db)
        clocks.append((middle - start, time.perf_counter() - middle))
    reading, building = map(statistics.median, zip(*clocks, strict=True))
    return {"read": reading, "build": building, "columns": columns}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--reference-python", help="the Python of the reference's environment")
    which.add_argument("--side", choices=("reldl", "relbench"), help="measure one builder, and print JSON")
    parser.add_argument("--columns", type=json.loads, help="for --side relbench: each table's columns and their types")
    options = parser.parse_args()
    if options.side:
        side = (
            reldl_side(options.dataset) if options.side == "reldl" else relbench_side(options.dataset, options.columns)
        )
        print(json.dumps(measure(*side)))
        return
    columns, environment = None, {**os.environ, "OMP_NUM_THREADS": "1", "RELDL_CACHE": "off"}
    for side, python in (("reldl", sys.executable), ("relbench", options.reference_python)):
        command = [python, __file__, options.dataset, "--side", side, "--columns", json.dumps(columns)]
        found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)
        columns = found["columns"]
        print(f"{side:8}  read {found['read']:.2f} s  build {found['build']:.2f} s")


if __name__ == "__main__":
    main()

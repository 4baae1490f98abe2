"""Query2Box beside TransE as a path model, on the same queries of the nine standard shapes.

python benchmarks/kg_queries.py FOLDER [--epochs N]
"""

import argparse
import time

from reldl import kg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=30, help="Of Query2Box, at most.")
    given = parser.parse_args()
    graph, rows = kg.read(given.folder), {}
    for name, config in (("query2box", {"epochs": given.epochs}), ("transe", {"dim": 128})):
        start = time.process_time()
        model = kg.fit(graph, name, config=config, threads=1)
        seconds, card = time.process_time() - start, model.evaluate(queries=True, threads=1)["queries"]
        rows[f"{name}, {seconds:.0f} CPU s, {model.metrics['epochs']:.0f} epochs"] = card["metrics"]["test"]
    rows["frequency"] = shapes = card["baselines"]["frequency"]["test"]
    print("| Test MRR |", " | ".join(f"{shape} ({scores['queries']})" for shape, scores in shapes.items()), "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(f"{scores['mrr']:.3f}" for scores in row.values()), "|")


if __name__ == "__main__":
    main()

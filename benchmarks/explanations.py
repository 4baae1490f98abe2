"""Measures explanations: how well they find a planted cause, and how long they take on the demo shop.

Usage, from the repository's root: python -m benchmarks.explanations DEMO_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np

import reldl
from tests.explain import alarms


def planted() -> None:
    frames = alarms.tables()
    db, causes = alarms.connect(frames), alarms.causes(frames)
    for name in ("auto", "trees", "gnn"):
        model = reldl.fit(db, alarms.REPAIRS, name, threads=1)
        found = [model.explain(db, m, alarms.AT, top=len(rows), threads=1) for m, rows in causes[:20].items()]
        hits = sum(row.key.get("id") in causes[one.entity["id"]] for one in found for row in one.rows)
        moved = np.mean([abs(one.prediction - one.fidelity.without_these_rows) for one in found])
        chance = np.mean([one.fidelity.random_change for one in found])
        print(f"{name}: {hits} of {causes[:20].map(len).sum()} planted rows, moved {moved:.2f}, at random {chance:.2f}")


def speed(folder: Path) -> None:
    db, model = reldl.connect(folder / "shop.db", threads=1), reldl.load(folder / "churn.reldl")
    entities = model.predict(db, threads=1, reasons=1).iloc[:, 0]

    def seconds(call, **options) -> float:
        start = time.process_time()
        call(db, threads=1, **options)
        return time.process_time() - start

    for fast in (False, True):
        taken = [seconds(model.explain, entity=entity, fast=fast) for entity in entities[::100]]
        print(f"explain, fast={fast}: median {np.median(taken):.2f}, longest {max(taken):.2f} CPU seconds")
    for reasons in (None, 3):
        print(
            f"predict, reasons={reasons}: {len(entities) / seconds(model.predict, reasons=reasons):,.0f} rows a second"
        )


if __name__ == "__main__":
    speed(Path(sys.argv[1]))
    planted()

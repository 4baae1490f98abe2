"""Times each stage of churn on the synthetic shop, at one size, starting from an empty cache. It needs Linux.

    python benchmarks/scale.py 10000000 --folder /big/disk

Memory is the peak of what is not backed by a file (RssAnon), sampled 20 times a second.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import reldl
from reldl.demo.parquet import write_shop_parquet
from reldl.demo.shop import CHURN_QUERY
from reldl.graph.graph import TemporalGraph
from reldl.models import aggregated
from reldl.models.learner import Problem
from reldl.tasks.bind import bind_task
from reldl.tasks.splits import make_splits
from reldl.tasks.target import Target


class Stages:
    def __init__(self):
        self.peak = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        while True:
            self.peak = max(self.peak, int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]))
            time.sleep(0.05)

    @contextmanager
    def __call__(self, name):
        found, wall, cpu, self.peak = {}, time.perf_counter(), time.process_time(), 0
        yield found
        times = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        times["gb"] = self.peak * 1024 / 1e9
        print(json.dumps({"stage": name, **{k: round(v, 2) for k, v in times.items()}, **found}), flush=True)


def run(shop, threads, memory):
    stage = Stages()
    with stage("ingest"):
        db = reldl.connect(shop, threads=threads, memory=memory)
    with stage("index") as found:
        graph = TemporalGraph(db)
        for table in graph.tables:
            for step in graph.steps(table):
                graph.link(step)
        found["rows"] = sum(map(db.size, graph.tables))
    with stage("labels") as found:
        task = bind_task(db, CHURN_QUERY)
        train = make_splits(task, sample=True).train
        found["examples"] = len(train)
    with stage("features") as found:
        problem, some = Problem(task, Target.fit(task.kind, train.labels), graph), train.sample(100_000)
        found["shape"] = aggregated.matrix(problem, aggregated.fit_features(problem, train), some).shape
        del problem
    with stage("train") as found:
        model = reldl.fit(db, CHURN_QUERY, threads=threads)
        found.update(roc_auc=round(model.metrics["test"]["roc_auc"], 4), blend=model.metrics["blend"])
    with stage("predict") as found:
        scored = model.predict(db, threads=threads)
        found["entities"] = len(scored)
    with stage("one entity") as found:
        clocks = []
        for key in scored["id"].sample(21, random_state=0):
            wall, cpu = time.perf_counter(), time.process_time()
            model.predict(db, entities=key, threads=threads)
            clocks.append((time.perf_counter() - wall, time.process_time() - cpu))
        found["median_ms"], found["median_cpu_ms"] = (
            round(1000 * statistics.median(c)) for c in zip(*clocks, strict=True)
        )
    with stage("second start"):
        again = TemporalGraph(reldl.connect(shop, threads=threads, memory=memory))
        for table in again.tables:
            for step in again.steps(table):
                again.link(step)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()), help="for the shop and the cache")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", default="8GB")
    given = parser.parse_args()
    if not (shop := given.folder / f"shop-{given.events}").exists():
        write_shop_parquet(shop, given.events)
    with tempfile.TemporaryDirectory(dir=given.folder) as cache:
        os.environ["RELDL_CACHE"] = cache
        run(shop, given.threads, given.memory)


if __name__ == "__main__":
    main()

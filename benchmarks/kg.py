"""ComplEx in reldl and in PyKEEN, on one thread: CPU seconds to the same validation MRR, and to evaluate.

python -m venv /tmp/pykeen && /tmp/pykeen/bin/pip install pykeen
python benchmarks/kg.py FOLDER --goal 0.44 --pykeen /tmp/pykeen/bin/python

Both get the same dimension, reciprocal relations, cross-entropy against all entities, N3 and Adagrad.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from reldl import kg
from reldl.kg.defaults import settings_for
from reldl.kg.evaluation import filtered_ranks, rank_metrics
from reldl.kg.fitting import learn
from reldl.kg.scoring.complex import ComplEx


def mrr(scorer, graph, facts):
    return rank_metrics(filtered_ranks(scorer, graph, facts))["mrr"]


def race(graph, settings, goal):
    """Train from scratch for ever more epochs, until one run reaches the goal. Only that run's time counts."""
    unwatched = replace(graph, valid=graph.valid[:0])
    for epochs in (2, 4, 6, 8, 12, 16, 24, 32, 48, 64):
        torch.manual_seed(0)
        start = time.process_time()
        scorer = ComplEx(len(graph.entities), 2 * len(graph.relations), settings.dim)
        learn(scorer, unwatched, settings.model_copy(update={"epochs": epochs}), seed=0)
        seconds = time.process_time() - start
        if (reached := mrr(scorer, graph, graph.valid)) >= goal:
            break
    return scorer, seconds, reached


def time_evaluation(scorer, graph):
    """On a fresh graph each time, so that building the filter counts, as it does for PyKEEN."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        score = mrr(scorer, replace(graph), graph.test)
        seconds.append(time.process_time() - start)
    return score, min(seconds)


def run_pykeen(python, graph, scorer, job):
    with tempfile.TemporaryDirectory() as folder:
        arrays, path = Path(folder, "arrays.npz"), Path(folder, "job.json")
        np.savez(arrays, **graph.splits, **{name: weight.numpy() for name, weight in scorer.state_dict().items()})
        path.write_text(json.dumps({**job, **graph.sizes(), "arrays": str(arrays)}))
        script = Path(__file__).with_name("kg_pykeen.py")
        return json.loads(subprocess.run([python, script, path], check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--goal", type=float, required=True, help="the validation MRR to reach")
    parser.add_argument("--pykeen", required=True, help="a Python that has PyKEEN")
    parser.add_argument("--dim", type=int, default=256)
    parser.add_argument("--cap", type=float, default=90, help="PyKEEN's CPU seconds for each configuration")
    parser.add_argument("--batch-size", type=int, default=256, help="PyKEEN's")
    parser.add_argument("--learning-rate", type=float, default=0.4, help="PyKEEN's")
    parser.add_argument("--regularization", type=float, nargs="+", default=[0.01], help="PyKEEN's; the best counts")
    given = parser.parse_args()
    torch.set_num_threads(1)
    graph = kg.read(given.folder)
    scorer, seconds, reached = race(graph, settings_for(ComplEx, graph, {"dim": given.dim}), given.goal)
    print(f"reldl: validation MRR {reached:.4f} after {seconds:.2f} s", flush=True)
    given.goal = min(given.goal, reached)  # PyKEEN need go no further than reldl did
    score, scoring = time_evaluation(scorer, graph)
    theirs = run_pykeen(given.pykeen, graph, scorer, vars(given))
    for weight, curve in zip(given.regularization, theirs["curves"], strict=True):
        spent, best = curve[-1][0], max(value for _, value in curve)
        bound = "" if best >= given.goal else "more than "
        print(f"PyKEEN, N3 {weight}: best {best:.4f} in {spent:.1f} s, {bound}{spent / seconds:.1f} times as long")
        print("  " + ", ".join(f"{value:.3f} at {at:.1f} s" for at, value in curve[:: max(1, len(curve) // 8)]))
    peer = theirs["evaluation"]
    print(f"Test MRR of the same embeddings: reldl {score:.6f}, PyKEEN {peer['mrr']:.6f}")
    print(f"Evaluation: reldl {scoring:.4f} s, PyKEEN {peer['seconds']:.4f} s, {peer['seconds'] / scoring:.1f} times")


if __name__ == "__main__":
    main()

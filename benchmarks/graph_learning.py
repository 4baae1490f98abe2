"""Scores and CPU seconds of `reldl graph classify` and `links` on Cora and MUTAG, as means over seeds.

python benchmarks/graph_learning.py FOLDER gcn gat sgc label-propagation links links-inductive mutag
"""

import argparse
import logging
import time
from pathlib import Path
from statistics import fmean

from reldl import analytics


def run(view: analytics.View, case: str, seed: int) -> tuple[dict, str]:
    if case.startswith("links"):
        return analytics.missing_links(view, inductive=case != "links", seed=seed, threads=1).metrics, "roc_auc"
    if case == "mutag":
        return analytics.classify(view, "molecules.mutagenic", "gin", seed=seed, threads=1).metrics, "accuracy"
    result = analytics.classify(view, "papers.topic", case, split="papers.split", seed=seed, threads=1)
    return result.metrics, "accuracy"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cora/ and mutag/")
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", default="val,test", help="val alone, while choosing settings")
    arguments = parser.parse_args()
    logging.getLogger("reldl").setLevel(logging.ERROR)
    cora, mutag = (analytics.view(arguments.folder / n, e) for n, e in (("cora", "citations"), ("mutag", "bonds")))
    for case in arguments.cases:
        start = time.process_time()
        cards = [run(mutag if case == "mutag" else cora, case, seed) for seed in range(arguments.seeds)]
        line = f"{case}: {(time.process_time() - start) / len(cards):.1f} CPU s"
        for split in arguments.split.split(","):
            found = [card[split][metric] for card, metric in cards]
            best = max(fmean(c["baselines"][name][split][m] for c, m in cards) for name in cards[0][0]["baselines"])
            line += f"; {split} {fmean(found):.3f} ({min(found):.3f} to {max(found):.3f}), best baseline {best:.3f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()

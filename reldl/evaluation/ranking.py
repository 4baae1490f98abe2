"""Scores of ranked lists. As in RelBench, an example with no true item is passed over."""

import numpy as np
from numpy.typing import NDArray

from reldl.evaluation.metrics import Scores


def score_lists(hits: NDArray[np.bool_], true_items: NDArray[np.int64]) -> Scores:
    """`hits` [examples, k] says whether each place holds a true item, and `true_items` how many each example has."""
    hits, true_items, k = hits[true_items > 0], true_items[true_items > 0], hits.shape[1]
    if not len(hits):
        return dict.fromkeys(("map", "recall", "ndcg", "hit_rate"))
    ranks, reachable = np.arange(1, k + 1), np.minimum(true_items, k)
    gains = 1 / np.log2(ranks + 1)
    return {
        "map": float(np.mean((hits.cumsum(axis=1) / ranks * hits).sum(axis=1) / reachable)),
        "recall": float(np.mean(hits.sum(axis=1) / true_items)),
        "ndcg": float(np.mean(hits @ gains / gains.cumsum()[reachable - 1])),
        "hit_rate": float(hits.any(axis=1).mean()),
    }

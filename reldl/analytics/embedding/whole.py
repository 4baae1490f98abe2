"""A vector for each whole graph."""

import numpy as np
from scipy import sparse

from reldl.analytics.embedding.walks import random_walks
from reldl.analytics.structure.whole import unit_rows
from reldl.analytics.views.nodes import Graphs
from reldl.analytics.views.view import Floats

ANONYMOUS_NODES = 6
"""The length of an anonymous walk. There are 52 patterns of it."""


def compressed(counts: sparse.csr_array, dim: int, seed: int) -> Floats:
    """Vectors whose products approximate the counts' cosines. Zeros fill the columns past the counts' rank."""
    from sklearn.utils.extmath import randomized_svd

    vectors = np.zeros((counts.shape[0], dim))
    if counts.nnz:
        left, values, _ = randomized_svd(unit_rows(counts), min(dim, *counts.shape), random_state=seed)
        vectors[:, : len(values)] = left * values
    return vectors


def anonymous_walks(graphs: Graphs, walks: int, seed: int) -> Floats:
    """The share of each graph's walks that follow each pattern, such as 0 1 0 2 3 2 (Ivanov and Burnaev, 2018).

    Patterns are in dictionary order. Walks that reach a dead end do not count.
    """
    patterns = [[0]]
    for _ in range(ANONYMOUS_NODES - 1):
        patterns = [[*start, node] for start in patterns for node in range(max(start) + 2) if node != start[-1]]
    digits = ANONYMOUS_NODES ** np.arange(ANONYMOUS_NODES)[::-1]
    codes, counts = _first_visits(np.array(patterns)) @ digits, np.zeros((len(graphs.parents), len(patterns)))
    for batch in random_walks(graphs.adjacency, walks, ANONYMOUS_NODES, seed=seed):
        complete = batch[batch[:, -1] >= 0]
        np.add.at(counts, (graphs.of_node[complete[:, 0]], np.searchsorted(codes, _first_visits(complete) @ digits)), 1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _first_visits(walks: np.ndarray) -> np.ndarray:
    """For each step, the step at which its node was first visited."""
    return (walks[:, :, None] == walks[:, None, :]).argmax(axis=2)

"""How many walks of each length lead from a node back to it: the diagonals of the adjacency's powers."""

import numpy as np
from scipy import sparse

from reldl.analytics.arrays import Index, linked, uniform
from reldl.analytics.views.view import Floats, pattern
from reldl.graph.kernels import kernel, mix
from reldl.notes import note

LENGTHS = (2, 3, 4, 5, 6)
MOST_STEPS = 300_000_000
_BLOCK_ENTRIES = 5_000_000


def closed_walks(adjacency: sparse.csr_array, seed: int) -> Floats:
    """Nodes by `LENGTHS`. Directions count, and weights do not."""
    forward = pattern(adjacency)
    backward, size = sparse.csr_array(forward.T), adjacency.shape[0]
    steps = np.mean([np.minimum(way @ (way @ way.sum(axis=1)), way.nnz) for way in (forward, backward)], axis=0)
    if steps.sum() > MOST_STEPS:
        walks = int(np.clip(MOST_STEPS // (10 * size), 16, 10_000))
        note(
            f"Closed walks longer than 2 are sampled: estimated from {walks:,} random walks for each node, since "
            f"counting them would take over {MOST_STEPS:,} steps."
        )
        counts = _sampled(forward.indptr, forward.indices, walks, seed)
        counts[:, 0] = forward.multiply(backward).sum(axis=1)
        return counts
    counts = np.zeros((size, len(LENGTHS)))
    blocks = np.cumsum(np.minimum(steps, size)) // _BLOCK_ENTRIES
    for rows in np.split(np.arange(size), np.flatnonzero(np.diff(blocks)) + 1):
        out, back = _powers(forward, rows), _powers(backward, rows)
        for column, length in enumerate(LENGTHS):
            counts[rows, column] = out[length // 2].multiply(back[length - length // 2]).sum(axis=1)
    return counts


def _powers(matrix: sparse.csr_array, rows: Index) -> dict[int, sparse.csr_array]:
    powers = {1: matrix[rows]}
    for power in (2, 3):
        powers[power] = powers[power - 1] @ matrix
    return powers


@kernel
def _sampled(starts: Index, ends: Index, walks: int, seed: int) -> Floats:
    """A random walk stands for as many walks as the product of its choices, if one more edge would close it."""
    counts = np.zeros((len(starts) - 1, len(LENGTHS)))
    for home in range(len(counts)):
        for walk in range(walks):
            node, stands_for, state = home, 1 / walks, mix(mix(mix(seed, 0), home), walk)
            for column in range(len(LENGTHS)):
                degree = starts[node + 1] - starts[node]
                if not degree:
                    break
                node, stands_for = ends[starts[node] + int(uniform(state, column) * degree)], stands_for * degree
                if linked(starts, ends, node, home):
                    counts[home, column] += stands_for
    return counts

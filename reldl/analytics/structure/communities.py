"""Louvain communities (Blondel et al., 2008), compiled, since NetworkX's loop runs in Python."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reldl.analytics.arrays import Index
from reldl.analytics.views.view import Floats
from reldl.graph.kernels import Ints, kernel

_MOST_SWEEPS = 20


def communities(symmetric: sparse.csr_array, seed: int) -> Ints:
    """Each node's community, numbered from the largest. Each is connected, and an isolated node is its own."""
    rng, level, of_node = np.random.default_rng(seed), symmetric, np.arange(symmetric.shape[0])
    while symmetric.nnz:
        size = level.shape[0]
        moved = _move(level.indptr, level.indices, level.data, level.sum(axis=1), rng.permutation(size))
        kept, merged = np.unique(moved, return_inverse=True)
        if len(kept) == size:
            break
        members = sparse.csr_array((np.ones(size), (np.arange(size), merged)))
        level, of_node = sparse.csr_array(members.T @ level @ members), merged[of_node]
    inside = symmetric.copy()  # a community that has fallen apart is split, which can only raise modularity
    inside.data[np.repeat(of_node, np.diff(inside.indptr)) != of_node[inside.indices]] = 0
    inside.eliminate_zeros()
    _, of_node = connected_components(inside, directed=False)
    return np.argsort(np.argsort(-np.bincount(of_node), kind="stable"))[of_node]


@kernel
def _move(starts: Index, ends: Index, weights: Floats, strength: Floats, order: Ints) -> Ints:
    """Move one node at a time to the neighbouring community that gains most modularity."""
    home, volume, total = np.arange(len(order)), strength.copy(), strength.sum()
    pull, near = np.zeros(len(order)), np.empty(len(order), np.int64)
    for _ in range(_MOST_SWEEPS):
        gained = 0.0
        for node in order:
            count = 0
            for edge in range(starts[node], starts[node + 1]):
                if ends[edge] != node:
                    if pull[home[ends[edge]]] == 0:
                        near[count] = home[ends[edge]]
                        count += 1
                    pull[home[ends[edge]]] += weights[edge]
            volume[home[node]] -= strength[node]
            staying = best = pull[home[node]] - volume[home[node]] * strength[node] / total
            for community in near[:count]:
                gain = pull[community] - volume[community] * strength[node] / total
                if gain > best + 1e-12 * strength[node]:
                    best, home[node] = gain, community
                pull[community] = 0
            volume[home[node]] += strength[node]
            gained += best - staying
        if gained < 1e-6 * total:
            break
    return home

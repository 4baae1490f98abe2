"""How close two nodes are, by the neighbours that they share and the walks between them."""

import numpy as np
from scipy import sparse

from reldl.analytics.arrays import Index, linked, uniform
from reldl.analytics.structure.centrality import leading
from reldl.analytics.views.path import product
from reldl.analytics.views.view import Floats, pattern
from reldl.graph.kernels import kernel, mix
from reldl.notes import note

MOST_KATZ_STEPS = 3_000_000_000
_KATZ_LENGTH = 30
"""Each further step halves the terms or better, so longer walks add less than 1e-9."""
_MOST_NEIGHBOURS = 200
_BLOCK_ENTRIES = 2_000_000


def overlaps(symmetric: sparse.csr_array, first: Index, second: Index) -> dict[str, Floats]:
    """Common neighbours, Jaccard's share and the index of Adamic and Adar (2003). Weights do not count."""
    degree = np.diff(symmetric.indptr).astype(float)
    rarity = 1 / np.log(np.maximum(degree, 2))
    common, adamic_adar = _overlaps(symmetric.indptr, symmetric.indices, rarity, first, second)
    jaccard = common / np.maximum(degree[first] + degree[second] - common, 1)
    return {"common_neighbors": common.astype(np.int64), "jaccard": jaccard, "adamic_adar": adamic_adar}


def katz(symmetric: sparse.csr_array, first: Index, second: Index, seed: int) -> Floats:
    """The walks between two nodes, one of length k counting beta^k (Katz, 1953). Beta is half its upper limit."""
    links, scores = pattern(symmetric), np.zeros(len(first))
    if not links.nnz:
        return scores
    beta, size = 0.5 / leading(links)[0], links.shape[0]
    origins, origin = np.unique(first, return_inverse=True)
    if len(origins) * (links.nnz + size) * _KATZ_LENGTH > MOST_KATZ_STEPS:
        note(
            f"Katz is sampled: it counts walks of up to 3 edges, through at most {_MOST_NEIGHBOURS} of a node's "
            f"neighbours, since all walks would take over {MOST_KATZ_STEPS:,} steps."
        )
        return _short_walks(links.indptr, links.indices, first, second, beta, seed)
    step, width = links * beta, max(_BLOCK_ENTRIES // size, 1)
    for low in range(0, len(origins), width):
        walks = step[origins[low : low + width]].T.toarray(order="C")
        total = walks.copy()
        for _ in range(_KATZ_LENGTH - 1):
            walks = step @ walks
            total += walks
        here = (origin >= low) & (origin < low + width)
        scores[here] = total[second[here], origin[here] - low]
    return scores


def near_pairs(symmetric: sparse.csr_array) -> tuple[Index, Index]:
    """Each pair that shares a neighbour and has no edge, once."""
    links = pattern(symmetric)
    shared = pattern(product(links, links, "Listing the near pairs", "Give --pairs a file of the pairs that you need."))
    unlinked = sparse.triu(shared > links, k=1, format="csr")
    unlinked.sort_indices()
    first, second = unlinked.tocoo().coords
    return first, second


@kernel
def _shared(starts: Index, ends: Index, values: Floats, a: int, b: int) -> tuple[float, float]:
    """How many neighbours two nodes share, and the sum of their values."""
    if starts[a + 1] - starts[a] > starts[b + 1] - starts[b]:
        a, b = b, a
    count = total = 0.0
    for node in ends[starts[a] : starts[a + 1]]:
        if linked(starts, ends, b, node):
            count, total = count + 1, total + values[node]
    return count, total


@kernel
def _overlaps(starts: Index, ends: Index, rarity: Floats, first: Index, second: Index) -> tuple[Floats, Floats]:
    common, adamic_adar = np.zeros(len(first)), np.zeros(len(first))
    for i in range(len(first)):
        common[i], adamic_adar[i] = _shared(starts, ends, rarity, first[i], second[i])
    return common, adamic_adar


@kernel
def _short_walks(starts: Index, ends: Index, first: Index, second: Index, beta: float, seed: int) -> Floats:
    scores, ones = np.zeros(len(first)), np.ones(len(starts) - 1)
    for i in range(len(first)):
        a, b = min(first[i], second[i]), max(first[i], second[i])
        if starts[a + 1] - starts[a] > starts[b + 1] - starts[b]:
            a, b = b, a
        degree, state, threes = starts[a + 1] - starts[a], mix(mix(seed, 0), a), 0.0
        taken = min(degree, _MOST_NEIGHBOURS)
        for draw in range(taken):
            place = draw if taken == degree else int(uniform(state, draw) * degree)
            threes += _shared(starts, ends, ones, ends[starts[a] + place], b)[0] * degree / taken
        scores[i] = beta * (linked(starts, ends, a, b) + beta * (_shared(starts, ends, ones, a, b)[0] + beta * threes))
    return scores

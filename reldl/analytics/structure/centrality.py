"""How central each node is. NetworkX defines the values, but its loops run in Python."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from reldl.analytics.arrays import Index
from reldl.analytics.views.view import Floats
from reldl.errors import TaskError
from reldl.graph.kernels import Ints, kernel
from reldl.notes import note

DAMPING = 0.85
MOST_SEARCH_STEPS = 1_000_000_000
"""Past this many steps in all, shortest paths are searched from a sample of the nodes."""
FEWEST_SOURCES = 32


def pagerank(adjacency: sparse.csr_array) -> Floats:
    """Brin and Page, 1998. A node with no way out passes its rank to all nodes alike."""
    size, out = adjacency.shape[0], adjacency.sum(axis=1)
    share = np.divide(DAMPING, out, out=np.zeros(size), where=out > 0)
    rank, change = np.full(size, 1 / size), 1.0
    while change > 1e-9:  # each round shrinks the change by DAMPING or more, so there are 132 at most
        passed = (rank * share) @ adjacency
        passed += (1 - passed.sum()) / size
        rank, change = passed, np.abs(passed - rank).sum()
    return rank


def leading(symmetric: sparse.csr_array) -> tuple[float, Floats]:
    """The largest eigenvalue, and an eigenvector for it."""
    if not symmetric.nnz:
        return 0.0, np.zeros(symmetric.shape[0])
    try:
        values, vectors = eigsh(symmetric, k=1, which="LA", v0=np.ones(symmetric.shape[0]), tol=1e-8, maxiter=300)
    except ArpackNoConvergence:
        raise TaskError(
            "The graph's leading eigenvector does not settle, as happens on long chains and grids. Name the other "
            "measures with --only."
        ) from None
    return float(values[0]), vectors[:, 0]


def eigenvector(symmetric: sparse.csr_array) -> Floats:
    """The limit of power iteration from equal values, of unit length: 0 outside the best-connected components."""
    top, vector = leading(symmetric)
    if not top:
        return vector
    _, component = connected_components(symmetric, directed=False)
    mass = np.bincount(component, vector**2)
    value = np.bincount(component, vector * (symmetric @ vector))
    tied = (mass > 1e-12) & (value >= top * (1 - 1e-6) * mass)
    # Where components tie, any mix of their vectors is an eigenvector. This one is the projection of equal values.
    scale = np.divide(np.bincount(component, vector), mass, out=np.zeros(len(mass)), where=tied)
    vector = np.abs(vector * scale[component])
    if outside := (~tied[component] & (np.diff(symmetric.indptr) > 0)).sum():
        note(f"Eigenvector centrality is 0 for {outside:,} linked node(s) outside the best-connected component.")
    return vector / np.linalg.norm(vector)


def path_centralities(adjacency: sparse.csr_array, seed: int) -> tuple[Floats, Floats]:
    """Betweenness (Brandes, 2001) and closeness (Wasserman and Faust's form, by paths that arrive), in hops."""
    size = adjacency.shape[0]
    sources, scales = _sources(adjacency, seed)
    between, reached, distance = _search(adjacency.indptr, adjacency.indices, sources, scales)
    closeness = np.divide(reached**2, distance * (size - 1), out=np.zeros(size), where=distance > 0)
    return between / max((size - 1) * (size - 2), 1), closeness


def _sources(adjacency: sparse.csr_array, seed: int) -> tuple[Ints, Floats]:
    """Nodes to search from, and how many each stands for. Small components are always searched in full."""
    _, component = connected_components(adjacency, directed=False)
    sizes = np.bincount(component)
    steps = sizes + np.bincount(component, np.diff(adjacency.indptr))
    most = int(sizes.max())
    while most > FEWEST_SOURCES and np.minimum(sizes, most) @ steps > MOST_SEARCH_STEPS:
        most = max(most * 9 // 10, FEWEST_SOURCES)
    if most < sizes.max():
        note(
            f"Betweenness and closeness are sampled: estimated from the shortest paths of {most:,} nodes in each "
            f"larger component, since all would take over {MOST_SEARCH_STEPS:,} steps."
        )
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(component)), component))
    place = np.arange(len(component)) - (np.cumsum(sizes) - sizes)[component[shuffled]]
    sources = np.sort(shuffled[place < most])
    return sources, np.maximum(sizes / most, 1)[component[sources]]


@kernel
def _search(starts: Index, ends: Index, sources: Ints, scales: Floats) -> tuple[Floats, Floats, Floats]:
    size = len(starts) - 1
    between, reached, distance = np.zeros(size), np.zeros(size), np.zeros(size)
    queue, depth = np.empty(size, np.int64), np.full(size, -1, np.int32)
    paths, owed = np.zeros(size), np.zeros(size)
    divisors = np.ones(size + 1)  # path counts are rescaled at each depth, or a large grid would overflow them
    for i, source in enumerate(sources):
        queue[0], depth[source], paths[source] = source, 0, 1.0
        first, found = 0, 1
        while first < found:
            last = found
            for node in queue[first:last]:
                for other in ends[starts[node] : starts[node + 1]]:
                    if depth[other] < 0:
                        queue[found], depth[other], paths[other] = other, depth[node] + 1, 0.0
                        found += 1
                    if depth[other] == depth[node] + 1:
                        paths[other] += paths[node]
            divisor = 1.0
            for node in queue[last:found]:
                divisor = max(divisor, paths[node])
            for node in queue[last:found]:
                paths[node] = max(paths[node] / divisor, 1e-300)
            divisors[depth[queue[first]] + 1], first = divisor, last
        for node in queue[found - 1 : 0 : -1]:
            through = 0.0
            for other in ends[starts[node] : starts[node + 1]]:
                if depth[other] == depth[node] + 1:
                    through += owed[other]
            through *= paths[node] / divisors[depth[node] + 1]
            owed[node] = (1 + through) / paths[node]
            between[node] += scales[i] * through
            reached[node] += scales[i]
            distance[node] += scales[i] * depth[node]
        for node in queue[:found]:
            depth[node] = -1
    return between, reached, distance

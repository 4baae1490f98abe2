"""Triangles, and the graphlet degrees of Pržulj (2007): how often a node takes each of 15 places in the connected
graphs of 2 to 4 nodes.

Only triangles, squares and cliques are searched for. The rest follows from them and from degrees, as in Hočevar and
Demšar (2014). On a dense graph the search runs on a sample of the edges, and each count is scaled back.
"""

import numpy as np
from scipy import sparse

from reldl.analytics.arrays import Index, linked, uniform
from reldl.analytics.views.view import Floats, pattern
from reldl.graph.kernels import kernel, mix
from reldl.notes import note

MOST_STEPS = 1_000_000_000
_MOST_PAIRS = 200

GRAPHLETS = {
    "paths_3": (2, 1),
    "triangles": (3, 3),
    "paths_4": (5, 2),
    "stars_4": (7, 1),
    "squares": (8, 4),
    "paws": (11, 1),
    "diamonds": (13, 2),
    "cliques_4": (14, 4),
}
"""For each graphlet of 3 or 4 nodes: one of its orbits, and how many of its nodes are in that orbit."""

_CONTAINED = {
    13: {14: 3},
    12: {14: 3},
    11: {13: 2, 14: 3},
    10: {12: 2, 13: 2, 14: 6},
    9: {12: 2, 14: 3},
    8: {12: 1, 13: 1, 14: 3},
    7: {11: 1, 13: 1, 14: 1},
    6: {9: 1, 10: 1, 12: 2, 13: 1, 14: 3},
    5: {8: 2, 10: 1, 11: 2, 12: 2, 13: 4, 14: 6},
    4: {8: 2, 9: 2, 10: 1, 12: 4, 13: 2, 14: 6},
    2: {3: 1},
    1: {3: 2},
}
"""How often each orbit occurs inside a denser one once edges may be ignored. The densest come first."""


def clustering(symmetric: sparse.csr_array, seed: int) -> Floats:
    """The share of a node's pairs of neighbours that are linked."""
    order, ranked = _by_degree(symmetric)
    upward, degree = sparse.triu(ranked, format="csr"), np.diff(ranked.indptr).astype(float)
    if np.diff(upward.indptr) @ degree > MOST_STEPS:
        note(
            f"Clustering is sampled: a node with over {_MOST_PAIRS} pairs of neighbours is estimated from that many, "
            f"since all would take over {MOST_STEPS:,} steps."
        )
        return _sampled_clustering(symmetric.indptr, symmetric.indices, seed)
    on_edges = _like(upward, _edge_triangles(upward.indptr, upward.indices))
    closed = on_edges.sum(axis=0) + on_edges.sum(axis=1)
    return (closed / np.maximum(degree * (degree - 1), 1))[np.argsort(order)]


def graphlet_degrees(symmetric: sparse.csr_array, seed: int) -> Floats:
    """Nodes by 15 orbits, counting induced subgraphs."""
    order, links = _by_degree(symmetric)
    upward, kept = _affordable(links, seed)
    counts = _edge_triangles(upward.indptr, upward.indices)
    tips, cliques = _tips_and_cliques(upward.indptr, upward.indices, counts)
    sample = sparse.csr_array(upward + upward.T)
    sample.sort_indices()
    on_edges, spines = _like(upward, counts / kept**3), _like(upward, counts * (counts - 1) / 2 / kept**5)
    triangles = (on_edges.sum(axis=0) + on_edges.sum(axis=1)) / 2
    degree = np.diff(links.indptr).astype(float)
    onward = links @ (degree - 1)
    found = [
        degree,
        onward,
        degree * (degree - 1) / 2,
        triangles,
        links @ onward - degree * (degree - 1) - 2 * triangles,
        (degree - 1) * onward - 2 * triangles,
        links @ ((degree - 1) * (degree - 2) / 2),
        degree * (degree - 1) * (degree - 2) / 6,
        _squares(sample.indptr, sample.indices) / kept**4,
        links @ triangles - 2 * triangles,
        on_edges @ (degree - 2) + (degree - 2) @ on_edges,
        triangles * (degree - 2),
        tips / kept**5,
        spines.sum(axis=0) + spines.sum(axis=1),
        cliques / kept**6,
    ]
    for orbit, denser in _CONTAINED.items():
        found[orbit] = found[orbit] - sum(times * found[other] for other, times in denser.items())
    return np.maximum(np.column_stack(found), 0)[np.argsort(order)]


def _like(matrix: sparse.csr_array, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _by_degree(symmetric: sparse.csr_array) -> tuple[Index, sparse.csr_array]:
    """Renumbered by rising degree, a hub has few neighbours above it, and searches that only go up stay short."""
    order = np.argsort(np.diff(symmetric.indptr), kind="stable")
    ranked = pattern(symmetric)[order][:, order]
    ranked.sort_indices()
    return order, ranked


def _affordable(ranked: sparse.csr_array, seed: int) -> tuple[sparse.csr_array, float]:
    """Each edge from its lower end, and the share of edges that was kept."""
    upward = sparse.triu(ranked, format="csr")
    above = np.diff(upward.indptr).astype(float)
    square_steps, clique_steps = max(above @ np.diff(ranked.indptr), 1), max((above**3).sum() / 6, 1)
    kept = min(1.0, (MOST_STEPS / square_steps) ** (1 / 2), (MOST_STEPS / clique_steps) ** (1 / 4))
    if kept < 1:
        note(
            f"Graphlet counts are sampled: estimated from {kept:.1%} of the edges, since all would take over "
            f"{MOST_STEPS:,} steps."
        )
        upward.data[np.random.default_rng(seed).random(upward.nnz) >= kept] = 0
        upward.eliminate_zeros()
    return upward, kept


@kernel
def _sampled_clustering(starts: Index, ends: Index, seed: int) -> Floats:
    shares = np.zeros(len(starts) - 1)
    for node in range(len(shares)):
        around, state = ends[starts[node] : starts[node + 1]], mix(mix(seed, 0), node)
        pairs = len(around) * (len(around) - 1) // 2
        for draw in range(min(pairs, _MOST_PAIRS)):
            pair = draw if pairs <= _MOST_PAIRS else int(uniform(state, draw) * pairs)
            first = pair % len(around)  # with the neighbours in a ring: those 1 apart, then those 2 apart, and so on
            second = (first + 1 + pair // len(around)) % len(around)
            shares[node] += linked(starts, ends, around[first], around[second]) / min(pairs, _MOST_PAIRS)
    return shares


@kernel
def _edge_triangles(starts: Index, ends: Index) -> Floats:
    counts, edge_to = np.zeros(len(ends)), np.full(len(starts) - 1, -1, np.int64)
    for a in range(len(starts) - 1):
        for ab in range(starts[a], starts[a + 1]):
            edge_to[ends[ab]] = ab
        for ab in range(starts[a], starts[a + 1]):
            for bc in range(starts[ends[ab]], starts[ends[ab] + 1]):
                ac = edge_to[ends[bc]]
                if ac >= starts[a]:
                    counts[ab] += 1
                    counts[bc] += 1
                    counts[ac] += 1
    return counts


@kernel
def _tips_and_cliques(starts: Index, ends: Index, triangles: Floats) -> tuple[Floats, Floats]:
    """For each node, the diamonds that it is a tip of, and its cliques of four."""
    size = len(starts) - 1
    tips, cliques = np.zeros(size), np.zeros(size)
    edge_to, closes = np.full(size, -1, np.int64), np.full(size, -1, np.int64)
    for a in range(size):
        for ab in range(starts[a], starts[a + 1]):
            edge_to[ends[ab]] = ab
        for ab in range(starts[a], starts[a + 1]):
            b = ends[ab]
            for bc in range(starts[b + 1] - 1, starts[b] - 1, -1):  # downward, so that every d above c is marked
                c = ends[bc]
                ac = edge_to[c]
                if ac < starts[a]:
                    continue
                tips[a] += triangles[bc] - 1
                tips[b] += triangles[ac] - 1
                tips[c] += triangles[ab] - 1
                closes[c], count = ab, 0
                for d in ends[starts[c] : starts[c + 1]]:
                    if closes[d] == ab:
                        cliques[d] += 1
                        count += 1
                cliques[a] += count
                cliques[b] += count
                cliques[c] += count
    return tips, cliques


@kernel
def _squares(starts: Index, ends: Index) -> Floats:
    """Cycles of four through each node. Each is found once, from its highest node (Chiba and Nishizeki, 1985)."""
    size = len(starts) - 1
    squares, ways = np.zeros(size), np.zeros(size, np.int64)
    for top in range(size):
        for stage in range(3):  # count the ways to each far corner, credit them, forget them
            for side in ends[starts[top] : starts[top + 1]]:
                if side >= top:
                    break
                for far in ends[starts[side] : starts[side + 1]]:
                    if far >= top:
                        break
                    if stage == 0:
                        squares[top] += ways[far]
                        squares[far] += ways[far]
                        ways[far] += 1
                    elif stage == 1:
                        squares[side] += ways[far] - 1
                    else:
                        ways[far] = 0
    return squares

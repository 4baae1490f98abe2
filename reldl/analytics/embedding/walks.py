"""The second-order random walks of node2vec (Grover and Leskovec, 2016). With p = q = 1 they are DeepWalk's.

Having come from t, a walk takes the edge to x with a chance in proportion to its weight, times 1/p if x is t, 1 if
t has an edge to x, and 1/q otherwise. Steps are drawn by rejection, so there is no table for each edge.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from reldl.analytics.arrays import Index, linked, uniform
from reldl.analytics.views.view import Floats
from reldl.graph.kernels import Ints, kernel, mix

_BATCH_STEPS = 4_000_000
_ABREAST = 256
"""Walks that advance together. Their reads from memory overlap, where one walk would wait for each in turn."""
_MOST_REJECTIONS = 32
"""After these, a step weighs every neighbour, so that an extreme p or q cannot stall it."""


def random_walks(
    adjacency: sparse.csr_array, walks: int, length: int, *, p: float = 1.0, q: float = 1.0, seed: int = 0
) -> Iterator[Index]:
    """Batches of walks by `length` nodes: `walks` from each node with an edge out. After a dead end comes -1."""
    rng, origins = np.random.default_rng(seed), np.flatnonzero(np.diff(adjacency.indptr))
    alike = not adjacency.nnz or adjacency.data.min() == adjacency.data.max()
    shares = np.empty(0) if alike else _running_shares(adjacency.indptr, adjacency.data)
    size = max(_BATCH_STEPS // length, 1)
    for _ in range(walks):
        order = rng.permutation(origins)
        for low in range(0, len(order), size):
            batch = np.full((len(order[low : low + size]), length), -1, dtype=adjacency.indices.dtype)
            batch[:, 0] = order[low : low + size]
            states = rng.integers(2**62, size=len(batch))
            _walk(adjacency.indptr, adjacency.indices, shares, 1 / p, 1 / q, states, batch)
            yield batch


@kernel
def _running_shares(starts: Index, weights: Floats) -> Floats:
    shares = np.empty(len(weights))
    for node in range(len(starts) - 1):
        total = 0.0
        for edge in range(starts[node], starts[node + 1]):
            total += weights[edge]
            shares[edge] = total
        for edge in range(starts[node], starts[node + 1]):
            shares[edge] /= total
    return shares


@kernel
def _walk(starts: Index, ends: Index, shares: Floats, back: float, away: float, states: Ints, walks: Index) -> None:
    top, biased = max(back, 1.0, away), back != 1 or away != 1
    waiting, edges, offered, asked, sources, targets, places, spans = np.empty((8, _ABREAST), np.int64)
    taken = np.empty(_ABREAST, np.bool_)
    for low in range(0, len(walks), _ABREAST):
        for step in range(1, walks.shape[1]):
            count = 0
            for w in range(low, min(low + _ABREAST, len(walks))):
                node = walks[w, step - 1]
                if node >= 0 and starts[node + 1] > starts[node]:
                    waiting[count] = w
                    count += 1
            for _ in range(_MOST_REJECTIONS):
                for i in range(count):
                    w = waiting[i]
                    first, last = starts[walks[w, step - 1]], starts[walks[w, step - 1] + 1]
                    states[w] = mix(states[w], 0)
                    if len(shares):
                        edges[i] = first + np.searchsorted(shares[first:last], uniform(states[w], 1), side="right")
                    else:
                        edges[i] = first + int(uniform(states[w], 1) * (last - first))
                for i in range(count):
                    offered[i], taken[i] = ends[edges[i]], True
                if biased and step > 1:
                    unsure = 0  # the offers whose fate hangs on an edge from the previous node
                    for i in range(count):
                        bar, previous = uniform(states[waiting[i]], 2) * top, walks[waiting[i], step - 2]
                        taken[i] = bar < (back if offered[i] == previous else max(1.0, away))
                        asked[unsure], sources[unsure], targets[unsure] = i, previous, offered[i]
                        unsure += taken[i] & (offered[i] != previous) & (bar >= min(1.0, away))
                    _find_edges(starts, ends, sources[:unsure], targets, places, spans)
                    for j in range(unsure):
                        taken[asked[j]] = (ends[places[j]] == targets[j]) == (away < 1)
                refused = 0
                for i in range(count):
                    walks[waiting[i], step], waiting[refused] = offered[i], waiting[i]
                    refused += not taken[i]
                count = refused
                if not count:
                    break
            for w in waiting[:count]:
                previous, node = walks[w, step - 2], walks[w, step - 1]
                walks[w, step] = _weigh_all(starts, ends, shares, back, away, previous, node, uniform(states[w], 3))


@kernel
def _find_edges(starts: Index, ends: Index, sources: Ints, targets: Ints, places: Ints, spans: Ints) -> None:
    """Binary searches abreast and without branches. Each ends on its edge, if there is one."""
    widest = 1
    for j in range(len(sources)):
        places[j], spans[j] = starts[sources[j]], starts[sources[j] + 1] - starts[sources[j]]
        widest = max(widest, spans[j])
    while widest > 1:
        for j in range(len(sources)):
            half = spans[j] >> 1
            places[j] += half * (ends[places[j] + half] <= targets[j])
            spans[j] -= half
        widest -= widest >> 1


@kernel
def _weigh_all(
    starts: Index, ends: Index, shares: Floats, back: float, away: float, previous: int, node: int, draw: float
) -> int:
    running, total = np.empty(starts[node + 1] - starts[node]), 0.0
    for i in range(len(running)):
        edge = starts[node] + i
        weight = shares[edge] - (shares[edge - 1] if i else 0.0) if len(shares) else 1.0
        bias = back if ends[edge] == previous else 1.0 if linked(starts, ends, previous, ends[edge]) else away
        total += weight * bias
        running[i] = total
    return ends[starts[node] + min(np.searchsorted(running, draw * total, side="right"), len(running) - 1)]

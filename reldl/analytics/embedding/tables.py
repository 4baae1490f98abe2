"""Embeddings as tables, keyed by the user's own ids."""

from typing import Any

import numpy as np
import pandas as pd

from reldl.analytics.embedding.laplacian import laplacian_vectors
from reldl.analytics.embedding.skipgram import skipgram
from reldl.analytics.embedding.walks import random_walks
from reldl.analytics.embedding.whole import ANONYMOUS_NODES, anonymous_walks, compressed
from reldl.analytics.structure.tables import chosen
from reldl.analytics.structure.whole import node_colors, wl_counts
from reldl.analytics.views.view import View, keyed
from reldl.errors import TaskError
from reldl.notes import note

MOST_NUMBERS = 500_000_000
"""The limit on nodes, or graphs, times `dim`."""
MOST_WALK_STEPS = 100_000_000
"""Unless `walks` is given, a large graph gets fewer from each node, to stay within this."""

_SETTINGS: dict[str, dict[str, Any]] = {
    "node2vec": {"dim": 64, "walks": 10, "length": 40, "window": 10, "p": 1.0, "q": 1.0},
    "deepwalk": {"dim": 64, "walks": 10, "length": 40, "window": 10},
    "laplacian": {"dim": 16},
    "wl": {"dim": 64, "rounds": 3, "node_label": None},
    "anonymous_walks": {"walks": 200},
}
"""What each method takes, with its default."""
_RANGES = {
    "dim": (1, 4096),
    "walks": (1, 100_000),
    "length": (2, 10_000),
    "window": (1, 10_000),
    "p": (1e-6, 1e6),
    "q": (1e-6, 1e6),
}


def node_embeddings(
    view: View,
    method: str = "node2vec",
    *,
    dim: int | None = None,
    walks: int | None = None,
    length: int | None = None,
    window: int | None = None,
    p: float | None = None,
    q: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each node, with columns `embedding_0` and on. An isolated node's vector is zero.

    Args:
        method: "node2vec", "deepwalk" or "laplacian".
        dim: Numbers in a vector: 64, or 16 for "laplacian".
        walks: Walks from each node: 10, or fewer on a large graph.
        length: Nodes in a walk: 40.
        window: How many steps apart two nodes of a walk may be and still count as near: 10.
        p: For "node2vec": above 1, a walk turns back less often.
        q: For "node2vec": below 1, a walk moves further away; above 1, it stays close.
    """
    (method,) = chosen([method], ("node2vec", "deepwalk", "laplacian"), "method for nodes")
    given = _settings(method, view.size, dim=dim, walks=walks, length=length, window=window, p=p, q=q)
    if not view.edge_count:
        raise TaskError("The graph has no edges, so there is nothing to learn vectors from. Check --edges and --at.")
    degree = view.symmetric.sum(axis=1)
    if isolated := (degree == 0).sum():
        note(f"{isolated:,} node(s) have no edges, so their vectors are zero.")
    if method == "laplacian":
        if view.directed:
            note("Directions do not count in: laplacian.")
        vectors: np.ndarray = laplacian_vectors(view.symmetric, given["dim"], seed)
    else:
        origins = int(np.count_nonzero(np.diff(view.adjacency.indptr)))
        walks = walks or _affordable(given["walks"], origins * given["length"])
        bias = {name: given.get(name, 1.0) for name in "pq"}
        batches = random_walks(view.adjacency, walks, given["length"], **bias, seed=seed)
        vectors = skipgram(batches, origins * walks, degree, given["dim"], given["window"], seed)
        vectors[degree == 0] = 0
    return keyed(view.keys, _columns(vectors), view.sides[0].name)


def graph_embeddings(
    view: View,
    method: str = "wl",
    graphs: str | None = None,
    *,
    dim: int | None = None,
    node_label: str | None = None,
    rounds: int | None = None,
    walks: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each whole graph, with columns `embedding_0` and on.

    Args:
        method: "wl", whose vectors' products approximate the Weisfeiler-Lehman kernel, or "anonymous_walks", the
            shares of the 52 patterns that a walk of 6 nodes can follow.
        graphs: The parent table, or the column of the nodes, that groups them. By default their only parent.
        dim: For "wl", numbers in a vector: 64.
        node_label: For "wl", a column of the nodes that gives their first colours.
        rounds: For "wl", how many hops a colour sums up: 3.
        walks: For "anonymous_walks", walks from each node: 200, or fewer on a large graph.
    """
    (method,) = chosen([method], ("wl", "anonymous_walks"), "method for whole graphs")
    found = view.graphs(graphs)
    given = _settings(method, len(found.parents), dim=dim, node_label=node_label, rounds=rounds, walks=walks)
    if method == "wl":
        vectors = compressed(wl_counts(found, node_colors(view, node_label), given["rounds"]), given["dim"], seed)
    else:
        vectors = anonymous_walks(found, walks or _affordable(given["walks"], view.size * ANONYMOUS_NODES), seed)
    return keyed(found.parents.keys, _columns(vectors), found.parents.name)


def _settings(method: str, rows: int, **given: Any) -> dict[str, Any]:
    """A method's defaults with what was given. A setting that it would ignore is refused."""
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if name not in _SETTINGS[method]:
            takers = " and ".join(other for other in _SETTINGS if name in _SETTINGS[other])
            raise TaskError(f"--{name.replace('_', '-')} is no setting of {method}, only of {takers}.")
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            raise TaskError(f"--{name} must be from {_RANGES[name][0]:,} to {_RANGES[name][1]:,.0f}, not {value}.")
    settings = {**_SETTINGS[method], **given}
    if rows * settings.get("dim", 1) > MOST_NUMBERS:
        raise TaskError(f"{rows:,} vectors of {settings['dim']} are over {MOST_NUMBERS:,} numbers. Lower --dim.")
    return settings


def _affordable(walks: int, steps_each: int) -> int:
    fewer = max(MOST_WALK_STEPS // steps_each, 1)
    if fewer < walks:
        note(f"Walks are sampled: {fewer} from each node, not {walks}, on a graph this large. --walks sets the number.")
    return min(fewer, walks)


def _columns(vectors: np.ndarray) -> pd.DataFrame:
    names = [f"embedding_{i}" for i in range(vectors.shape[1])]
    return pd.DataFrame(vectors.astype(np.float32, copy=False), columns=names, copy=False)

"""Measures of structure as tables, keyed by the user's own ids."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from reldl.analytics.structure import centrality, graphlets, whole
from reldl.analytics.structure import pairs as pair_measures
from reldl.analytics.structure.closed_walks import LENGTHS, closed_walks
from reldl.analytics.structure.communities import communities
from reldl.analytics.structure.given_pairs import Pairs, find_pairs
from reldl.analytics.views.view import View, keyed
from reldl.errors import TaskError, suggest
from reldl.notes import note

MOST_KERNEL_GRAPHS = 5_000
NEAR = "near"
_PAIR_MEASURES = ("common_neighbors", "jaccard", "adamic_adar", "katz")

Names = str | Iterable[str] | None


def node_features(view: View, only: Names = None, *, seed: int = 0) -> pd.DataFrame:
    """A row for each node. Costly measures are sampled on a large graph, with a note.

    Args:
        only: Some of degree, pagerank, eigenvector, betweenness, closeness, clustering, community, graphlets and
            closed_walks, as a list or as "A,B". By default all.
    """
    paths = cache(lambda: centrality.path_centralities(view.adjacency, seed))
    measures: dict[str, Callable[[], Mapping[str, Any]]] = {
        "degree": lambda: _degrees(view),
        "pagerank": lambda: {"pagerank": centrality.pagerank(view.adjacency)},
        "eigenvector": lambda: {"eigenvector": centrality.eigenvector(view.symmetric)},
        "betweenness": lambda: {"betweenness": paths()[0]},
        "closeness": lambda: {"closeness": paths()[1]},
        "clustering": lambda: {"clustering": graphlets.clustering(view.symmetric, seed)},
        "community": lambda: {"community": communities(view.symmetric, seed)},
        "graphlets": lambda: _counts("orbit_{}", range(15), graphlets.graphlet_degrees(view.symmetric, seed)),
        "closed_walks": lambda: _counts("closed_walks_{}", LENGTHS, closed_walks(view.adjacency, seed)),
    }
    names = chosen(only, measures, "measure")
    _note_ignored(
        view,
        directions=[name for name in names if name in ("eigenvector", "clustering", "community", "graphlets")],
        weights=[name for name in names if name not in ("degree", "pagerank", "eigenvector", "community")],
    )
    columns = {column: values for name in names for column, values in measures[name]().items()}
    return keyed(view.keys, pd.DataFrame(columns), view.sides[0].name)


def pair_features(view: View, pairs: Pairs = NEAR, only: Names = None, *, seed: int = 0) -> pd.DataFrame:
    """A row for each pair of nodes.

    Args:
        pairs: A data frame, a file or a table of the source, with the two nodes' keys; or "near", for every pair
            that shares a neighbour and has no edge.
        only: Some of common_neighbors, jaccard, adamic_adar and katz. By default all.
    """
    names = chosen(only, _PAIR_MEASURES, "measure of pairs")
    _note_ignored(view, directions=names, weights=names)
    if isinstance(pairs, str) and pairs.lower() == NEAR:
        first, second = pair_measures.near_pairs(view.symmetric)
        keys = _both_keys(view.keys, first, second)
    else:
        keys, first, second = find_pairs(view, pairs)
        if len(view.sides) > 1 and names != ["katz"]:
            note("Nodes of two different kinds share no neighbours, so only katz tells these pairs apart.")
    known = np.flatnonzero((first >= 0) & (second >= 0))
    columns = pair_measures.overlaps(view.symmetric, first[known], second[known])
    if "katz" in names:
        columns["katz"] = pair_measures.katz(view.symmetric, first[known], second[known], seed)
    return keyed(keys, pd.DataFrame(columns, index=known)[names].reindex(range(len(keys))), "pairs")


def graph_features(view: View, graphs: str | None = None, *, seed: int = 0) -> pd.DataFrame:
    """A row for each whole graph: its nodes, its edges, and how often it holds each graphlet of 3 or 4 nodes.

    Args:
        graphs: The parent table, or the column of the nodes, that groups them. By default their only parent.
    """
    found = view.graphs(graphs)
    _note_ignored(view, directions=["graphlets"], weights=["graphlets"])
    members = whole.membership(found)
    edges = members @ np.diff(found.adjacency.indptr) / (1 if view.directed else 2)
    counts = np.column_stack([members.sum(axis=1), edges, whole.graphlet_counts(found, seed)])
    columns = _counts("{}", ["nodes", "edges", *graphlets.GRAPHLETS], counts)
    return keyed(found.parents.keys, pd.DataFrame(columns), found.parents.name)


def graph_kernel(
    view: View,
    kernel: str = "wl",
    graphs: str | None = None,
    *,
    node_label: str | None = None,
    rounds: int = 3,
    seed: int = 0,
) -> pd.DataFrame:
    """How alike each two whole graphs are, from 0 to 1: a square table with the graphs' keys along both sides.

    Args:
        kernel: "wl" (Weisfeiler-Lehman) or "graphlet".
        graphs: As in `graph_features`.
        node_label: For "wl", a column of the nodes that gives their first colours. By default all start alike.
        rounds: For "wl", how many hops a colour sums up.
    """
    (kernel,) = chosen([kernel], ("wl", "graphlet"), "kernel")
    if kernel != "wl" and node_label:
        raise TaskError("The graphlet kernel reads no labels. Leave --node-label out, or use --kernel wl.")
    found = view.graphs(graphs)
    if len(found.parents) > MOST_KERNEL_GRAPHS:
        raise TaskError(
            f"A kernel compares at most {MOST_KERNEL_GRAPHS:,} graphs, and {found.parents.name} has "
            f"{len(found.parents):,}. `reldl graph embed --graphs` gives each a vector instead."
        )
    _note_ignored(view, directions=[kernel], weights=[kernel])
    if kernel == "wl":
        counts = whole.wl_counts(found, whole.node_colors(view, node_label), rounds)
    else:
        counts = sparse.csr_array(whole.graphlet_counts(found, seed))
    unit, keys = whole.unit_rows(counts), found.parents.keys
    index = keys.set_index(list(keys.columns)).index
    return pd.DataFrame(np.minimum((unit @ unit.T).toarray(), 1), index=index, columns=index)


def kernel_pairs(kernel: pd.DataFrame) -> pd.DataFrame:
    """A kernel as a table that a database can hold: a row for each pair, once, a graph with itself included."""
    first, second = np.triu_indices(len(kernel))
    keys = _both_keys(kernel.index.to_frame(index=False), first, second)
    return keys.assign(similarity=kernel.to_numpy()[first, second])


def chosen(asked: Names, known: Iterable[str], kind: str) -> list[str]:
    """The known names that were asked for, however they were typed."""
    known = list(known)
    words = asked.split(",") if isinstance(asked, str) else known if asked is None else asked
    names = [word.strip().lower().replace("-", "_").replace("neighbour", "neighbor") for word in words if word.strip()]
    for name in names or [""]:
        if name not in known:
            raise TaskError(f"There is no {kind} {name!r}. {suggest(name, known)}")
    return list(dict.fromkeys(names))


def _degrees(view: View) -> dict[str, Any]:
    matrix = view.adjacency
    out, into = np.diff(matrix.indptr).astype(np.int64), np.bincount(matrix.indices, minlength=view.size)
    columns = {"degree": out + into, "in_degree": into, "out_degree": out} if view.directed else {"degree": out}
    if view.weighted:
        columns["weighted_degree"] = view.symmetric.sum(axis=1)
    return columns


def _counts(template: str, names: Iterable[object], counts: np.ndarray) -> dict[str, Any]:
    """Whole numbers, in every column that 64 bits can hold."""
    return {
        template.format(name): column.round().astype(np.int64) if column.max(initial=0) < 2**63 else column
        for name, column in zip(names, counts.T, strict=True)
    }


def _both_keys(keys: pd.DataFrame, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    ends = (keys.iloc[rows].add_prefix(prefix) for prefix, rows in (("first_", first), ("second_", second)))
    return pd.concat([end.reset_index(drop=True) for end in ends], axis=1)


def _note_ignored(view: View, directions: list[str], weights: list[str]) -> None:
    if view.directed and directions:
        note(f"Directions do not count in: {', '.join(directions)}.")
    if view.weighted and weights:
        note(f"Weights do not count in: {', '.join(weights)}.")

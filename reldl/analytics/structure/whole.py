"""Whole graphs as counts of their parts. The kernel of two graphs is the cosine of their counts."""

import numpy as np
from scipy import sparse

from reldl.analytics.arrays import Index
from reldl.analytics.structure.graphlets import GRAPHLETS, graphlet_degrees
from reldl.analytics.views.moment import column_named
from reldl.analytics.views.nodes import Graphs, value_nodes
from reldl.analytics.views.view import Floats, View, pattern
from reldl.errors import TaskError
from reldl.schemas.schema import ColumnType


def membership(graphs: Graphs) -> sparse.csr_array:
    """Graphs by nodes: a product with it sums over each graph's nodes."""
    nodes = np.flatnonzero(graphs.of_node >= 0)
    shape = (len(graphs.parents), len(graphs.of_node))
    return sparse.csr_array((np.ones(len(nodes)), (graphs.of_node[nodes], nodes)), shape=shape)


def plain_links(graphs: Graphs) -> sparse.csr_array:
    """The edges within graphs, without directions or weights."""
    links = sparse.csr_array(graphs.adjacency + graphs.adjacency.T)
    links.sort_indices()
    return pattern(links)


def node_colors(view: View, column: str | None) -> Index:
    """A number for each distinct value of a column of the nodes. Null is one more value."""
    if column is None:
        return np.zeros(view.size, dtype=np.int64)
    table, rows = view.sides[0].table, view.sides[0].rows
    assert table is not None
    column = column_named(view.db, table, column)
    if (kind := view.db.schema.tables[table].columns[column].type) in (ColumnType.LIST, ColumnType.VECTOR):
        raise TaskError(f"{table}.{column} is a {kind}. Give --node-label a column of single values.")
    _, (numbers,) = value_nodes(column, [view.moment.values(table, column).take(rows)])
    return numbers.astype(np.int64) + 1


def wl_counts(graphs: Graphs, colors: Index, rounds: int) -> sparse.csr_array:
    """Graphs by Weisfeiler-Lehman colours, of every round from 0 to `rounds` (Shervashidze et al., 2011).

    A node's neighbours are summed up by adding a random 64-bit code for each one's colour.
    """
    if not 0 <= rounds <= 100:
        raise TaskError(f"--rounds must be from 0 to 100, not {rounds}.")
    links, members, rng, counts = plain_links(graphs), membership(graphs), np.random.default_rng(0), []
    nodes = np.arange(len(colors))
    for _ in range(rounds + 1):
        counts.append(members @ sparse.csr_array((np.ones(len(nodes)), (nodes, colors))))
        own, as_neighbour = rng.integers(2**64, size=(2, int(colors.max()) + 1), dtype=np.uint64)
        running = np.append(np.uint64(0), as_neighbour[colors[links.indices]]).cumsum()
        colors = np.unique(own[colors] + np.diff(running[links.indptr]), return_inverse=True)[1]
    return sparse.hstack(counts, format="csr")


def graphlet_counts(graphs: Graphs, seed: int) -> Floats:
    """Graphs by `GRAPHLETS`: their connected, induced subgraphs of 3 and 4 nodes (Shervashidze et al., 2009)."""
    orbits, members = map(list, zip(*GRAPHLETS.values(), strict=True))
    return membership(graphs) @ graphlet_degrees(plain_links(graphs), seed)[:, orbits] / members


def unit_rows(counts: sparse.csr_array) -> sparse.csr_array:
    """Each row with length 1. An empty one stays empty."""
    lengths = np.sqrt(counts.power(2).sum(axis=1))
    return sparse.csr_array(sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ counts)

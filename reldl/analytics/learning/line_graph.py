"""The edge graph: edges become nodes, which are linked where they share an end (Harary and Norman, 1960)."""

import numpy as np
from scipy import sparse

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.structure import Structure
from reldl.analytics.views.path import product
from reldl.database.database import Rows


def line_graph(
    first: Rows, second: Rows, nodes: Features, edges: Features | None, *, directed: bool, graph: Rows | None = None
) -> tuple[Structure, Features]:
    """With B the incidence [edges, nodes], the links are B B^T, and the features are B X beside the edges' own.

    If `directed`, an edge leads to those that start where it ends. `graph` gives each of the old nodes' graph.
    """
    ones, numbers, shape = np.ones(len(first)), np.arange(len(first)), (len(first), len(nodes))
    starts, ends = (sparse.csr_array((ones, (numbers, end)), shape=shape) for end in (first, second))
    left, right = (ends, starts) if directed else (starts + ends, starts + ends)
    pairs = product(left, sparse.csr_array(right.T), "The line graph").tocoo()
    source, target = (side[pairs.row != pairs.col].astype(np.int64) for side in pairs.coords)
    features = nodes.mixed(starts).beside(nodes.mixed(ends)) if directed else nodes.mixed(left)
    structure = Structure(len(first), source, target, graph=None if graph is None else graph[first])
    return structure, features if edges is None else features.beside(edges)

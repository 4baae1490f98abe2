"""The graph that every method here reads. Nodes are numbered from 0 inside; users only ever get their keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from reldl.analytics.views.moment import Moment
from reldl.analytics.views.nodes import Graphs, Nodes, graphs_of, joined_keys
from reldl.database.database import Database, Rows
from reldl.errors import TaskError

if TYPE_CHECKING:
    import networkx
    from torch_geometric.data import Data

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Edges:
    """The edges before cleaning: one entry for each row that names two nodes, with self-loops and duplicates."""

    sources: NDArray[np.integer[Any]]
    targets: NDArray[np.integer[Any]]
    weights: Floats | None = None
    table: str | None = None
    rows: Rows | None = None
    """Each entry's row in `table`. A path or a projection has neither: it has one entry for each linked pair."""


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """What `reldl.analytics.view` returns. `keys`, `directed` and the `to_` methods are public."""

    moment: Moment
    """The database, and the cutoff that the view was taken at."""
    sides: tuple[Nodes, ...]
    """One kind of node, or two in a bipartite view. The second kind is numbered after the first."""
    adjacency: sparse.csr_array
    """Sources by targets, float64, with sorted indices, no self-loops and no duplicates. Symmetric unless
    `directed`. Each value is 1 unless `weighted`, and then it is positive."""
    edges: Edges
    directed: bool
    weighted: bool
    made_of: frozenset[tuple[str, str]] = frozenset()
    """The tables and columns that gave the edges and their weights."""

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"<View: {self.size:,} nodes, {self.edge_count:,} {kind} edges>"

    @property
    def db(self) -> Database:
        return self.moment.db

    @property
    def size(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def edge_count(self) -> int:
        return int(self.adjacency.nnz) // (1 if self.directed else 2)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """Row i holds node i's key. With two kinds of node, `table` says which, and the other's key is null."""
        return joined_keys(self.sides)

    @cached_property
    def symmetric(self) -> sparse.csr_array:
        """The adjacency with directions ignored. The weights of opposite edges add up."""
        if not self.directed:
            return self.adjacency
        both = sparse.csr_array(self.adjacency + self.adjacency.T)
        both.sort_indices()
        return both if self.weighted else pattern(both)

    def graphs(self, by: str | None = None) -> Graphs:
        """The graph that each node belongs to. `by` is a parent table or a column of the nodes' table."""
        if len(self.sides) > 1:
            raise TaskError("Whole graphs need one kind of node, and this view has two. Add --project TABLE.")
        return graphs_of(self.moment, self.sides[0], self.adjacency, by)

    def to_scipy(self) -> sparse.csr_array:
        """The adjacency matrix, in the order of `keys`."""
        return self.adjacency.copy()

    def to_networkx(self) -> "networkx.Graph":
        """A Graph or DiGraph. A node is its key, or (table, key) where there are two kinds."""
        import networkx

        names: list[Any] = []
        for side in self.sides:
            keys = [key if len(key) > 1 else key[0] for key in side.keys.itertuples(index=False, name=None)]
            names += [(side.name, key) for key in keys] if len(self.sides) > 1 else keys
        graph = networkx.DiGraph() if self.directed else networkx.Graph()
        graph.add_nodes_from(names)
        pairs = (self.adjacency if self.directed else sparse.triu(self.adjacency)).tocoo()
        ends = zip(pairs.row.tolist(), pairs.col.tolist(), pairs.data.tolist(), strict=True)
        graph.add_weighted_edges_from((names[source], names[target], weight) for source, target, weight in ends)
        return graph

    def to_pyg(self) -> "Data":
        """`edge_index` in the order of `keys`, with `edge_weight` if weighted and `node_type` if bipartite."""
        import torch
        from torch_geometric.data import Data

        pairs = self.adjacency.tocoo()
        data = Data(edge_index=torch.from_numpy(np.stack(pairs.coords).astype(np.int64)), num_nodes=self.size)
        if self.weighted:
            data.edge_weight = torch.from_numpy(pairs.data.astype(np.float32))
        if len(self.sides) > 1:
            data.node_type = (torch.arange(self.size) >= len(self.sides[0])).long()
        return data


def pattern(matrix: sparse.csr_array) -> sparse.csr_array:
    """The same edges, each with weight 1."""
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)


def clean(edges: Edges, size: int, *, directed: bool) -> sparse.csr_array:
    """An adjacency without self-loops or edges of weight 0. Duplicates merge, and their weights add up."""
    kept = edges.sources != edges.targets
    if edges.weights is not None:
        kept &= edges.weights > 0
    index = np.int32 if size < 2**31 else np.int64
    ends = (edges.sources[kept].astype(index, copy=False), edges.targets[kept].astype(index, copy=False))
    values = np.ones(len(ends[0]), dtype=bool) if edges.weights is None else edges.weights[kept]
    matrix = sparse.csr_array((values, ends), shape=(size, size))
    if not directed:
        matrix = sparse.csr_array(matrix + matrix.T)
    matrix.sort_indices()
    return pattern(matrix) if edges.weights is None else matrix


def keyed(keys: pd.DataFrame, values: pd.DataFrame, owner: str) -> pd.DataFrame:
    """Keys beside results. A key column whose name a result has becomes `<owner>_<column>`."""
    taken = {name.lower() for name in values.columns}
    keys = keys.rename(columns=lambda name: f"{owner}_{name}" if name.lower() in taken else name)
    return pd.concat([keys.reset_index(drop=True), values.reset_index(drop=True)], axis=1)

"""The edges that messages travel along."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from reldl.analytics.learning.features import Features
from reldl.database.database import Rows
from reldl.inputs.columns import Floats

T = TypeVar("T")


class Structure:
    """One graph, or several side by side. Each edge is one way, so an undirected link is two.

    There are no duplicates and no self-loops: each layer has its own way to keep a node's state.
    """

    def __init__(
        self,
        size: int,
        source: Rows,
        target: Rows,
        weight: Floats | None = None,
        edge_features: Features | None = None,
        graph: Rows | None = None,
    ) -> None:
        self.size, self.source, self.target, self.edge_features = size, source, target, edge_features
        self.weight = np.ones(len(source), np.float32) if weight is None else weight.astype(np.float32)
        self.graph = np.zeros(size, np.int64) if graph is None else graph
        """[nodes], the graph that each is in."""
        self.graphs = int(self.graph.max(initial=0)) + 1
        self._kept: dict[Callable[..., Any], Any] = {}
        self._whole: tuple[Structure, Rows] | None = None

    @classmethod
    def undirected(cls, size: int, first: Rows, second: Rows, graph: Rows | None = None) -> "Structure":
        return cls(size, np.concatenate([first, second]), np.concatenate([second, first]), graph=graph)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """A [target, source]."""
        return self.matrix(self.weight)

    @cached_property
    def linked(self) -> sparse.csr_array:
        """1 for each pair with an edge either way."""
        ones = self.matrix(np.ones(len(self.source), np.float32))
        return sparse.csr_array(ones.maximum(ones.T))

    @cached_property
    def degrees(self) -> Floats:
        """[nodes], the weight that arrives at each."""
        return np.bincount(self.target, self.weight, self.size).astype(np.float32)

    def matrix(self, values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, (self.target, self.source)), shape=(self.size, self.size))

    def kept(self, compute: "Callable[[Structure], T]") -> T:
        """`compute(self)`, worked out once."""
        if compute not in self._kept:
            self._kept[compute] = compute(self)
        return self._kept[compute]

    def of_nodes(self, compute: "Callable[[Structure], Floats]") -> Floats:
        """Like `kept`, for a row a node that depends on its own graph alone. Batches of graphs share the work."""
        return self._whole[0].of_nodes(compute)[self._whole[1]] if self._whole else self.kept(compute)

    def among(self, nodes: Rows, graph: Rows | None = None) -> "Structure":
        """These nodes, numbered in this order, and the edges between them."""
        places = np.full(self.size, -1)
        places[nodes] = np.arange(len(nodes))
        edges = self._arriving[nodes].data
        edges = edges[places[self.source[edges]] >= 0]
        features = None if self.edge_features is None else self.edge_features[edges]
        source, target = places[self.source[edges]], places[self.target[edges]]
        return Structure(len(nodes), source, target, self.weight[edges], features, graph)

    def batch(self, graphs: Rows) -> "tuple[Structure, Rows]":
        """These whole graphs, numbered in this order, and their nodes."""
        members = self.members[graphs]
        nodes = members.indices.astype(np.int64)
        part = self.among(nodes, np.repeat(np.arange(len(graphs)), np.diff(members.indptr)))
        part._whole = self, nodes
        return part, nodes

    @cached_property
    def members(self) -> sparse.csr_array:
        """[graphs, nodes]"""
        ones = np.ones(self.size, np.float32)
        return sparse.csr_array((ones, (self.graph, np.arange(self.size))), shape=(self.graphs, self.size))

    @cached_property
    def _arriving(self) -> sparse.csr_array:
        """Row v holds the numbers of the edges into v."""
        edges = np.arange(len(self.source))
        return sparse.csr_array((edges, (self.target, self.source)), shape=(self.size, self.size))


def mean_weights(graph: Structure) -> Floats:
    """D^-1 A, for each edge."""
    return (graph.weight / np.maximum(graph.degrees, 1e-12)[graph.target]).astype(np.float32)


def kipf_weights(graph: Structure) -> Floats:
    """(D + I)^-1/2 A (D + I)^-1/2, for each edge."""
    scale = (graph.degrees + 1) ** -0.5
    return (graph.weight * scale[graph.source] * scale[graph.target]).astype(np.float32)


def kipf_matrix(graph: Structure) -> sparse.csr_array:
    """(D + I)^-1/2 (A + I) (D + I)^-1/2"""
    return sparse.csr_array(graph.matrix(kipf_weights(graph)) + sparse.diags_array(1 / (graph.degrees + 1)))

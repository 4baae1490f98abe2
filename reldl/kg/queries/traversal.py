"""The exact answers of queries, by following the facts that a graph holds."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from reldl.kg.graph import Graph, Ids
from reldl.kg.queries.tree import Anchor, And, Follow, Or, Query


class Traversal:
    """Sets are the rows of a sparse [queries, entities] matrix, so a step is one matrix product."""

    def __init__(self, graph: Graph, *splits: str) -> None:
        self.entities, self.relations = len(graph.entities), 2 * len(graph.relations)
        self.facts = graph.both_ways(np.concatenate([graph.splits[split] for split in splits]))
        heads, relations, tails = self.facts.T
        self._pairs, rows = np.unique(heads * self.relations + relations, return_inverse=True)
        self._tails = _sets(rows, tails, len(self._pairs), self.entities)

    def answers(self, query: Query) -> csr_array:
        match query:
            case Anchor(entities):
                return _sets(np.arange(len(entities)), entities, len(entities), self.entities)
            case Follow(source, relations):
                rows, heads = self.answers(source).nonzero()
                pairs = heads.astype(np.int64) * self.relations + relations[rows]
                places = np.searchsorted(self._pairs, pairs).clip(max=len(self._pairs) - 1)
                held = self._pairs[places] == pairs
                return _sets(rows[held], places[held], len(relations), len(self._pairs)) @ self._tails
            case And(parts):
                return reduce(lambda one, other: one.multiply(other), map(self.answers, parts))
            case Or(parts):
                return reduce(lambda one, other: one + other, map(self.answers, parts))


def answer_types(query: Query, graph: Graph) -> NDArray[np.bool_] | None:
    """[queries, types]: the types that answers can have. None if the graph has no types."""
    if graph.entity_types is None:
        return None
    match query:
        case Anchor(entities):
            return graph.entity_types[entities, None] == np.arange(len(graph.types))
        case Follow(_, relations):
            return graph.tail_types[relations]
        case And(parts) | Or(parts):
            each = np.array([answer_types(part, graph) for part in parts])
            return (np.logical_and if isinstance(query, And) else np.logical_or).reduce(each)


def _sets(rows: Ids, members: Ids, count: int, size: int) -> csr_array:
    return csr_array((np.ones(len(rows), bool), (rows, members)), shape=(count, size))

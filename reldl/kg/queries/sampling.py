"""Draws queries of the standard shapes, by walking backward from an answer."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from reldl.kg.graph import Ids
from reldl.kg.queries.traversal import Traversal
from reldl.kg.queries.tree import Anchor, And, Follow, Or, Query, leaves, take

_NONE = np.empty(0, np.int64)
_ONE = Follow(Anchor(_NONE), _NONE)
_TWO = Follow(_ONE, _NONE)

SHAPES: dict[str, Query] = {
    "1p": _ONE,
    "2p": _TWO,
    "3p": Follow(_TWO, _NONE),
    "2i": And((_ONE, _ONE)),
    "3i": And((_ONE, _ONE, _ONE)),
    "ip": Follow(And((_ONE, _ONE)), _NONE),
    "pi": And((_TWO, _ONE)),
    "2u": Or((_ONE, _ONE)),
    "up": Follow(Or((_ONE, _ONE)), _NONE),
}
"""Those of Ren et al. (2020), as batches of no queries."""


class QuerySampler:
    def __init__(self, traversal: Traversal) -> None:
        self._facts = traversal.facts[np.argsort(traversal.facts[:, 2], kind="stable")]
        self._starts = np.searchsorted(self._facts[:, 2], np.arange(traversal.entities + 1))

    def draw(self, shape: str, count: int, rng: np.random.Generator) -> tuple[Query, Ids]:
        """At most `count` queries, and an answer of each. Entities are answers as often as they are in facts."""
        answers = self._facts[rng.integers(len(self._facts), size=count), 2]
        query = self._ground(SHAPES[shape], answers, rng)
        kept = np.flatnonzero(~self._degenerate(query))
        return take(query, kept), answers[kept]

    def _ground(self, shape: Query, answers: Ids, rng: np.random.Generator) -> Query:
        match shape:
            case Anchor():
                return Anchor(answers)
            case Follow(source):
                facts = self._facts[rng.integers(self._starts[answers], self._starts[answers + 1])]
                return Follow(self._ground(source, facts[:, 0], rng), facts[:, 1])
            case And(parts) | Or(parts):
                return type(shape)(tuple(self._ground(part, answers, rng) for part in parts))

    def _degenerate(self, query: Query) -> NDArray[np.bool_]:
        """Whether a query has the same branch twice, and so is really of a simpler shape."""
        match query:
            case Anchor(entities):
                return np.zeros(len(entities), bool)
            case Follow(source):
                return self._degenerate(source)
            case And(parts) | Or(parts):
                branches = [np.array(leaves(part)) for part in parts]
                twins = [(a == b).all(axis=0) for a, b in combinations(branches, 2) if a.shape == b.shape]
                return np.logical_or.reduce([*twins, *map(self._degenerate, parts)])

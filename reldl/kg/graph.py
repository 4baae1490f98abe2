"""A knowledge graph as arrays, and an index of the answers that it holds.

A fact is a row of three positions: head, relation, tail. Every relation `r` of `R` has a reciprocal, `r + R`, that
runs from tail to head, so that every question has one form: which tails follow this head and relation?
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reldl.errors import ModelError, suggest
from reldl.kg.database.short_names import full_name

Ids = NDArray[np.int64]
Triple = tuple[str, str, str]

SPLITS = ("train", "valid", "test")


@dataclass(frozen=True, eq=False)
class Graph:
    """Names, and the facts of three splits as [n, 3] arrays of positions among the names."""

    entities: Sequence[str] = field(repr=False)
    relations: Sequence[str] = field(repr=False)
    train: Ids
    valid: Ids
    test: Ids
    entity_types: Ids | None = None
    """Each entity's position in `types`. With types, only entities of a fitting type are ranked or drawn."""
    types: Sequence[str] = ()

    @classmethod
    def from_names(cls, splits: Mapping[str, Sequence[Triple]]) -> "Graph":
        """Names and facts are sorted and repeats dropped, so the order of the input changes nothing."""
        triples = [triple for split in splits.values() for triple in split]
        entities = sorted({triple[0] for triple in triples} | {triple[2] for triple in triples})
        relations = sorted({triple[1] for triple in triples})
        entity, relation = _positions(entities), _positions(relations)
        facts = {}
        for split in SPLITS:
            rows = sorted({(entity[h], relation[r], entity[t]) for h, r, t in splits.get(split, ())})
            facts[split] = np.array(rows, np.int64).reshape(-1, 3)
        return cls(entities, relations, facts["train"], facts["valid"], facts["test"])

    @property
    def splits(self) -> dict[str, Ids]:
        return {split: getattr(self, split) for split in SPLITS}

    def both_ways(self, facts: Ids) -> Ids:
        """The facts, then their reciprocals."""
        return np.concatenate([facts, facts[:, ::-1] + [0, len(self.relations), 0]])

    def index(self, *splits: str) -> "Answers":
        """The facts of some splits, in both directions."""
        facts = np.concatenate([self.splits[split] for split in splits])
        return Answers(self.both_ways(facts), 2 * len(self.relations))

    @cached_property
    def known(self) -> "Answers":
        """Every fact of every split: what a filtered ranking leaves out."""
        return self.index(*SPLITS)

    @cached_property
    def tail_types(self) -> NDArray[np.bool_]:
        """[2R, types]: the types of each relation's tails in training. A relation with no facts there allows all."""
        assert self.entity_types is not None
        _, relations, tails = self.both_ways(self.train).T
        allowed = np.zeros((2 * len(self.relations), len(self.types)), bool)
        allowed[relations, self.entity_types[tails]] = True
        return allowed | ~allowed.any(axis=1, keepdims=True)

    def fitting(self, relations: Ids, tails: Ids | slice = slice(None)) -> NDArray[np.bool_] | None:
        """[relations, tails]: whether the tail's type suits the relation. None if the graph has no types."""
        return None if self.entity_types is None else self.tail_types[:, self.entity_types[tails]][relations]

    def entity(self, name: str) -> int:
        """A database's row, such as `Genre:1 (Rock)`, also answers to `Genre:1` and `Genre:Rock`."""
        if isinstance(name, str) and name not in self._entity_positions:
            name = full_name(name, self.entities, self.types)
        return _find("entity", name, self._entity_positions)

    def relation(self, name: str) -> int:
        return _find("relation", name, self._relation_positions)

    def in_terms_of(self, other: "Graph") -> "Graph":
        """These facts, numbered as `other` numbers its names. A fact with a name that it lacks is left out."""
        entity = np.array([other._entity_positions.get(name, -1) for name in self.entities], np.int64)
        relation = np.array([other._relation_positions.get(name, -1) for name in self.relations], np.int64)

        def renumber(facts: Ids) -> Ids:
            facts = np.stack([entity[facts[:, 0]], relation[facts[:, 1]], entity[facts[:, 2]]], axis=1)
            return facts[(facts >= 0).all(axis=1)]

        return replace(other, train=renumber(self.train), valid=renumber(self.valid), test=renumber(self.test))

    def sizes(self) -> dict[str, int]:
        facts = {split: len(facts) for split, facts in self.splits.items()}
        return {"entities": len(self.entities), "relations": len(self.relations), **facts}

    def __repr__(self) -> str:
        return f"Graph({', '.join(f'{name}={size}' for name, size in self.sizes().items())})"

    @cached_property
    def _entity_positions(self) -> dict[str, int]:
        return _positions(self.entities)

    @cached_property
    def _relation_positions(self) -> dict[str, int]:
        return _positions(self.relations)


class Answers:
    """Distinct facts, sorted so that the tails of a (head, relation) pair lie together."""

    def __init__(self, facts: Ids, relations: int) -> None:
        self._relations = relations
        keys = facts[:, 0] * relations + facts[:, 1]
        order = np.lexsort((facts[:, 2], keys))
        keys, tails = keys[order], facts[order, 2]
        new = (np.diff(keys, prepend=-1) != 0) | (np.diff(tails, prepend=-1) != 0)
        self._keys, self.tails = keys[new], tails[new]

    def questions(self) -> tuple[Ids, Ids]:
        """The heads and relations of the distinct pairs."""
        return np.divmod(np.unique(self._keys), self._relations)

    def spans(self, heads: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """Where each pair's answers start in `tails`, and how many they are."""
        keys = heads * self._relations + relations
        starts = np.searchsorted(self._keys, keys)
        return starts, np.searchsorted(self._keys, keys, side="right") - starts

    def of(self, heads: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """Every answer of some pairs, as the position of its pair and the tail."""
        rows, positions = unroll(*self.spans(heads, relations))
        return rows, self.tails[positions]


def unroll(starts: Ids, counts: Ids) -> tuple[Ids, Ids]:
    """For every element of some ranges, the number of its range and the element."""
    rows = np.repeat(np.arange(len(starts)), counts)
    return rows, np.arange(len(rows)) + (starts - np.cumsum(counts) + counts)[rows]


def _positions(names: Iterable[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _find(kind: str, name: str, positions: Mapping[str, int]) -> int:
    if not isinstance(name, str):
        raise ModelError(f"Names are text, and the {kind} {name!r} is not. Put it in quotes.")
    if name not in positions:
        raise ModelError(f"The graph has no {kind} {name!r}. {suggest(name, positions)}")
    return positions[name]

"""Divides a database's facts into training, validation and test: by time, or at random."""

import numpy as np
from numpy.typing import NDArray

from reldl.database.clock import NEVER
from reldl.kg.database.facts import Facts
from reldl.kg.graph import Graph, Ids

Mask = NDArray[np.bool_]

RANDOM_SHARE = 0.05
TIME_SHARE = 0.1
"""Of validation, and of test."""
FEWEST_NEW_LINKS = 20


def at_random(facts: Facts, seed: int) -> Graph:
    """A held-out fact goes back to training if one of its names would have no fact there."""
    order = np.random.default_rng(seed).permutation(len(facts.triples))
    count = max(round(RANDOM_SHARE * len(order)), 1)
    train = np.ones(len(order), bool)
    train[order[: 2 * count]] = False
    train |= ~_learnable(facts, train)
    held = order[~train[order]]
    return _graph(facts, train, np.sort(held[::2]), np.sort(held[1::2]))


def boundaries(facts: Facts) -> tuple[int, int] | None:
    """Where validation and test begin, or None if time has too little to test on.

    Only new links count: facts between two entities that both had an earlier one. The facts that a row is born
    with cannot be foreseen by a model that has to know the row.
    """
    heads, _, tails = facts.triples.T
    first = np.full(len(facts.entities), NEVER)
    for ends in (heads, tails):
        np.minimum.at(first, ends, facts.times)
    times = np.sort(facts.times[facts.times > np.maximum(first[heads], first[tails])])
    if len(times) < FEWEST_NEW_LINKS:
        return None
    count = round(TIME_SHARE * len(times))
    test = int(times[-count]) - 1
    earlier = times[times <= test]
    return (int(earlier[-min(count, len(earlier))]) - 1, test) if len(earlier) else None


def by_time(facts: Facts, val_at: int, test_at: int) -> Graph:
    """Training is the graph at `val_at`. Later facts that name an entity or relation unknown then are left out."""
    train = facts.times <= val_at
    held = ~train & _learnable(facts, train)
    return _graph(facts, train, held & (facts.times <= test_at), held & (facts.times > test_at))


def _learnable(facts: Facts, train: Mask) -> Mask:
    entities, relations = _named_in(facts, train)
    return entities[facts.triples[:, 0]] & relations[facts.triples[:, 1]] & entities[facts.triples[:, 2]]


def _named_in(facts: Facts, which: Mask) -> tuple[Mask, Mask]:
    triples = facts.triples[which]
    return (
        np.bincount(triples[:, ::2].ravel(), minlength=len(facts.entities)) > 0,
        np.bincount(triples[:, 1], minlength=len(facts.relations)) > 0,
    )


def _graph(facts: Facts, train: Mask, valid: Mask | Ids, test: Mask | Ids) -> Graph:
    """With only the names that training has."""
    entities, relations = _named_in(facts, train)
    entity, relation = np.cumsum(entities) - 1, np.cumsum(relations) - 1
    heads, links, tails = facts.triples.T
    triples = np.stack([entity[heads], relation[links], entity[tails]], axis=1)
    types, entity_types = np.unique(np.array(facts.entity_types, object)[entities], return_inverse=True)
    return Graph(
        [facts.entities[i] for i in np.flatnonzero(entities)],
        [facts.relations[i] for i in np.flatnonzero(relations)],
        triples[train],
        triples[valid],
        triples[test],
        entity_types,
        types.tolist(),
    )

"""The first stage: a few hundred items for each entity, and what is known about each such pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from reldl.database.database import Rows
from reldl.graph.kernels import Ints, kernel
from reldl.inputs.columns import Floats
from reldl.ranking import sparse
from reldl.ranking.baselines import most_popular
from reldl.ranking.habits import FADED, LAST_AGE, WEIGHT, Habits
from reldl.ranking.lists import ItemSets, Wanted
from reldl.ranking.signals import Signals
from reldl.ranking.top import top_k

QUOTAS = {"history": 80, "popular": 30, "co-occurrence": 15, "walks": 15, "embeddings": 20, "same kind": 20, "new": 5}
"""All but the history propose only what the entity has not had. History and popularity give k at least."""
SEEDS, PEERS, FAVOURITE_GROUPS, BEST_OF_GROUP = 48, 24, 16, 6
RETRIEVED_AMONG = 20_000
"""Embeddings are searched among so many of the most popular items."""


@dataclass(frozen=True)
class Candidates:
    """For some entities at one cutoff. No entity's candidates or features depend on the others."""

    sources: dict[str, ItemSets]
    items: ItemSets
    """Those of all sources, once each."""
    features: Floats
    """[items, features of the pair, then the entity's and the item's]."""


class Proposer:
    def __init__(self, signals: Signals, wanted: Wanted, numbers: Floats) -> None:
        """`numbers` holds the events' own columns, as `Habits` takes them."""
        interactions = self._interactions = signals.interactions
        self._signals, self._wanted, self._numbers, self._width = signals, wanted, numbers, interactions.item_count
        self._available = interactions.available(signals.cutoff, wanted)
        self._popular = most_popular(signals.popularity, self._available)
        is_dated = interactions.graph.db.schema.tables[interactions.items].dated
        self._newest = np.flatnonzero(self._available & is_dated)[::-1].copy()
        searched = np.sort(self._popular[:RETRIEVED_AMONG])
        self._searched = searched[signals.vectors[1][searched].any(axis=1)]
        self._members = [self._membership(codes) for codes in signals.groups]
        self._leaders = [
            sparse.largest(
                csr_array(members.T * (signals.popularity + 0.1).astype(np.float32)), BEST_OF_GROUP, self._available
            )
            for members in self._members
        ]

    def propose(self, rows: Rows) -> Candidates:
        signals, interactions, width, k = self._signals, self._interactions, self._width, self._wanted.k
        own = every = Habits.of(interactions, rows, signals.cutoff, self._numbers)
        if interactions.unfiltered is not interactions:
            every = Habits.of(interactions.unfiltered, rows, signals.cutoff)
        weights = sparse.table(every.items, every.counts[:, WEIGHT] + 1e-6, width)
        seeds = _shares(sparse.largest(weights, SEEDS).sqrt())
        peers = sparse.largest(seeds @ signals.peers, PEERS, barred=ItemSets(np.arange(len(rows) + 1), rows))
        scores = {"co-occurrence": seeds @ signals.neighbors, "walks": _shares(peers) @ signals.latest_items}
        tastes = [weights @ members for members in self._members]

        def best(table: csr_array, count: int, barred: ItemSets | None = own.items) -> ItemSets:
            return sparse.sets_of(sparse.largest(table, count, self._available, barred))

        barred = own.items if self._wanted.exclude_seen else None
        sources = {
            "history": best(weights, max(QUOTAS["history"], k), barred),
            "popular": sparse.first_unbarred(self._popular, max(QUOTAS["popular"], k), own.items, width),
            **{name: best(table, QUOTAS[name]) for name, table in scores.items()},
            "embeddings": self._retrieved(rows, own.items),
            "new": sparse.first_unbarred(self._newest, QUOTAS["new"], own.items, width),
        }
        if tastes:
            liked = [sparse.largest(_shares(taste), FAVOURITE_GROUPS) for taste in tastes]
            first, *others = (groups @ _shares(leaders) for groups, leaders in zip(liked, self._leaders, strict=True))
            sources["same kind"] = best(sum(others, first), QUOTAS["same kind"])
        items = sparse.union(list(sources.values()), width)

        columns = [
            *(sparse.entries(table, items) for table in scores.values()),
            *_affinities(*signals.vectors, rows[items.owners], items.items),
            *self._kinship(every, tastes, items),
        ]
        if every is not own:
            columns += list(_at(every.counts[:, [LAST_AGE, FADED, WEIGHT]], sparse.places(every.items, items, width)).T)
        had = sparse.places(own.items, items, width)
        habits = np.stack(own.of_pairs(had[had >= 0], items.owners[had >= 0]), axis=1, dtype=np.float32)
        parts = [
            np.stack(columns, axis=1, dtype=np.float32),
            _at(habits, np.where(had >= 0, np.cumsum(had >= 0) - 1, -1)),
            np.stack(own.of_entities(), axis=1, dtype=np.float32).take(items.owners, axis=0),
            signals.of_items.take(items.items, axis=0),
        ]
        return Candidates(sources, items, np.hstack(parts))

    def _membership(self, codes: Rows) -> csr_array:
        """[items, groups]"""
        sets = ItemSets.of_sizes(codes >= 0, codes[codes >= 0])
        return sparse.table(sets, np.ones(len(sets.items)), int(codes.max(initial=0)) + 1)

    def _retrieved(self, rows: Rows, barred: ItemSets) -> ItemSets:
        entities, items = self._signals.vectors
        found = top_k(entities[rows], items[self._searched], self._searched, QUOTAS["embeddings"], barred)
        return ItemSets.of_sizes((found.scores > 0).sum(axis=1), found.items[found.scores > 0])

    def _kinship(self, habits: Habits, tastes: list[csr_array], items: ItemSets) -> Iterator[Floats]:
        """For each grouping: the entity's taste for the item's kind, and the item's share of it, for it and for all."""
        totals = np.bincount(habits.items.owners, habits.counts[:, WEIGHT], len(items.sizes))[items.owners] + 1e-3
        own = np.append(habits.counts[:, WEIGHT], 0)[sparse.places(habits.items, items, self._width)]
        for codes, taste, shares in zip(self._signals.groups, tastes, self._signals.group_popularity, strict=True):
            kinds = codes[items.items]
            amount = np.where(kinds >= 0, sparse.entries(taste, ItemSets(items.starts, kinds.clip(0))), np.nan)
            yield from (amount / totals, own / (amount + 1e-3), amount * shares[items.items])


def _shares(table: csr_array) -> csr_array:
    """Each row over its sum."""
    sets = sparse.sets_of(table)
    return sparse.table(sets, table.data / np.bincount(sets.owners, table.data)[sets.owners], table.shape[1])


def _at(values: Floats, places: Rows) -> Floats:
    """Some rows, with NaN for -1."""
    return np.vstack([values, np.full(values.shape[1], np.nan, dtype=np.float32)]).take(places, axis=0)


@kernel
def _affinities(of_entities: Floats, of_items: Floats, entities: Ints, items: Ints) -> Floats:
    """Each pair's dot product, and its cosine without the first direction, which is mostly popularity."""
    found = np.empty((2, len(items)), np.float32)
    for p in range(len(items)):
        one, other = of_entities[entities[p]], of_items[items[p]]
        dot = ones = others = 0.0
        for j in range(1, len(one)):
            dot, ones, others = dot + one[j] * other[j], ones + one[j] ** 2, others + other[j] ** 2
        found[0, p], found[1, p] = dot + one[0] * other[0], dot / (np.sqrt(ones * others) + 1e-30)
    return found

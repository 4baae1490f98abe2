"""A ranking task's database as a knowledge graph at one cutoff: who had what, and what each of them is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from reldl.database.database import Rows
from reldl.kg.database.facts import attributes_at
from reldl.kg.graph import Graph, Ids
from reldl.ranking.snapshot import Events, Snapshot

SIDES = ("entities", "items")
HABITS = {"had": 64, "favours": 10}
"""The relations from an entity to its items, and how many items each takes. A fact has no count or time, so they
take those that the entity had most often and most lately."""


@dataclass(frozen=True, eq=False)
class Market:
    snapshot: Snapshot

    @property
    def tables(self) -> dict[str, str]:
        interactions = self.snapshot.interactions
        return {"entities": interactions.path[0].start, "items": interactions.items}

    @cached_property
    def events(self) -> Events:
        return self.snapshot.by_entity.take(np.arange(self.snapshot.entity_count))

    def attributes(self, side: str) -> list[tuple[Rows, Ids]]:
        return list(attributes_at(self.snapshot.interactions.graph, self.tables[side], self.snapshot.cutoff))

    def graph(self, slots: dict[str, Rows]) -> Graph:
        """Of the rows that have a slot. Its nodes are the entities by slot, then the items, then their values."""
        sizes = [int(slots[side].max(initial=0)) for side in SIDES]
        nodes = {
            side: np.where(slots[side] > 0, slots[side] - 1 + first, -1)
            for side, first in zip(SIDES, (0, sizes[0]), strict=True)
        }
        pairs = np.stack([nodes["entities"][self.events.sources], nodes["items"][self.events.rows]], axis=1)
        kept = (pairs >= 0).all(axis=1)
        keys, which = np.unique(pairs[kept] @ [sum(sizes), 1], return_inverse=True)
        heads, tails = np.divmod(keys, max(sum(sizes), 1))
        order = np.lexsort((-np.bincount(which, self.snapshot.freshness(self.events.times[kept])), heads))
        ranks = np.arange(len(heads)) - np.searchsorted(heads, heads)
        links = [(heads[ranks < most], tails[order][ranks < most]) for most in HABITS.values()]
        for side in SIDES:
            for rows, values in self.attributes(side):
                if (kept := nodes[side][rows] >= 0).any():
                    distinct, values = np.unique(values[kept], return_inverse=True)
                    links.append((nodes[side][rows[kept]], sum(sizes) + values))
                    sizes.append(len(distinct))
        facts = np.concatenate([np.stack([h, np.full(len(h), r), t], axis=1) for r, (h, t) in enumerate(links)])
        types = np.repeat(np.arange(len(sizes)), sizes)
        return Graph([""] * len(types), [""] * len(links), facts, facts[:0], facts[:0], types, [""] * len(sizes))

    def neighbours(self, side: str) -> csr_array:
        """[a side's rows, all that they are linked to]: true where there is a fact."""
        db, events = self.snapshot.interactions.graph.db, self.events
        had = (events.sources, events.rows) if side == "entities" else (events.rows, events.sources)
        size = db.size(self.tables[side])
        blocks = [
            csr_array((np.ones(len(rows), bool), (rows, others)), (size, others.max(initial=0) + 1))
            for rows, others in (had, *self.attributes(side))
        ]
        return hstack(blocks, format="csr")

"""The graph of entities and items as it stood at one cutoff."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from reldl.aggregates.streams import Stream
from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.ranking.interactions import Interactions

WINDOWS = (1, 4, 16)
"""In horizons."""
POPULARITY_WIDTH = len(WINDOWS) + 1


@dataclass(frozen=True)
class Recent:
    """Each parent's latest events: those of parent p are at `lows[p]:highs[p]` in the stream."""

    stream: Stream
    lows: Rows
    highs: Rows

    @classmethod
    def of(cls, stream: Stream, cutoff: int, most: int) -> "Recent":
        highs = _after(stream, [cutoff])[:, 0]
        return cls(stream, np.maximum(stream.starts[:-1], highs - most), highs)

    def take(self, parents: Rows, most: int | None = None) -> "Events":
        counts = np.minimum(self.highs[parents] - self.lows[parents], most or len(self.stream.rows))
        sources = np.repeat(np.arange(len(parents)), counts)
        ranks = np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources]
        places = self.highs[parents][sources] - 1 - ranks
        return Events(sources, self.stream.rows[places], self.stream.times[places], ranks, places)


@dataclass(frozen=True)
class Events:
    """The events of some parents, each parent's newest first."""

    sources: Rows
    """Positions among the parents, ascending."""
    rows: Rows
    times: Times
    ranks: Rows
    places: Rows
    """Positions in the stream."""

    def __getitem__(self, which: np.ndarray) -> "Events":
        return Events(self.sources[which], self.rows[which], self.times[which], self.ranks[which], self.places[which])


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Nothing here depends on an event after the cutoff, so the labels at that cutoff are never among its edges."""

    interactions: Interactions
    cutoff: int
    history: int
    """How many of its latest events a node keeps."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """For what models derive from it."""

    @cached_property
    def by_entity(self) -> Recent:
        return Recent.of(self.interactions.by_entity, self.cutoff, self.history)

    @cached_property
    def by_item(self) -> Recent:
        return Recent.of(self.interactions.by_item, self.cutoff, self.history)

    @property
    def unit(self) -> int:
        return self.interactions.horizon

    @property
    def entity_count(self) -> int:
        return len(self.interactions.by_entity.starts) - 1

    @cached_property
    def popularity(self) -> Floats:
        """[items, POPULARITY_WIDTH]: each item's events in each of `WINDOWS`, and ever."""
        return self.counts(self.interactions.by_item)

    def counts(self, stream: Stream) -> Floats:
        bounds = _after(stream, [self.cutoff, *(self.cutoff - window * self.unit for window in WINDOWS)])
        return (bounds[:, :1] - np.column_stack([bounds[:, 1:], stream.starts[:-1]])).astype(np.float32)

    def freshness(self, times: Times) -> np.ndarray:
        """An event's weight: 1 at the cutoff, and a half two horizons before it."""
        return 1 / (1 + (self.cutoff - times.astype(np.float64)) / (2 * self.unit))

    def profiles(self, entities: Rows, most: int | None = None) -> tuple[Events, np.ndarray]:
        """Each entity's latest events, with weights that favour the new ones and sum to 1."""
        events = self.by_entity.take(entities, most)
        weights = self.freshness(events.times)
        return events, weights / np.bincount(events.sources, weights)[events.sources]

    def adjacency(self, entities: Rows, items: Rows) -> tuple[Rows, sparse.csr_array, Rows]:
        """D^-1/2 A D^-1/2, where an edge of A weighs the summed freshness of its events.

        Returns the nodes (an entity's row, or `entity_count` plus an item's), the matrix over them, and the positions
        of `entities` and then `items`. Nodes with no edge are left out, unless they are asked for.
        """
        linked, matrix = self._adjacency
        wanted = np.concatenate([entities, self.entity_count + items])
        places = np.searchsorted(linked, wanted)
        alone = np.append(linked, -1)[places] != wanted
        places[alone] = len(linked) + np.arange(alone.sum())
        nodes = np.concatenate([linked, wanted[alone]])
        starts = np.pad(matrix.indptr, (0, alone.sum()), mode="edge")
        return nodes, sparse.csr_array((matrix.data, matrix.indices, starts), shape=(len(nodes),) * 2), places

    @cached_property
    def _adjacency(self) -> tuple[Rows, sparse.csr_array]:
        events = self.by_entity.take(np.arange(self.entity_count))
        ends = np.concatenate([events.sources, self.entity_count + events.rows])
        present = np.bincount(ends) > 0
        one, other = np.split((np.cumsum(present) - 1)[ends].astype(np.int32), 2)
        half = sparse.csr_array((self.freshness(events.times), (one, other)), shape=(present.sum(),) * 2)
        matrix = half + half.T
        scales = matrix.sum(axis=1) ** -0.5
        matrix.data *= np.repeat(scales, np.diff(matrix.indptr)) * scales[matrix.indices]
        return np.flatnonzero(present), matrix.astype(np.float32)


def _after(stream: Stream, bounds: list[int]) -> Rows:
    parents = np.arange(len(stream.starts) - 1)
    return stream.after(parents, np.tile(np.array(bounds, dtype=np.int64), (len(parents), 1)))

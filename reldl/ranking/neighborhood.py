"""The items within three hops of an entity: its own, and those of others who had its latest ones."""

from dataclasses import dataclass

import numpy as np

from reldl.database.database import Rows
from reldl.inputs.ages import encode_ages, encode_ranks
from reldl.inputs.columns import Floats
from reldl.ranking.lists import Mask
from reldl.ranking.snapshot import Events, Snapshot

SOURCES = 8
"""The entity's latest events, whose items lead on to its peers."""
PEERS = 4
"""The latest events of each such item, whose entities are the peers."""
PEER_EVENTS = 4
"""The latest events of each peer."""


@dataclass(frozen=True)
class Hop:
    """Edges between two kinds of node, each of which belongs to one example."""

    sources: Rows
    targets: Rows
    positions: Floats
    """[edges, any]: the age and rank of each edge's event."""


@dataclass(frozen=True)
class Neighborhood:
    examples: Rows
    items: Rows
    """With `examples`, the distinct pairs to score, in order."""
    events: Rows
    """For each edge of `own`, its row in the table of events."""
    own: Hop
    """From examples to pairs."""
    outward: Hop
    """From pairs to peers."""
    back: Hop
    """From peers to pairs."""
    peers: int


def neighborhood(snapshot: Snapshot, entities: Rows, as_new: Mask) -> Neighborhood:
    own = snapshot.by_entity.take(entities)
    own = own[~as_new[own.sources]]
    leading = np.flatnonzero(own.ranks < SOURCES)
    outward = snapshot.by_item.take(own.rows[leading], PEERS)
    outward = outward[outward.rows != entities[own.sources[leading[outward.sources]]]]
    through = leading[outward.sources]
    peers, peer_of = np.unique(own.sources[through] * snapshot.entity_count + outward.rows, return_inverse=True)
    back = snapshot.by_entity.take(peers % snapshot.entity_count, PEER_EVENTS)

    span = snapshot.interactions.item_count
    owners = np.concatenate([own.sources, (peers // snapshot.entity_count)[back.sources]])
    pairs, pair_of = np.unique(owners * span + np.concatenate([own.rows, back.rows]), return_inverse=True)

    def hop(events: Events, sources: Rows, targets: Rows) -> Hop:
        ages = encode_ages(events.times, np.array(snapshot.cutoff), snapshot.unit)
        return Hop(sources, targets, np.concatenate([ages, encode_ranks(events.ranks)], axis=1))

    hops = (
        hop(own, own.sources, pair_of[: len(own.rows)]),
        hop(outward, pair_of[through], peer_of),
        hop(back, back.sources, pair_of[len(own.rows) :]),
    )
    return Neighborhood(pairs // span, pairs % span, snapshot.interactions.event_rows[own.places], *hops, len(peers))

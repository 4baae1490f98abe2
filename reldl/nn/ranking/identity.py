"""The identity-aware GNN: messages start at the entity, so each item's state says what it is to that entity."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from reldl.inputs.ages import AGE_WIDTH, RANK_WIDTH
from reldl.inputs.batches import Batch, Layout
from reldl.nn.config import NetworkConfig
from reldl.nn.conv.base import scatter_sum
from reldl.nn.ranking.towers import Towers
from reldl.nn.rows import RowEmbedding, tensor
from reldl.ranking.neighborhood import Hop, Neighborhood
from reldl.ranking.snapshot import POPULARITY_WIDTH


class Relay(nn.Module):
    """One hop: h_t = log(1 + sum over edges s -> t of ReLU(W x_s + P position + extra))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.source = nn.Linear(channels, channels)
        self.position = nn.Linear(AGE_WIDTH + RANK_WIDTH, channels, bias=False)

    def forward(self, x: Tensor, hop: Hop, targets: int, extra: Tensor | None = None) -> Tensor:
        sources = tensor(hop.sources, x)
        sent = self.source(x).index_select(0, sources) if len(x) < len(sources) else self.source(x[sources])
        messages = torch.addmm(
            sent if extra is None else sent + extra, tensor(hop.positions, x), self.position.weight.T
        )
        return torch.log1p(scatter_sum(messages.relu_(), tensor(hop.targets, x), targets))


class LocalScorer(nn.Module):
    """Scores the pairs of a `Neighborhood`: entity -> its items -> their other entities -> those entities' items.

    The score is a pair's state times a vector made from the entity's, plus the entity's own offset, which says how
    far it keeps to its neighbourhood (You et al., 2021; Yuan et al., 2025).
    """

    def __init__(self, events: Layout, channels: int) -> None:
        super().__init__()
        self.event = RowEmbedding.of(events, events.entity, channels)
        self.own, self.outward, self.back = Relay(channels), Relay(channels), Relay(channels)
        self.item = nn.Linear(channels + POPULARITY_WIDTH, channels)
        self.entity = nn.Linear(channels, 2 * channels + 1)
        self.first, self.second = nn.Linear(channels, channels), nn.Linear(channels, channels)
        self.readout = nn.Parameter(torch.full((channels,), 2 / channels))

    def forward(self, around: Neighborhood, events: Batch, entities: Tensor, items: Tensor, item_of: Tensor) -> Tensor:
        """`items` [distinct, channels + POPULARITY_WIDTH] has pair p's item at `item_of[p]`."""
        pairs, examples, channels = len(around.items), tensor(around.examples, entities), len(self.readout)
        context, query, offset = self.entity(entities).split([channels, channels, 1], dim=1)
        x = self.first(self.own(entities, around.own, pairs, self.event(events)))
        x = (x + self.item(items).index_select(0, item_of) + context.index_select(0, examples)).relu_()
        far = self.back(self.outward(x, around.outward, around.peers), around.back, pairs)
        x = x + (self.second(x) + far).relu_()
        readout = (self.readout + query / channels).index_select(0, examples)
        return (x * readout).sum(dim=1) + offset[:, 0].index_select(0, examples)


class IdentityNetwork(Towers):
    def __init__(self, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(layouts, slots, config)
        self.local = LocalScorer(layouts["events"], config.channels)

"""A network for entities and one for items, whose outputs meet only in a dot product."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor, nn

from reldl.database.database import Rows
from reldl.inputs.batches import Batch, Layout
from reldl.inputs.columns import Floats
from reldl.nn.config import NetworkConfig
from reldl.nn.network import Network
from reldl.nn.ranking.parts import RankingNetwork, pooled
from reldl.ranking.snapshot import POPULARITY_WIDTH


class Towers(RankingNetwork):
    """Each tower is the relational GNN. An item adds its keyed vector, and an entity the mean of its items' ones."""

    def __init__(self, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> None:
        super().__init__(slots, config.channels)
        self.entity = Network(layouts["entities"], config, config.channels)
        self.item = Network(layouts["items"], config, config.channels, POPULARITY_WIDTH)
        self.taste = nn.Parameter(self.popularity.new_full((config.channels,), 2.0))

    def item_counts(self, counts: Floats) -> Tensor:
        return self.log_counts(counts) / 2

    def items(self, batch: Batch, slots: Rows, counts: Floats) -> Tensor:
        return self.item(batch, self.item_counts(counts)) + self.vectors("items")(slots)

    def tastes(self, slots: Rows, weights: np.ndarray, entities: Rows, count: int) -> Tensor:
        """[count, channels], from each event's item slot, weight and entity."""
        distinct, members = np.unique(slots, return_inverse=True)
        return self.taste * pooled(self.vectors("items")(distinct), members, weights, entities, count)

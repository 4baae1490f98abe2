"""The heterogeneous temporal GNN. It has one module for each branch of the sampling plan.

Messages flow from the leaves of the sampled tree to the entity, so each row is computed once, and only as
far as the level above needs it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from reldl.graph.sampler import Branch
from reldl.inputs.batches import Batch, Layout
from reldl.nn import parts
from reldl.nn.aggregates import AggregateEmbedding
from reldl.nn.config import NetworkConfig
from reldl.nn.conv import layer_class
from reldl.nn.conv.base import Neighbors
from reldl.nn.rows import MaskedBatch, RowEmbedding, tensor
from reldl.nn.tree import TreeModule


class Network(nn.Module):
    """Maps a batch of examples to [examples, outputs]."""

    def __init__(self, layout: Layout, config: NetworkConfig, outputs: int, aggregates: int = 0) -> None:
        super().__init__()
        self.aggregates = AggregateEmbedding(aggregates, config) if aggregates else None
        self.entity = (
            TreeModule(layout, config)
            if layer_class(config.layer).whole_tree
            else PathModule(layout, config, layout.entity, layout.plan, folded=False)
        )
        channels, self._whole_tree = config.channels, isinstance(self.entity, TreeModule)
        self.head = nn.Sequential(
            nn.Dropout(config.dropout), *parts.dense_layers(config.post_layers, channels), nn.Linear(channels, outputs)
        )

    def forward(self, batch: Batch, aggregates: Tensor | None = None) -> Tensor:
        x = self._masked_tree(batch) if isinstance(batch, MaskedBatch) and self._whole_tree else self.entity(batch)
        return self.head(x if self.aggregates is None else self.aggregates(x, aggregates))

    def _masked_tree(self, batch: MaskedBatch) -> Tensor:
        """A layer that reads the whole tree gets each history's mask as the weights of its rows."""

        def weighed(_: nn.Module, inputs: tuple[Tensor, list[Neighbors]]) -> tuple[Tensor, list[Neighbors]]:
            masks = list(_row_masks(batch))
            pairs = zip(inputs[1], self.entity.histories, strict=True)
            return inputs[0], [replace(rows, weight=masks[i]) for rows, i in pairs]

        with self.entity.conv.register_forward_pre_hook(weighed):
            return self.entity(batch)


def _row_masks(batch: Batch) -> Iterator[Tensor | None]:
    yield batch.row_mask if isinstance(batch, MaskedBatch) else None
    for below in batch.below:
        yield from _row_masks(below)


class PathModule(nn.Module):
    """Embeds the rows at the end of one path, with everything below them.

    A row's parents are folded in: their embeddings are added to its own before the first nonlinearity, as if
    the tables had been joined. Its children come in through a convolution.
    """

    def __init__(
        self, layout: Layout, config: NetworkConfig, table: str, branches: Sequence[Branch], folded: bool
    ) -> None:
        super().__init__()
        self.embed = RowEmbedding.of(layout, table, config.channels)
        self.below = nn.ModuleList(
            PathModule(layout, config, branch.step.end, branch.branches, folded=not branch.step.down)
            for branch in branches
        )
        self.parents = [i for i, branch in enumerate(branches) if not branch.step.down]
        self.histories = [i for i, branch in enumerate(branches) if branch.step.down]
        self.latest_only = any(branch.latest_only for branch in branches)
        self.transform = nn.Identity() if folded else parts.pre_layers(config)
        if self.histories:
            self.conv = layer_class(config.layer)(config.channels, len(self.histories))
            self.after, self.skip = parts.activation(config), parts.Skip(config)

    def forward(self, batch: Batch) -> Tensor:
        x = self.embed(batch)
        for i in self.parents:
            parents, sources = self.below[i](batch.below[i]), batch.below[i].level.sources
            x = x + parents if len(sources) == len(x) else x.index_add(0, tensor(sources, x), parents)
        x = self.transform(x)
        if not self.histories:
            return x
        if not self.latest_only:
            return self._convolve(x, batch, np.arange(len(x)))
        latest = np.flatnonzero(batch.level.ranks == 0)
        return x.index_copy(
            0, tensor(latest, x), self._convolve(torch.index_select(x, 0, tensor(latest, x)), batch, latest)
        )

    def _convolve(self, x: Tensor, batch: Batch, targets: np.ndarray) -> Tensor:
        relations = []
        for i in self.histories:
            below = batch.below[i]
            level, weight = below.level, below.row_mask if isinstance(below, MaskedBatch) else None
            target = np.searchsorted(targets, level.sources) if self.latest_only else level.sources
            totals = tensor(level.totals[targets].astype(np.float32), x)
            relations.append(Neighbors(self.below[i](below), tensor(target, x), totals, weight))
        return self.skip(x, self.after(self.conv(x, relations)))

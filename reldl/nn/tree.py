"""Runs a layer that reads an example's whole sampled tree at once, as the graph transformer does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from reldl.graph.sampler import Branch
from reldl.inputs.ages import LOG_AGE
from reldl.inputs.batches import Batch, Layout
from reldl.nn import parts
from reldl.nn.config import NetworkConfig
from reldl.nn.conv import layer_class
from reldl.nn.conv.base import Neighbors
from reldl.nn.rows import RowEmbedding, tensor


@dataclass(frozen=True)
class _Path:
    table: str
    hops: int
    folded: bool
    above: int
    """The position of the path that is one step shorter."""


class TreeModule(nn.Module):
    """Embeds examples. Parents are folded into their rows, and every other row is a neighbour of its example."""

    def __init__(self, layout: Layout, config: NetworkConfig) -> None:
        super().__init__()
        self.paths = [_Path(layout.entity, 0, False, -1)]
        self._add_paths(layout.plan, 0)
        self.histories = [i for i, path in enumerate(self.paths) if i and not path.folded]
        self.embed = nn.ModuleList(RowEmbedding.of(layout, path.table, config.channels) for path in self.paths)
        self.transform = nn.ModuleList(nn.Identity() if p.folded else parts.pre_layers(config) for p in self.paths)
        tables = list(dict.fromkeys(path.table for path in self.paths))
        types = [tables.index(self.paths[i].table) for i in self.histories]
        hops = [self.paths[i].hops for i in self.histories]
        self.conv = layer_class(config.layer)(config.channels, len(self.histories), types=types, hops=hops)  # type: ignore[call-arg]
        self.after, self.skip = parts.activation(config), parts.Skip(config)

    def forward(self, batch: Batch) -> Tensor:
        levels = list(_levels(batch))
        xs = [embed(level) for embed, level in zip(self.embed, levels, strict=True)]
        for i, path in reversed(list(enumerate(self.paths))):
            xs[i] = self.transform[i](xs[i])
            if path.folded:
                xs[path.above] = xs[path.above].index_add(0, tensor(levels[i].level.sources, xs[i]), xs[i])
        x, owners, relations = xs[0], [np.arange(len(xs[0]))], []
        for path, level in zip(self.paths[1:], levels[1:], strict=True):
            owners.append(owners[path.above][level.level.sources])
        for i in self.histories:
            positions, above = levels[i].positions, tensor(owners[self.paths[i].above], x)
            totals = torch.bincount(above, tensor(levels[i].level.totals.astype(np.float32), x), len(x))
            ages = tensor(positions[:, LOG_AGE], x) if positions.shape[1] else None
            relations.append(Neighbors(xs[i], tensor(owners[i], x), totals, ages=ages))
        return self.skip(x, self.after(self.conv(x, relations)))

    def _add_paths(self, branches: Sequence[Branch], above: int) -> None:
        for branch in branches:
            self.paths.append(_Path(branch.step.end, self.paths[above].hops + 1, not branch.step.down, above))
            self._add_paths(branch.branches, len(self.paths) - 1)


def _levels(batch: Batch) -> Iterator[Batch]:
    yield batch
    for below in batch.below:
        yield from _levels(below)

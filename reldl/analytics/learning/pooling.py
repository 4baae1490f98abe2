"""From the nodes [nodes, channels] of some graphs to one row each, [graphs, channels]."""

from torch import Tensor, nn

from reldl.analytics.learning.layers.virtual import averaging
from reldl.analytics.learning.structure import Structure
from reldl.nn.conv.base import scatter_sum
from reldl.nn.rows import tensor


class Pooling(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.penalty: Tensor | float = 0.0
        """What the last call adds to the training loss."""


class SumPooling(Pooling):
    """The only one of the three that can count (Xu et al. 2019)."""

    def forward(self, h: Tensor, graph: Structure) -> Tensor:
        return scatter_sum(h, tensor(graph.graph, h), graph.graphs)


class MeanPooling(Pooling):
    def forward(self, h: Tensor, graph: Structure) -> Tensor:
        return graph.kept(averaging)(h)


class MaxPooling(Pooling):
    def forward(self, h: Tensor, graph: Structure) -> Tensor:
        places = tensor(graph.graph, h)[:, None].expand_as(h)
        return h.new_zeros(graph.graphs, h.shape[1]).scatter_reduce(0, places, h, "amax", include_self=False)

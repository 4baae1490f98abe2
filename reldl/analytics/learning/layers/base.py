"""What every layer takes and gives."""

from collections.abc import Callable
from functools import cache
from typing import ClassVar

from torch import Tensor, nn, zeros

from reldl.analytics.learning.features import Input, Project
from reldl.analytics.learning.sparse import Operator
from reldl.analytics.learning.structure import Structure
from reldl.inputs.columns import Floats
from reldl.nn.conv.base import scatter_sum
from reldl.nn.rows import tensor

Weights = Callable[[Structure], Floats]


class Layer(nn.Module):
    """Maps nodes [nodes, width] to [nodes, channels]. The network adds the activation.

    A layer starts with a linear map, so that wide, sparse features are narrow before they travel. Where edges have
    columns e, the message W h_u along an edge becomes W h_u + U e_uv.
    """

    maps: ClassVar[int] = 1
    """How many linear maps of its input it needs. They are computed side by side."""

    def __init__(self, width: int, channels: int, edge_width: int = 0, dropout: float = 0.0) -> None:
        super().__init__()
        self.project = Project(width, self.maps * channels, dropout)
        self.edge = Project(edge_width, channels) if edge_width else None
        self.bias = nn.Parameter(zeros(channels))
        self.dropout = dropout
        self.build(channels)

    def build(self, channels: int) -> None:
        """Add the layer's own weights."""

    def forward(self, x: Input, graph: Structure) -> Tensor:
        return self.combine(self.project(x), graph) + self.bias

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        """From the mapped input [nodes, maps * channels] to [nodes, channels]."""
        raise NotImplementedError

    def messages(self, h: Tensor, graph: Structure) -> Tensor:
        """[edges, channels]"""
        sent = h.index_select(0, tensor(graph.source, h))
        return sent if self.edge is None else sent + self.edge(graph.edge_features)

    def gather(self, h: Tensor, graph: Structure, weights: Weights) -> Tensor:
        """[nodes, channels], the weighted sum of the messages that arrive at each."""
        if self.edge is None:
            return graph.kept(_operator(weights))(h)
        weighed = self.messages(h, graph) * tensor(graph.kept(weights), h)[:, None]
        return scatter_sum(weighed, tensor(graph.target, h), graph.size)


def plain_weights(graph: Structure) -> Floats:
    return graph.weight


@cache
def _operator(weights: Weights) -> Callable[[Structure], Operator]:
    return lambda graph: Operator(graph.matrix(weights(graph)))

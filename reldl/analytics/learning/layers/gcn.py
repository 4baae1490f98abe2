"""The graph convolution, and its variants. Each maps [nodes, width] to [nodes, channels]; d is a node's degree."""

import torch
from torch import Tensor, nn

from reldl.analytics.learning.layers.base import Layer, plain_weights
from reldl.analytics.learning.structure import Structure, kipf_weights
from reldl.nn.rows import tensor


class GCN(Layer):
    """Kipf and Welling 2017, Semi-Supervised Classification with Graph Convolutional Networks.

    h'_v = sum over u in N(v) and v itself of W h_u / sqrt((d_u + 1) (d_v + 1))
    """

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        return self.gather(h, graph, kipf_weights) + h / tensor(graph.degrees + 1, h)[:, None]


class MeanGCN(Layer):
    """The mean in place of Kipf's normalisation: h'_v = (W h_v + sum_u W h_u) / (d_v + 1)."""

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        return (self.gather(h, graph, plain_weights) + h) / tensor(graph.degrees + 1, h)[:, None]


class DiagonalGCN(Layer):
    """Diagonal enhancement (Chiang et al. 2019, Cluster-GCN), with a learned share for the node itself.

    h'_v = ((1 + lambda) W h_v + sum_u W h_u) / (d_v + 1)
    """

    def build(self, channels: int) -> None:
        self.extra = nn.Parameter(torch.ones(()))

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        total = self.gather(h, graph, plain_weights) + (1 + self.extra) * h
        return total / tensor(graph.degrees + 1, h)[:, None]


class ResidualGCN(GCN):
    """A way round the neighbours (Kipf and Welling 2017, appendix B): h'_v = GCN(h)_v + W h_v."""

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        return super().combine(h, graph) + h


class MaxGCN(Layer):
    """Max pooling (Hamilton et al. 2017): h'_v = the maximum, by channel, of W h_u over N(v) and v itself."""

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        messages = self.messages(h, graph)
        return h.scatter_reduce(0, tensor(graph.target, h)[:, None].expand_as(messages), messages, "amax")

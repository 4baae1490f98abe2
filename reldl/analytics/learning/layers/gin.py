import torch
from torch import Tensor, nn

from reldl.analytics.learning.layers.base import Layer, plain_weights
from reldl.analytics.learning.structure import Structure
from reldl.nn.conv.base import scatter_sum
from reldl.nn.rows import tensor


class GIN(Layer):
    """Xu et al. 2019, How Powerful are Graph Neural Networks?

    h'_v = MLP((1 + epsilon) h_v + sum_u h_u), from [nodes, width] to [nodes, channels]. The MLP's first map is
    applied before the sum, which gives the same. With edge columns, a message is ReLU(W h_u + U e_uv), as in Hu et
    al. 2020, Strategies for Pre-training Graph Neural Networks.
    """

    def build(self, channels: int) -> None:
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.inner_bias = nn.Parameter(torch.empty(channels).uniform_(-0.5, 0.5))
        self.rest = nn.Sequential(nn.LayerNorm(channels), nn.ReLU(), nn.Linear(channels, channels, bias=False))

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        if self.edge is None:
            total = self.gather(h, graph, plain_weights)
        else:
            messages = self.messages(h, graph).relu() * tensor(graph.weight, h)[:, None]
            total = scatter_sum(messages, tensor(graph.target, h), graph.size)
        return self.rest((1 + self.epsilon) * h + total + self.inner_bias)

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from reldl.analytics.learning.layers.base import Layer
from reldl.analytics.learning.sparse import drop
from reldl.analytics.learning.structure import Structure
from reldl.nn.conv.base import HEADS, attend, by_head
from reldl.nn.rows import tensor


class GAT(Layer):
    """Velickovic et al. 2018, Graph Attention Networks. For each of four heads, which are joined:

    h'_v = sum over u in N(v) and v itself of softmax_u(LeakyReLU(a . W h_u + b . W h_v)) W h_u

    From [nodes, width] to [nodes, channels]. In training, dropout hides some messages after the softmax.
    """

    def build(self, channels: int) -> None:
        self.sender = nn.Parameter(nn.init.xavier_uniform_(torch.empty(HEADS, channels // HEADS)))
        self.receiver = nn.Parameter(nn.init.xavier_uniform_(torch.empty(HEADS, channels // HEADS)))

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        target = tensor(np.concatenate([graph.target, np.arange(graph.size)]), h)
        values = by_head(torch.cat([self.messages(h, graph), h]))
        scores = (values * self.sender).sum(-1) + (by_head(h) * self.receiver).sum(-1).index_select(0, target)
        weights = torch.cat([tensor(graph.weight, h), h.new_ones(graph.size)])
        if self.training:
            values = values * drop(torch.ones_like(scores), self.dropout / 2)[..., None]
        return attend(functional.leaky_relu(scores, 0.2), values, weights, target, graph.size)

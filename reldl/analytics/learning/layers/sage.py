from torch import Tensor

from reldl.analytics.learning.layers.base import Layer
from reldl.analytics.learning.structure import Structure, mean_weights


class SAGE(Layer):
    """Hamilton, Ying and Leskovec 2017, Inductive Representation Learning on Large Graphs.

    h'_v = W_1 h_v + mean over u in N(v) of W_2 h_u, from [nodes, width] to [nodes, channels].
    """

    maps = 2

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        own, sent = h.chunk(2, dim=1)
        return own + self.gather(sent, graph, mean_weights)

from torch import Tensor

from reldl.analytics.learning.layers.base import Layer
from reldl.analytics.learning.structure import Structure


class Own(Layer):
    """No messages at all: h'_v = W h_v, from [nodes, width] to [nodes, channels]. It shows what the edges add."""

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        return h

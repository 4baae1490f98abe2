import numpy as np
from torch import Tensor, nn

from reldl.analytics.learning.layers.gin import GIN
from reldl.analytics.learning.structure import Structure
from reldl.analytics.structure.closed_walks import LENGTHS, closed_walks
from reldl.inputs.columns import Floats
from reldl.nn.rows import tensor


class IdentityAware(GIN):
    """You et al. 2021, Identity-aware Graph Neural Networks, in the paper's fast form.

    Marking a node within its own neighbourhood lets it count the walks that return to it, diag(A^k). Here those are
    given: h' = GIN(W h + U log(1 + walks)), from [nodes, width] and [nodes, lengths] to [nodes, channels].
    """

    def build(self, channels: int) -> None:
        super().build(channels)
        self.walks = nn.Linear(len(LENGTHS), channels, bias=False)

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        return super().combine(h + self.walks(tensor(graph.of_nodes(_returns), h)), graph)


def _returns(graph: Structure) -> Floats:
    return (np.log1p(closed_walks(graph.adjacency.astype(np.float64), 0).clip(0)) / 8).astype(np.float32)

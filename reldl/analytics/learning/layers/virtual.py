from torch import Tensor, nn

from reldl.analytics.learning.sparse import Operator
from reldl.analytics.learning.structure import Structure
from reldl.nn.rows import tensor


class VirtualNode(nn.Module):
    """Gilmer et al. 2017, Neural Message Passing for Quantum Chemistry: one more node, joined to all of its graph.

    h'_v = h_v + MLP(mean of h_u over v's graph), on [nodes, channels]. Any two nodes are then two hops apart.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.update = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels))

    def forward(self, h: Tensor, graph: Structure) -> Tensor:
        return h + self.update(graph.kept(averaging)(h)).index_select(0, tensor(graph.graph, h))


def averaging(graph: Structure) -> Operator:
    """[graphs, nodes]"""
    return Operator(graph.members.multiply(1 / graph.members.sum(axis=1).clip(1)[:, None]))

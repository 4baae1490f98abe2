import numpy as np
import torch
from scipy.sparse import csgraph
from torch import Tensor, nn

from reldl.analytics.learning.layers.gcn import GCN
from reldl.analytics.learning.structure import Structure
from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.nn.rows import tensor

SETS = 32
WIDTH = 8
"""Channels in a message from an anchor."""


class PositionAware(GCN):
    """You, Ying and Leskovec 2019, Position-aware Graph Neural Networks.

    Each of 32 random anchor sets sends node v a message from its nearest member a, which is d hops away:

    m_vs = ReLU(W_1 h_v + (W_2 h_a + c) / (d + 1)) and z_vs = w . m_vs + 1 / (d + 1)
    h'_v = GCN(h)_v + W_3 [z_v, mean_s m_vs]

    z [nodes, sets] says where v is, so nodes with the same surroundings differ. The result is [nodes, channels].
    """

    def build(self, channels: int) -> None:
        self.own, self.anchor = nn.Linear(channels, WIDTH), nn.Linear(channels, WIDTH)
        self.place, self.out = nn.Linear(WIDTH, 1), nn.Linear(SETS + WIDTH, channels, bias=False)

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        nearest, closeness = (tensor(part, h) for part in graph.kept(anchors))
        sent = self.anchor(h).index_select(0, nearest.flatten()).unflatten(0, nearest.shape)
        messages = (self.own(h)[:, None] + sent * closeness[..., None]).relu()
        position = self.place(messages)[..., 0] + closeness
        return super().combine(h, graph) + self.out(torch.cat([position, messages.mean(dim=1)], dim=1))


def anchors(graph: Structure) -> tuple[Rows, Floats]:
    """For each node and set, the nearest anchor and 1 / (hops + 1), which is 0 if there is no path.

    Sets have 1, 2, 4 and so on up to half of the nodes, as in Bourgain's embedding.
    """
    rng, sizes = np.random.default_rng(0), max(int(np.log2(max(graph.size, 1))), 1)
    nearest, closeness = np.zeros((graph.size, SETS), np.int64), np.zeros((graph.size, SETS), np.float32)
    links = graph.linked.astype(np.float64)
    links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    for column in range(SETS):
        members = rng.choice(graph.size, 2 ** (column % sizes), replace=False)
        hops, _, found = csgraph.dijkstra(links, indices=members, min_only=True, return_predecessors=True)
        nearest[:, column], closeness[:, column] = found.clip(0), 1 / (hops + 1)
    return nearest, closeness

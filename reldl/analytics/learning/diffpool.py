import torch
from torch import Tensor, nn

from reldl.analytics.learning.layers.sage import SAGE
from reldl.analytics.learning.pooling import Pooling
from reldl.analytics.learning.sparse import Operator
from reldl.analytics.learning.structure import Structure
from reldl.nn.conv.base import scatter_sum
from reldl.nn.rows import tensor

CLUSTERS = 6


class DiffPool(Pooling):
    """Ying et al. 2018, Hierarchical Graph Representation Learning with Differentiable Pooling.

    S = softmax(SAGE(h)) [nodes, clusters] makes each graph a smaller one, with nodes S^T h [clusters, channels] and
    edges S^T A S. That passes one round of messages, and is summed to [graphs, channels]. Penalties on |A - S S^T|
    and on the entropy of S keep neighbours together, in one cluster each.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.assign = SAGE(channels, CLUSTERS)
        self.own, self.sent = nn.Linear(channels, channels), nn.Linear(channels, channels, bias=False)

    def forward(self, h: Tensor, graph: Structure) -> Tensor:
        shares = self.assign(h, graph).softmax(dim=1)
        x, edges, misfit = coarsen(h, shares, graph)
        pairs = tensor(graph.members.sum(axis=1) ** 2, h)
        entropy = -(shares * (shares + 1e-12).log()).sum(dim=1).mean()
        self.penalty = (misfit / pairs).mean() + 0.1 * entropy
        mean = edges @ x / edges.sum(dim=2, keepdim=True).clamp_min(1)
        return (self.own(x) + self.sent(mean)).relu().sum(dim=1)


def coarsen(h: Tensor, shares: Tensor, graph: Structure) -> tuple[Tensor, Tensor, Tensor]:
    """For each graph, S^T h, S^T A S and |A - S S^T|^2.

    PyG's `dense_diff_pool` pads A to [graphs, nodes, nodes]. Here it stays sparse, since the last of the three is
    |A|^2 - 2 trace(S^T A S) + |S^T S|^2.
    """

    def pooled(values: Tensor) -> Tensor:
        return scatter_sum(shares[:, :, None] * values[:, None], tensor(graph.graph, h), graph.graphs)

    edges = pooled(Operator(graph.adjacency)(shares))
    squares = scatter_sum(tensor(graph.weight**2, h), tensor(graph.graph[graph.target], h), graph.graphs)
    return pooled(h), edges, squares - 2 * torch.einsum("gii->g", edges) + pooled(shares).square().sum(dim=(1, 2))

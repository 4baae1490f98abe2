"""GraphSAGE: Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs" (2017)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from reldl.nn.conv.base import Convolution, Neighbors, edges


class SumSage(Convolution):
    """W x_i + b + sum_r W_r sum_j x_j, over the neighbours j in each relation r.

    A sampled row has one edge, so weighing the row weighs its edge, which PyG's layer cannot do itself.
    """

    reduction = "sum"

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        self.root = nn.Linear(channels, channels)
        self.convs = nn.ModuleList(
            SAGEConv(channels, channels, self.reduction, root_weight=False, bias=False) for _ in range(relations)
        )

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        out = self.root(x)
        for conv, neighbors in zip(self.convs, relations, strict=True):
            out = out + conv((self.messages(neighbors), x), edges(neighbors.target))
        return out

    def messages(self, neighbors: Neighbors) -> Tensor:
        return neighbors.weighed(neighbors.x)


class MeanSage(SumSage):
    """W x_i + b + sum_r W_r mean_j x_j."""

    def messages(self, neighbors: Neighbors) -> Tensor:
        return neighbors.x * neighbors.shares()


class MaxSage(SumSage):
    """W x_i + b + sum_r W_r max_j relu(x_j). No message is below 0, so a row of weight 0 never decides."""

    reduction = "max"

    def messages(self, neighbors: Neighbors) -> Tensor:
        return neighbors.weighed(neighbors.x.relu())

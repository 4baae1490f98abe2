"""HGT: Hu, Dong, Wang and Sun, "Heterogeneous Graph Transformer" (2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from reldl.nn.conv.base import HEADS, Convolution, Neighbors, attend, by_head


class HGT(Convolution):
    """A gelu(sum_j a_j V_r x_j M_r) for each head, with a = softmax of mu_r (K_r x_j T_r) . Q x_i / sqrt(width).

    One softmax spans the neighbours j of all relations r. The paper's residual is the network's `skip`, and its
    relative time is in each row's embedding. PyG's layer cannot weigh a term of the softmax.
    """

    def __init__(self, channels: int, relations: int) -> None:
        super().__init__(channels, relations)
        identities = torch.eye(channels // HEADS).repeat(relations, HEADS, 1, 1)
        self.query = nn.Linear(channels, channels)
        self.keys = nn.ModuleList(nn.Linear(channels, channels) for _ in range(relations))
        self.values = nn.ModuleList(nn.Linear(channels, channels) for _ in range(relations))
        self.key_maps = nn.Parameter(identities.clone())
        self.value_maps = nn.Parameter(identities.clone())
        self.priors = nn.Parameter(torch.ones(relations, HEADS))
        self.out = nn.Linear(channels, channels)

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        queries, scores, values = by_head(self.query(x)), [], []
        for r, neighbors in enumerate(relations):
            keys = torch.einsum("nhd,hde->nhe", by_head(self.keys[r](neighbors.x)), self.key_maps[r])
            scores.append((keys * queries[neighbors.target]).sum(2) * self.priors[r] / keys.shape[2] ** 0.5)
            values.append(torch.einsum("nhd,hde->nhe", by_head(self.values[r](neighbors.x)), self.value_maps[r]))
        weights, target = torch.cat([n.weights for n in relations]), torch.cat([n.target for n in relations])
        return self.out(functional.gelu(attend(torch.cat(scores), torch.cat(values), weights, target, len(x))))

"""A graph transformer, after Dwivedi and others, "Relational Graph Transformer" (2025), without its global tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from reldl.nn.conv.base import Convolution, Neighbors, attend, by_head

FREQUENCIES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)


class GraphTransformer(Convolution):
    """Self-attention among an example and all its sampled rows, however many hops away.

    A row's token is x_j + E[its table] + F[its hops] + G [sin, cos](f age_j). In the first block every token
    attends to every other. In the second only the example's own does, since nothing reads the others.
    """

    whole_tree = True

    def __init__(self, channels: int, relations: int, types: Sequence[int] = (), hops: Sequence[int] = ()) -> None:
        """For each relation, `types` numbers its table (0 is the example's) and `hops` counts the steps to it."""
        super().__init__(channels, relations)
        self.types, self.hops = list(types or range(1, relations + 1)), list(hops or [1] * relations)
        self.type_encodings = nn.Parameter(0.1 * torch.randn(max(self.types, default=0) + 1, channels))
        self.hop_encodings = nn.Parameter(0.1 * torch.randn(max(self.hops, default=0) + 1, channels))
        self.time_encoding = nn.Parameter(0.05 * torch.randn(2 * len(FREQUENCIES), channels))
        self.first, self.second = _Block(channels), _Block(channels)

    def forward(self, x: Tensor, relations: Sequence[Neighbors]) -> Tensor:
        targets, parts = len(x), [x + self.type_encodings[0] + self.hop_encodings[0]]
        for table, hops, neighbors in zip(self.types, self.hops, relations, strict=True):
            parts.append(neighbors.x + (self.type_encodings[table] + self.hop_encodings[hops]))
            if neighbors.ages is not None:
                angles = neighbors.ages[:, None] * x.new_tensor(FREQUENCIES)
                parts[-1] = parts[-1] + torch.cat([angles.sin(), angles.cos()], dim=1) @ self.time_encoding
        tokens = torch.cat(parts)
        owner = torch.cat([torch.arange(targets, device=x.device), *(n.target for n in relations)])
        weights = torch.cat([x.new_ones(targets), *(n.weights for n in relations)])

        tokens = self.first.finish(tokens, _among_all(self.first.project(tokens), weights, owner))
        queries, keys, values = self.second.project(tokens)
        scores = (queries[owner] * keys).sum(2) / keys.shape[2] ** 0.5
        return self.second.finish(tokens[:targets], attend(scores, values, weights, owner, targets))


class _Block(nn.Module):
    """A pre-norm transformer block, in the two halves that come before and after its attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(channels), nn.Linear(channels, 3 * channels)
        self.out = nn.Linear(channels, channels)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, channels)
        )

    def project(self, tokens: Tensor) -> list[Tensor]:
        return [by_head(part) for part in self.qkv(self.norm(tokens)).chunk(3, dim=1)]

    def finish(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.out(attended)
        return tokens + self.mlp(tokens)


def _among_all(projected: Sequence[Tensor], weights: Tensor, owner: Tensor) -> Tensor:
    """Attention among the tokens of each owner. Owners of like size are padded together, so little work is lost."""
    order, sizes = owner.argsort(stable=True), owner.bincount()
    starts, groups = sizes.cumsum(0) - sizes, sizes.float().log2().ceil()
    bias, out = weights.clamp_min(1e-30).log(), torch.zeros_like(projected[0])
    for group in groups.unique():
        members = groups == group
        places = torch.arange(int(sizes[members].max()), device=owner.device)
        real = places < sizes[members, None]
        index = order[starts[members, None] + places * real]
        queries, keys, values = (
            part.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2) for part in projected
        )
        mask = bias[index].masked_fill(~real, -torch.inf)[:, None, None]
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
        out = out.index_copy(0, index[real], attended.transpose(1, 2)[real])
    return out.flatten(1)

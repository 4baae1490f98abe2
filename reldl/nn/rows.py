"""Embeds one level's rows from their columns, ages and ranks."""

from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from reldl.inputs.batches import Batch, Layout


class RowEmbedding(nn.Module):
    """W [dense, position] + the weighted sum of the row's token embeddings. Shape: [rows, channels]."""

    def __init__(self, width: int, tokens: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, channels) / max(width, 4) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(channels))
        # Small at first, so that a token that training seldom meets adds next to nothing.
        self.tokens = nn.Parameter(0.02 * torch.randn(tokens, channels))

    @classmethod
    def of(cls, layout: Layout, table: str, channels: int) -> Self:
        encoder = layout.tables[table]
        return cls(encoder.width + layout.position_width(table), encoder.tokens, channels)

    def forward(self, batch: Batch) -> Tensor:
        columns = batch.columns
        dense = tensor(np.concatenate([columns.dense, batch.positions], axis=1), self.weight)
        embedded = torch.addmm(self.bias, dense, self.weight)
        if columns.bags is None or columns.bag_of_row is None:
            return embedded
        bags = nn.functional.embedding_bag(
            tensor(columns.bags.indices, dense),
            self.tokens,
            tensor(columns.bags.indptr, dense),
            mode="sum",
            per_sample_weights=tensor(columns.bags.data, dense),
            include_last_offset=True,
        )
        return embedded + bags.index_select(0, tensor(columns.bag_of_row, dense))


def tensor(array: NDArray[np.generic], like: Tensor) -> Tensor:
    """An array on the device of `like`: floats in its precision, integers as indices."""
    return torch.from_numpy(array).to(like.device, like.dtype if array.dtype.kind == "f" else torch.int64)

"""Embeds one level's rows from their columns, ages and ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from reldl.inputs.batches import Batch, Layout


@dataclass(frozen=True)
class MaskedBatch(Batch):
    """A level whose inputs are scaled by masks from 0 to 1. Explanations learn them, or take gradients in them."""

    dense_mask: Tensor
    """[rows, dense + position]"""
    token_mask: Tensor | None
    """One for each token of each bag."""
    row_mask: Tensor | None
    """[rows], for a history. At 0, it is as if the row had not been sampled."""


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
        masked = batch if isinstance(batch, MaskedBatch) else None
        embedded = torch.addmm(self.bias, dense if masked is None else dense * masked.dense_mask, self.weight)
        if columns.bags is None or columns.bag_of_row is None:
            return embedded
        weights = tensor(columns.bags.data, dense)
        bags = nn.functional.embedding_bag(
            tensor(columns.bags.indices, dense),
            self.tokens,
            tensor(columns.bags.indptr, dense),
            mode="sum",
            per_sample_weights=weights if masked is None or masked.token_mask is None else weights * masked.token_mask,
            include_last_offset=True,
        )
        return embedded + bags.index_select(0, tensor(columns.bag_of_row, dense))


def tensor(array: NDArray[np.generic], like: Tensor) -> Tensor:
    """An array on the device of `like`: floats in its precision, integers as indices."""
    return torch.from_numpy(array).to(like.device, like.dtype if array.dtype.kind == "f" else torch.int64)

"""A constant sparse matrix that multiplies tensors."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from reldl.nn.rows import tensor


class Operator:
    """M x, for M [rows, columns] and x [columns, channels].

    The transpose is kept, so a gradient costs as much as a product. Gathering and scattering, as PyG's layers do
    without their add-ons, would write out a message for each entry, and they take no sparse features.
    """

    def __init__(self, matrix: sparse.sparray) -> None:
        self.matrix = sparse.csr_array(matrix, dtype=np.float32)
        self._own = self.matrix.indices.astype(np.int64), self.matrix.indptr.astype(np.int64)

    def __call__(self, x: Tensor, dropout: float = 0.0) -> Tensor:
        values = tensor(self.matrix.data, x)
        if dropout:
            values = drop(values, dropout)
        return _Product.apply(x, values, self)

    @cached_property
    def _transposed(self) -> tuple[NDArray[np.int64], ...]:
        """The transpose's indices and offsets, and where each of its values is in the matrix."""
        places = sparse.csr_array((np.arange(self.matrix.nnz), *self._own), shape=self.matrix.shape).tocsc()
        return tuple(part.astype(np.int64) for part in (places.indices, places.indptr, places.data))


def drop(x: Tensor, share: float) -> Tensor:
    """Dropout, from uniform numbers: on a CPU they are drawn several times faster than torch's own."""
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, values: Tensor, operator: Operator) -> Tensor:
        ctx.values, ctx.operator = values, operator
        return _multiply(*operator._own, values, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        indices, offsets, places = ctx.operator._transposed
        return _multiply(indices, offsets, ctx.values[tensor(places, gradient)], gradient), None, None


def _multiply(indices: NDArray[np.int64], offsets: NDArray[np.int64], values: Tensor, x: Tensor) -> Tensor:
    return functional.embedding_bag(
        tensor(indices, x),
        x.detach().contiguous(),
        tensor(offsets, x),
        mode="sum",
        per_sample_weights=values,
        include_last_offset=True,
    )

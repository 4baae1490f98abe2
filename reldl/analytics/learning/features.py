"""Rows as a network reads them, and the linear map that starts every layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from reldl.analytics.learning.sparse import Operator, drop
from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.nn.rows import tensor


@dataclass(frozen=True)
class Features:
    dense: Floats
    """[rows, numbers]"""
    bags: sparse.csr_array
    """[rows, tokens]"""

    @classmethod
    def of(cls, matrix: np.ndarray | sparse.sparray) -> "Features":
        rows = matrix.shape[0]
        if sparse.issparse(matrix):
            return cls(np.empty((rows, 0), np.float32), sparse.csr_array(matrix, dtype=np.float32))
        return cls(np.asarray(matrix, np.float32), sparse.csr_array((rows, 0), dtype=np.float32))

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Rows) -> "Features":
        return Features(self.dense[rows], self.bags[rows])

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.bags.shape[1]

    @cached_property
    def operator(self) -> Operator:
        return Operator(self.bags)

    def beside(self, other: "Features") -> "Features":
        return Features(np.hstack([self.dense, other.dense]), sparse.hstack([self.bags, other.bags], format="csr"))

    def mixed(self, matrix: sparse.sparray) -> "Features":
        """M X: each new row is a weighted sum of these."""
        matrix = sparse.csr_array(matrix, dtype=np.float32)
        return Features(matrix @ self.dense, matrix @ self.bags)


Input = Features | Tensor


class Project(nn.Module):
    """dropout(x) W, from features or a tensor [rows, width] to [rows, channels]. Bags stay sparse."""

    def __init__(self, width: int, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, channels)))
        self.dropout = dropout

    def forward(self, x: Input) -> Tensor:
        share = self.dropout if self.training else 0.0
        if isinstance(x, Tensor):
            return drop(x, share) @ self.weight
        numbers = x.dense.shape[1]
        out = tensor(x.dense, self.weight) @ self.weight[:numbers]
        if not x.bags.shape[1]:
            return out
        # Dropout suits a bag of many words. A lone number or category would be lost, with nothing to stand in for it.
        return out + x.operator(self.weight[numbers:], share if x.bags.nnz > 8 * len(x) else 0.0)

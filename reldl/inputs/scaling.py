"""Aggregates as a network takes them: each one's rank among the training examples, and its size."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from reldl.graph.kernels import kernel
from reldl.inputs.columns import Floats

POINTS = 17


class Scaler(BaseModel):
    columns: list[int]
    quantiles: list[list[float]]
    """For each column, at evenly spaced shares from 0 to 1. The ends leave out outliers."""

    @classmethod
    def fit(cls, x: Floats, columns: list[int]) -> Self:
        ordered = np.sort(x[np.linspace(0, len(x) - 1, min(len(x), 8192)).astype(np.int64)][:, columns], axis=0)
        last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
        places = np.rint(np.linspace(0.005, 0.995, POINTS)[:, None] * last).astype(np.int64)
        return cls(columns=columns, quantiles=np.nan_to_num(np.take_along_axis(ordered, places, 0)).T.tolist())

    @property
    def width(self) -> int:
        return 2 * len(self.columns)

    def __call__(self, x: Floats) -> NDArray[np.float16]:
        """[examples, width], with zeros for null."""
        out = np.empty((len(x), self.width), dtype=np.float16)
        quantiles, columns = np.array(self.quantiles).reshape(-1, POINTS), np.array(self.columns, dtype=np.int64)
        for start in range(0, len(x), 4096):
            block = np.zeros((len(x[start : start + 4096]), self.width), dtype=np.float32)
            _scale(x[start : start + 4096], columns, quantiles, block)
            out[start : start + 4096] = block
        return out


@kernel
def _scale(x: Floats, columns: NDArray[np.int64], quantiles: NDArray[np.float64], out: Floats) -> None:
    for i in range(len(x)):
        for j in range(len(columns)):
            value, points, below, equal = x[i, columns[j]], quantiles[j], 0, 0
            if np.isnan(value):
                continue
            for k in range(POINTS):
                below, equal = below + (points[k] < value), equal + (points[k] == value)
            rank = below + (equal - 1) / 2
            if not equal and 0 < below < POINTS:
                rank = below - 1 + (value - points[below - 1]) / (points[below] - points[below - 1])
            out[i, 2 * j] = 3.4 * (rank / (POINTS - 1) - 0.5)
            # The size is linear near the median and logarithmic in the tails, so that a total can be carried through.
            spread = max(points[-3] - points[2], (points[-1] - points[0]) / 64, 1e-12) / 2
            size = (value - points[POINTS // 2]) / spread
            out[i, 2 * j + 1] = np.sign(size) * min(np.log1p(abs(size)), 9.0)

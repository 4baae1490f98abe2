"""Where a row stands in a history: how old it is at the cutoff, and how many rows are newer."""

import numpy as np

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.inputs.columns import Floats

_DECAYS = np.array([4, 1, 1 / 4, 1 / 16], dtype=np.float32)
AGE_WIDTH = len(_DECAYS) + 1
RANK_WIDTH = 2
LOG_AGE = 0
"""The column of `encode_ages` that holds the age on a log scale."""


def encode_ages(times: Times, cutoffs: Times, unit: int) -> Floats:
    """Ages in units of the task's horizon: on a log scale, and as decays over four time scales."""
    ages = ((cutoffs - times) / unit).astype(np.float32)[:, None]
    return np.concatenate([np.log(ages + np.float32(0.03)) / 2, 2 * np.exp(-np.minimum(ages * _DECAYS, 30))], axis=1)


def encode_ranks(ranks: Rows) -> Floats:
    places = (ranks + 1).astype(np.float32)
    return np.stack([np.log(places) - 2, 2 / places], axis=1)

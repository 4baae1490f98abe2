"""Vectors for entities and items, from the graph of events as it stands at one cutoff.

They are the leading singular vectors of its normalised adjacency matrix: the directions that repeated graph
convolution converges to (Shen et al., 2021, "How Powerful is Graph Convolution for Recommendation?"). Nothing is
trained, so the scores at a cutoff have never seen that cutoff's labels, and a ranker can learn how far to trust them.
"""

import numpy as np
from scipy.sparse import csr_array

from reldl.inputs.columns import Floats
from reldl.ranking.interactions import Interactions

WIDTH = 32
SWEEPS = 3
HALF_LIFE = 8
"""In horizons."""
MAX_EVENTS = 5_000_000
"""Only so many of the latest count."""


def factorise(interactions: Interactions, cutoff: int) -> tuple[Floats, Floats]:
    """[entities, WIDTH] and [items, WIDTH]. One with no events has zeros."""
    entities, items, times = (part[-MAX_EVENTS:] for part in interactions.until(cutoff))
    of_entities = np.zeros((len(interactions.by_entity.starts) - 1, WIDTH), dtype=np.float32)
    of_items = np.zeros((interactions.item_count, WIDTH), dtype=np.float32)
    if not len(times):
        return of_entities, of_items
    # Only rows with events take part, so that those which come later cannot shift the random start.
    rows, columns = (
        np.bincount(entities, minlength=len(of_entities)) > 0,
        np.bincount(items, minlength=len(of_items)) > 0,
    )
    weights = np.exp2(np.maximum((times - times[-1]) / (HALF_LIFE * interactions.horizon), -20)).astype(np.float32)
    matrix = csr_array((weights, (np.cumsum(rows)[entities] - 1, np.cumsum(columns)[items] - 1)))
    matrix.data = np.sqrt(matrix.data)
    # The mean is added to each degree, or else the leading vectors would each describe one rare item.
    row_scale, column_scale = (np.sqrt(d + d.mean()) for d in (matrix.sum(axis=1), matrix.sum(axis=0)))
    matrix.data /= np.repeat(row_scale, np.diff(matrix.indptr)) * column_scale[matrix.indices]
    left, right = _leading(matrix) if matrix.shape[0] <= matrix.shape[1] else _leading(matrix.T)[::-1]
    of_entities[rows, : left.shape[1]], of_items[columns, : left.shape[1]] = left, right * column_scale[:, None]
    return of_entities, of_items


def _leading(matrix: csr_array) -> tuple[Floats, Floats]:
    """U S and V S of a wide matrix U S V', by subspace iteration from a fixed start."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], WIDTH + 8), dtype=np.float32)
    for _ in range(SWEEPS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    projected = matrix.T @ basis
    squares, turn = (part[..., ::-1][..., :WIDTH] for part in np.linalg.eigh(projected.T @ projected))
    return basis @ turn * np.sqrt(squares.clip(0)), projected @ turn

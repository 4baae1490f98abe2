"""Eigenvectors of the normalised Laplacian, I - D^-1/2 A D^-1/2 (Belkin and Niyogi, 2003)."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from reldl.analytics.views.view import Floats
from reldl.errors import TaskError

MOST_NUMBERS = 20_000_000
"""The limit on a component's nodes times the vectors asked for."""
_DENSE_NODES = 500
_DENSE_ENTRIES = 4_000_000


def laplacian_vectors(symmetric: sparse.csr_array, dim: int, seed: int) -> Floats:
    """Nodes by the `dim` smoothest eigenvectors after the trivial one, of each component by itself.

    Taken over a whole graph, they would do no more than name its components. A component with too few has zeros
    for the rest. The sign is free, so each vector's largest entry is made positive.
    """
    _, component = connected_components(symmetric, directed=False)
    sizes = np.bincount(component)[component]
    if sizes.max() * dim > MOST_NUMBERS:
        raise TaskError(
            f"Laplacian eigenvectors are limited to {MOST_NUMBERS:,} numbers for a component, and {dim} for each of "
            f"{sizes.max():,} nodes are more. Lower --dim, or use --method node2vec."
        )
    degree = symmetric.sum(axis=1)
    scale = sparse.diags_array(np.where(degree > 0, degree, 1) ** -0.5)
    normalised, found = sparse.csr_array(scale @ symmetric @ scale), np.zeros((len(sizes), dim))
    for size in np.unique(sizes[sizes > 1]).tolist():
        nodes = np.flatnonzero(sizes == size)
        members = nodes[np.argsort(component[nodes], kind="stable")].reshape(-1, size)
        dense = size <= max(_DENSE_NODES, 2 * dim + 2)
        together = max(_DENSE_ENTRIES // size**2, 1) if dense else 1
        for low in range(0, len(members), together):
            nodes = members[low : low + together].ravel()
            block = normalised[nodes][:, nodes]
            vectors = _dense(block, size) if dense else _iterative(block, dim + 1, seed)
            vectors = vectors[..., ::-1][..., 1 : dim + 1]
            largest = np.take_along_axis(vectors, np.abs(vectors).round(6).argmax(axis=1, keepdims=True), axis=1)
            found[nodes, : vectors.shape[2]] = (vectors * np.sign(largest)).reshape(len(nodes), -1)
    return found


def _dense(blocks: sparse.csr_array, size: int) -> Floats:
    """Many components of one size at once."""
    entries, stack = blocks.tocoo(), np.zeros((blocks.shape[0], size))
    stack[entries.row, entries.col % size] = entries.data
    return np.linalg.eigh(stack.reshape(-1, size, size))[1]


def _iterative(block: sparse.csr_array, count: int, seed: int) -> Floats:
    start = np.random.default_rng(seed).random(block.shape[0])
    basis = min(2 * count + 30, len(start))
    try:
        return eigsh(block, k=count, which="LA", v0=start, ncv=basis, tol=1e-7, maxiter=500)[1][None]
    except ArpackNoConvergence:
        raise TaskError(
            "The Laplacian's eigenvectors do not settle, as happens on long chains and grids. Use --method node2vec."
        ) from None

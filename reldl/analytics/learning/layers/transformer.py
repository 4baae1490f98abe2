"""A graph transformer, with Laplacian encodings through SignNet."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph, linalg
from torch import Tensor, nn
from torch.nn import functional

from reldl.analytics.learning.layers.gcn import GCN
from reldl.analytics.learning.structure import Structure
from reldl.database.database import Rows
from reldl.errors import ModelError
from reldl.inputs.columns import Floats
from reldl.nn.rows import tensor

EIGENVECTORS = 8
HEADS, HEAD_WIDTH = 2, 8
MAX_NODES = 10_000


class SignNet(nn.Module):
    """Lim et al. 2023, Sign and Basis Invariant Networks for Spectral Graph Representation Learning.

    rho([phi(v_i, lambda_i) + phi(-v_i, lambda_i)] over i), from [nodes, eigenvectors, 2] to [nodes, channels].
    An eigenvector's sign is arbitrary, and makes no difference here.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.phi = nn.Sequential(nn.Linear(2, 8), nn.ReLU())
        self.rho = nn.Sequential(nn.Linear(8 * EIGENVECTORS, 16), nn.ReLU(), nn.Linear(16, channels))

    def forward(self, spectrum: Tensor) -> Tensor:
        return self.rho((self.phi(spectrum) + self.phi(spectrum * spectrum.new_tensor([-1, 1]))).flatten(1))


class Transformer(GCN):
    """Rampasek et al. 2022, Recipe for a General, Powerful, Scalable Graph Transformer.

    With g = W h + SignNet(eigenvectors): h' = GCN(g) + O softmax(Q(g) K(g)^T / sqrt(d)) V(g), from [nodes, width] to
    [nodes, channels]. A node attends to every node of its own graph, so the cost grows with the square of their number.
    """

    def build(self, channels: int) -> None:
        self.encode = SignNet(channels)
        self.qkv = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * HEADS * HEAD_WIDTH))
        self.out = nn.Linear(HEADS * HEAD_WIDTH, channels, bias=False)

    def combine(self, h: Tensor, graph: Structure) -> Tensor:
        seats, longest = graph.kept(_seats)
        h = h + self.encode(tensor(graph.of_nodes(spectrum), h))
        seat, shape = tensor(seats, h), (graph.graphs, longest)
        padded = h.new_zeros(graph.graphs * longest, 3 * HEADS * HEAD_WIDTH).index_copy(0, seat, self.qkv(h))
        query, key, value = padded.view(*shape, 3, HEADS, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        taken = h.new_zeros(len(padded), dtype=torch.bool).index_fill(0, seat, True).view(shape)[:, None, None]
        mixed = functional.scaled_dot_product_attention(query, key, value, None if graph.graphs == 1 else taken)
        return super().combine(h, graph) + self.out(mixed.transpose(1, 2).flatten(0, 1).flatten(1)[seat])


def spectrum(graph: Structure) -> Floats:
    """[nodes, eigenvectors, 2]: entries and eigenvalues of the normalised Laplacian's lowest, after the trivial one.

    Each connected component has its own, with entries of mean square 1. A small one is padded with zeros.
    """
    count, component = csgraph.connected_components(graph.linked, directed=False)
    scale = sparse.diags_array(np.maximum(graph.linked.sum(axis=1), 1).astype(np.float64) ** -0.5)
    order = np.argsort(component, kind="stable")
    normalised = sparse.csr_array(scale @ graph.linked @ scale)[order][:, order]
    ends = np.cumsum(np.bincount(component, minlength=count))
    out = np.zeros((graph.size, EIGENVECTORS, 2), np.float32)
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        if (size := end - start) < 2:
            continue
        block = normalised[start:end, start:end]
        if size <= 400:
            values, vectors = np.linalg.eigh(block.toarray())
        else:
            first = np.random.default_rng(0).random(size)
            values, vectors = linalg.eigsh(block, EIGENVECTORS + 1, which="LA", v0=first, ncv=64, tol=1e-5)
        kept = np.argsort(-values)[1 : EIGENVECTORS + 1]
        out[order[start:end], : len(kept), 0] = vectors[:, kept] * size**0.5
        out[order[start:end], : len(kept), 1] = 1 - values[kept]
    return out


def _seats(graph: Structure) -> tuple[Rows, int]:
    """Each node's place when all graphs are padded to one length, and that length."""
    sizes = np.diff(graph.members.indptr)
    if (longest := int(sizes.max())) > MAX_NODES:
        raise ModelError(
            f"The transformer attends over every pair of a graph's nodes, so it takes at most {MAX_NODES:,}, and "
            f"this has {longest:,}. Use --model gcn --virtual-node, which also reaches across the graph."
        )
    seats = np.empty(graph.size, np.int64)
    starts = np.arange(graph.graphs) * longest - graph.members.indptr[:-1]
    seats[graph.members.indices] = np.arange(graph.size) + np.repeat(starts, sizes)
    return seats, longest

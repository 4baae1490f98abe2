"""Layers against PyG's or a dense formula, and what the expressive ones can tell apart."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg

from reldl.analytics.learning.designs import Design, Encoder
from reldl.analytics.learning.diffpool import coarsen
from reldl.analytics.learning.features import Features
from reldl.analytics.learning.layers import gcn
from reldl.analytics.learning.layers.gat import GAT
from reldl.analytics.learning.layers.gin import GIN
from reldl.analytics.learning.layers.sage import SAGE
from reldl.analytics.learning.layers.transformer import EIGENVECTORS, SignNet
from reldl.analytics.learning.line_graph import line_graph
from reldl.analytics.learning.pooling import MaxPooling, MeanPooling, SumPooling
from reldl.analytics.learning.sparse import Operator
from reldl.analytics.learning.structure import Structure

FIRST, SECOND = np.array([0, 0, 1, 2, 3]), np.array([1, 2, 2, 3, 4])
GRAPH = Structure.undirected(6, FIRST, SECOND)
INDEX = torch.tensor(np.stack([GRAPH.source, GRAPH.target]))
A = torch.tensor(GRAPH.adjacency.toarray())


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(6, 8)


def test_a_sparse_product_and_its_gradient(x):
    matrix = sparse.random_array((4, 6), density=0.5, rng=0, dtype=np.float32)
    ours, dense = Operator(matrix)(x.requires_grad_()), torch.tensor(matrix.toarray()) @ x
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in (ours, dense)))


def test_gcn_variants(x):
    conv, looped = pyg.GCNConv(8, 8), A + torch.eye(6)
    conv.lin.weight.data = torch.eye(8)
    expected = {
        gcn.GCN: conv(x, INDEX),
        gcn.ResidualGCN: conv(x, INDEX) + x,
        gcn.MeanGCN: looped @ x / looped.sum(1, keepdim=True),
        gcn.DiagonalGCN: (looped @ x + x) / looped.sum(1, keepdim=True),
        gcn.MaxGCN: torch.stack([x[row > 0].amax(0) for row in looped]),
    }
    for kind, wanted in expected.items():
        torch.testing.assert_close(kind(8, 8).combine(x, GRAPH), wanted)


def test_sage_gat_and_gin_match_pyg(x):
    ours, theirs = SAGE(8, 4), pyg.SAGEConv(8, 4, bias=False)
    theirs.lin_r.weight.data, theirs.lin_l.weight.data = ours.project.weight.T.chunk(2)
    torch.testing.assert_close(ours(x, GRAPH), theirs(x, INDEX))
    ours, theirs = GAT(8, 8), pyg.GATConv(8, 2, heads=4)
    theirs.lin.weight.data = ours.project.weight.T
    theirs.att_src.data, theirs.att_dst.data = ours.sender[None], ours.receiver[None]
    torch.testing.assert_close(ours(x, GRAPH), theirs(x, INDEX))
    gin = GIN(8, 8)
    theirs = pyg.GINConv(lambda h: gin.rest(h @ gin.project.weight + gin.inner_bias))
    torch.testing.assert_close(gin(x, GRAPH), theirs(x, INDEX))


def test_poolings_match_pyg(x):
    batch, shares = torch.tensor([0, 0, 0, 0, 0, 1]), torch.randn(6, 3)
    graph = Structure.undirected(6, FIRST, SECOND, batch.numpy())
    theirs = {SumPooling: pyg.global_add_pool, MeanPooling: pyg.global_mean_pool, MaxPooling: pyg.global_max_pool}
    for ours, pool in theirs.items():
        torch.testing.assert_close(ours(8)(x, graph), pool(x, batch))
    nodes, edges, misfit = coarsen(x, shares.softmax(1), graph)
    wanted = pyg.dense_diff_pool(x[:5], A[:5, :5], shares[:5], normalize=False)
    torch.testing.assert_close((nodes[:1], edges[:1], misfit[0].sqrt()), wanted[:3])


def test_the_line_graph_links_edges_that_share_an_end():
    graph, features = line_graph(FIRST, SECOND, Features.of(np.arange(6)[:, None]), None, directed=False)
    ends = [{a, b} for a, b in zip(FIRST, SECOND, strict=True)]
    assert graph.adjacency.toarray().tolist() == [[len(a & b) == 1 for b in ends] for a in ends]
    assert features.dense[:, 0].tolist() == (FIRST + SECOND).tolist()


def rings(*sizes):
    starts = np.cumsum([0, *sizes])
    second = np.concatenate([start + np.roll(np.arange(n), 1) for start, n in zip(starts, sizes, strict=False)])
    return Structure.undirected(sum(sizes), np.arange(sum(sizes)), second)


def embedded(model, graph, features=None, **settings):
    torch.manual_seed(0)
    network = Encoder(Design(model, channels=16, **settings), 1, graph).eval()
    return network(Features.of(np.ones((graph.size, 1)) if features is None else features), graph).detach()


@pytest.mark.parametrize("model", ["id-gnn", "transformer"])
def test_a_hexagon_differs_from_two_triangles(model):
    def gap(name):
        return (embedded(name, rings(6)).mean(0) - embedded(name, rings(3, 3)).mean(0)).abs().max()

    assert max(gap("gin"), gap("gcn"), gap("gat")) < 1e-5
    assert gap(model) > 1e-3


def test_anchors_tell_the_two_ends_of_a_path_apart():
    path = Structure.undirected(12, np.arange(11), np.arange(1, 12))
    plain, placed = embedded("gin", path), embedded("p-gnn", path)
    torch.testing.assert_close(plain[0], plain[-1])
    assert (placed[0] - placed[-1]).abs().max() > 1e-2


def test_signnet_ignores_each_eigenvectors_sign():
    network, spectrum = SignNet(8), torch.randn(5, EIGENVECTORS, 2)
    flipped = spectrum.clone()
    flipped[:, ::3, 0] *= -1
    torch.testing.assert_close(network(flipped), network(spectrum))


def test_a_virtual_node_reaches_across_its_graph_and_no_further():
    graph, marked = Structure.undirected(6, FIRST[:1], SECOND[:1], np.array([0, 0, 0, 1, 1, 1])), np.ones((6, 1))
    marked[0] = 9
    for virtual, reached in ((False, 2), (True, 3)):
        change = embedded("gcn", graph, marked, virtual_node=virtual) - embedded("gcn", graph, virtual_node=virtual)
        assert (change.abs().amax(1) > 1e-6).tolist() == [node < reached for node in range(6)]

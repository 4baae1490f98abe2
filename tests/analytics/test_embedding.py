import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reldl import analytics
from reldl.analytics.embedding import laplacian
from reldl.analytics.embedding.walks import random_walks
from reldl.errors import ReldlError
from tests.analytics.networks import view_of, view_of_many


def vectors_of(table):
    return table.filter(like="embedding_").to_numpy()


@pytest.mark.parametrize(
    ("p", "q", "weighted", "directed"),
    [
        (1, 1, False, False),
        (0.25, 4, False, False),
        (4, 0.25, True, False),
        (2, 0.5, True, True),
        (500, 200, True, False),
    ],
)
def test_walks_take_each_step_as_often_as_the_formula_says(p, q, weighted, directed):
    rng = np.random.default_rng(0)
    graph = nx.gnp_random_graph(7, 0.5, seed=4, directed=directed)
    nx.set_edge_attributes(graph, {edge: rng.uniform(1, 5) if weighted else 1.0 for edge in graph.edges}, "weight")
    weights = nx.to_numpy_array(graph)
    copies = nx.to_scipy_sparse_array(nx.disjoint_union_all([graph] * 50))
    walks = np.concatenate(list(random_walks(copies, 10, 40, p=p, q=q)))
    assert (walks >= 0).all()
    walks, seen = walks % 7, np.zeros((7, 7, 7))
    np.add.at(seen, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    bias = np.where(np.eye(7, dtype=bool), 1 / p, np.where(weights > 0, 1, 1 / q))
    chances = weights[None] * bias[:, None]
    expected = chances / chances.sum(axis=2, keepdims=True) * seen.sum(axis=2, keepdims=True)
    assert (np.abs(seen - expected) <= 4 * np.sqrt(expected) + (expected > 0)).all()
    first = np.zeros((7, 7))
    np.add.at(first, (walks[:, 0], walks[:, 1]), 1 / 500)
    assert_allclose(first, weights / weights.sum(axis=1, keepdims=True), atol=0.08)


def test_a_walk_stops_at_a_dead_end():
    (walks,) = random_walks(view_of(nx.DiGraph([(0, 1), (1, 2)])).adjacency, 1, 4, p=2)
    assert sorted(walks.tolist()) == [[0, 1, 2, -1], [1, 2, -1, -1]]


def test_vectors_find_planted_communities_and_follow_the_seed():
    graph = nx.random_partition_graph([25, 25, 25], 0.4, 0.02, seed=0)
    graph.add_node(75)
    view = view_of(graph)
    first, again, other = (vectors_of(analytics.node_embeddings(view, dim=16, q=0.5, seed=seed)) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert not first[75].any()
    distances = np.linalg.norm(first[:75, None] - first[:75], axis=2) + 1e9 * np.eye(75)
    assert (distances.argmin(axis=1) // 25 == np.arange(75) // 25).mean() > 0.95


@pytest.mark.parametrize("dense_nodes", [500, 0])
def test_laplacian_vectors_are_each_components_own(monkeypatch, dense_nodes):
    monkeypatch.setattr(laplacian, "_DENSE_NODES", dense_nodes)
    parts = [nx.connected_watts_strogatz_graph(40, 4, 0.3, seed=seed) for seed in (0, 1)] + [nx.path_graph(2)]
    found = vectors_of(analytics.node_embeddings(view_of(nx.disjoint_union_all(parts)), "laplacian", dim=3))
    for part, vectors in zip(parts[:2], (found[:40], found[40:80]), strict=True):
        _, expected = np.linalg.eigh(nx.normalized_laplacian_matrix(part).toarray())
        assert_allclose(np.abs(vectors.T @ expected[:, 1:4]), np.eye(3), atol=1e-4)
    assert_allclose(found[80:], [[0.5**0.5, 0, 0], [-(0.5**0.5), 0, 0]], atol=1e-6)


def test_anonymous_walks_have_the_right_shares():
    view = view_of_many([nx.path_graph(2), nx.cycle_graph(3), nx.cycle_graph(6), nx.empty_graph(1)])
    edge, triangle, ring, alone = vectors_of(analytics.graph_embeddings(view, "anonymous-walks", walks=1000))
    assert edge.tolist() == [1] + [0] * 51
    assert_allclose(triangle[triangle > 0], [1 / 16] * 16, atol=0.02)
    assert ring[-1] == pytest.approx(1 / 16, abs=0.02)
    assert not alone.any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "deepwalk", "q": 2}, "--q is no setting of deepwalk, only of node2vec"),
        ({"p": 0}, "--p must be from"),
        ({"q": float("nan")}, "--q must be from"),
        ({"method": "nodevec"}, "Did you mean 'node2vec'"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ReldlError, match=message):
        analytics.node_embeddings(view_of(nx.path_graph(3)), **settings)

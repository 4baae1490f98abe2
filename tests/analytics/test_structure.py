from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reldl import analytics
from reldl.analytics.structure import centrality, closed_walks, graphlets, pairs
from reldl.errors import ReldlError
from reldl.notes import collecting
from tests.analytics.networks import in_order, view_of, view_of_many

ORBITS = {
    (1, 1): {1: 0},
    (1, 1, 2): {1: 1, 2: 2},
    (2, 2, 2): {2: 3},
    (1, 1, 2, 2): {1: 4, 2: 5},
    (1, 1, 1, 3): {1: 6, 3: 7},
    (2, 2, 2, 2): {2: 8},
    (1, 2, 2, 3): {1: 9, 2: 10, 3: 11},
    (2, 2, 3, 3): {2: 12, 3: 13},
    (3, 3, 3, 3): {3: 14},
}
"""A connected graph of up to 4 nodes is known by its degrees, and a node's orbit by its own degree."""


def small_parts(graph):
    """The degrees within every connected, induced subgraph of 2 to 4 nodes."""
    for nodes in (nodes for size in (2, 3, 4) for nodes in combinations(graph, size)):
        degrees = {a: sum(graph.has_edge(a, b) for b in nodes) for a in nodes}
        if (shape := tuple(sorted(degrees.values()))) in ORBITS:
            yield shape, degrees


@pytest.mark.parametrize("directed", [False, True])
def test_node_measures_match_networkx(directed):
    parts = [nx.gnp_random_graph(30, 0.15, seed=1, directed=directed)]
    parts += [nx.path_graph(3, create_using=type(parts[0])), nx.empty_graph(1, create_using=type(parts[0]))]
    graph = nx.disjoint_union_all(parts)
    found, plain = analytics.node_features(view_of(graph)), nx.Graph(graph)
    expected = {
        "degree": dict(graph.degree),
        "pagerank": nx.pagerank(graph, tol=1e-12, max_iter=500),
        "eigenvector": nx.eigenvector_centrality(plain, tol=1e-12, max_iter=5000),
        "betweenness": nx.betweenness_centrality(graph),
        "closeness": nx.closeness_centrality(graph),
        "clustering": nx.clustering(plain),
    }
    for name, values in expected.items():
        assert_allclose(found[name], in_order(values), atol=1e-7, err_msg=name)
    for length in range(2, 7):
        walks = np.linalg.matrix_power(nx.to_numpy_array(graph, sorted(graph)), length)
        assert_array_equal(found[f"closed_walks_{length}"], walks.diagonal())


def test_weights_count_in_pagerank_and_eigenvector():
    graph = nx.karate_club_graph()
    found = analytics.node_features(view_of(graph, weight="strength"), "degree, PageRank,eigenvector")
    assert_allclose(found["weighted_degree"], in_order(dict(graph.degree(weight="weight"))))
    assert_allclose(found["pagerank"], in_order(nx.pagerank(graph, tol=1e-12, max_iter=500)), atol=1e-8)
    assert_allclose(found["eigenvector"], in_order(nx.eigenvector_centrality_numpy(graph, "weight")), atol=1e-7)


def test_equal_components_share_the_eigenvector():
    graph = nx.disjoint_union_all([nx.cycle_graph(4), nx.star_graph(4), nx.path_graph(2)])
    expected = nx.eigenvector_centrality(graph, tol=1e-12, max_iter=5000)
    assert_allclose(
        analytics.node_features(view_of(graph), "eigenvector")["eigenvector"], in_order(expected), atol=1e-7
    )


def test_graphlet_degrees_match_brute_force():
    graph, expected = nx.gnp_random_graph(14, 0.45, seed=2), np.zeros((14, 15))
    for shape, degrees in small_parts(graph):
        for node, degree in degrees.items():
            expected[node, ORBITS[shape][degree]] += 1
    assert expected.any(axis=0).all()
    assert_array_equal(analytics.node_features(view_of(graph), "graphlets").iloc[:, 1:], expected)


def test_sampled_measures_say_so_and_are_close(monkeypatch):
    view = view_of(nx.powerlaw_cluster_graph(200, 12, 0.6, seed=0))
    exact = analytics.node_features(view)
    monkeypatch.setattr(centrality, "MOST_SEARCH_STEPS", 500_000)
    monkeypatch.setattr(graphlets, "MOST_STEPS", 30_000)
    monkeypatch.setattr(closed_walks, "MOST_STEPS", 500_000)
    with collecting() as notes:
        sampled = analytics.node_features(view)
    assert sum("sampled" in note for note in notes) == 4
    few = exact["degree"] <= 20
    assert_allclose(sampled["clustering"][few], exact["clustering"][few])
    for name in ("betweenness", "closeness", "clustering", "orbit_3", "orbit_8", "orbit_13", "closed_walks_5"):
        assert not sampled[name].equals(exact[name])
        assert sampled[name].sum() == pytest.approx(exact[name].sum(), rel=0.15), name
        assert sampled[name].corr(exact[name]) > 0.7, name


def test_communities_are_the_planted_ones_and_as_good_as_networkx():
    def found(graph):
        table = analytics.node_features(view_of(graph), "community")
        return [set(ids) for _, ids in table.groupby("community")["id"]]

    planted = nx.random_partition_graph([30, 20, 10], 0.7, 0.02, seed=0)
    assert found(planted) == planted.graph["partition"]
    graph = nx.powerlaw_cluster_graph(300, 2, 0.5, seed=0)
    theirs = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
    assert nx.community.modularity(graph, found(graph)) > theirs - 0.015


def test_pair_measures_match_networkx_and_the_katz_formula(monkeypatch):
    graph = nx.gnp_random_graph(20, 0.15, seed=3)
    asked, view = list(combinations(graph, 2)), view_of(graph)
    frame = pd.DataFrame(asked, columns=["u", "v"])
    found = analytics.pair_features(view, frame)
    assert_array_equal(found["common_neighbors"], [len(nx.common_neighbors(graph, *pair)) for pair in asked])
    assert_allclose(found["jaccard"], [value for *_, value in nx.jaccard_coefficient(graph, asked)])
    assert_allclose(found["adamic_adar"], [value for *_, value in nx.adamic_adar_index(graph, asked)])
    step = nx.to_numpy_array(graph)
    step *= 0.5 / np.linalg.eigvalsh(step)[-1]
    assert_allclose(found["katz"], np.linalg.inv(np.eye(20) - step)[frame["u"], frame["v"]], atol=1e-8)

    monkeypatch.setattr(pairs, "MOST_KATZ_STEPS", 0)
    short = step + step @ step + step @ step @ step
    assert_allclose(analytics.pair_features(view, frame, "katz")["katz"], short[frame["u"], frame["v"]])
    near = [pair for pair in asked if nx.common_neighbors(graph, *pair) and not graph.has_edge(*pair)]
    assert list(analytics.pair_features(view).iloc[:, :2].itertuples(index=False, name=None)) == near


def test_pairs_keep_their_order_and_unknown_nodes_get_nulls():
    found = analytics.pair_features(view_of(nx.path_graph(3)), pd.DataFrame({"x": ["2", "zed", "0"], "y": [0, 1, 1]}))
    assert found["x"].tolist() == ["2", "zed", "0"]
    assert_array_equal(found["jaccard"], [1, np.nan, 0])


def labelled_graphs():
    graphs = [nx.gnp_random_graph(8, 0.4, seed=seed) for seed in range(5)]
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "kind")
    return graphs


def cosines(counts):
    vectors = pd.DataFrame(counts).fillna(0).to_numpy(dtype=float)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T


def test_the_wl_kernel_matches_networkx_hashes():
    graphs, counts = labelled_graphs(), []
    for graph in graphs:
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, node_attr="kind", iterations=2, include_initial_labels=True
        )
        counts.append(Counter(f"{depth} {text}" for texts in hashes.values() for depth, text in enumerate(texts)))
    view = view_of_many(graphs)
    assert_allclose(analytics.graph_kernel(view, node_label="people.kind", rounds=2), cosines(counts))
    vectors = analytics.graph_embeddings(view, node_label="kind", rounds=2).iloc[:, 1:].to_numpy()
    assert_allclose(vectors @ vectors.T, cosines(counts), atol=1e-5)


def test_the_graphlet_kernel_matches_brute_force():
    graphs = labelled_graphs()
    counts = [Counter(str(shape) for shape, _ in small_parts(graph) if len(shape) > 2) for graph in graphs]
    view = view_of_many(graphs)
    assert_allclose(analytics.graph_kernel(view, "graphlet"), cosines(counts))
    table = analytics.graph_features(view)
    assert table["edges"].tolist() == [graph.number_of_edges() for graph in graphs]
    assert table["paws"].tolist() == [count["(1, 2, 2, 3)"] for count in counts]


def test_a_graph_without_edges():
    view = view_of(nx.empty_graph(4), groups=2)
    found = analytics.node_features(view)
    assert_allclose(found["pagerank"], 0.25)
    assert found["community"].tolist() == [0, 1, 2, 3]
    assert not found.drop(columns=["id", "pagerank", "community"]).to_numpy().any()
    assert analytics.pair_features(view).empty
    assert analytics.graph_features(view)["nodes"].tolist() == [4, 0]
    assert_allclose(analytics.graph_kernel(view), [[1, 0], [0, 0]])
    with pytest.raises(ReldlError, match="no edges"):
        analytics.node_embeddings(view)

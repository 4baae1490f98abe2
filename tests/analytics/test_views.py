import networkx as nx
import numpy as np
import pandas as pd
import pytest

import reldl
from reldl import analytics
from reldl.analytics.views import path
from reldl.errors import ReldlError
from reldl.notes import collecting
from tests.analytics.networks import ID, view_of
from tests.support import database


def edge_weights(view):
    graph = view.to_networkx()
    return {(a, b) if view.directed else tuple(sorted((a, b))): w for a, b, w in graph.edges(data="weight")}


def key_to(table, column):
    return {"columns": column, "table": table}


def shop():
    tables = {
        "customers": {"id": ["ann", "bob", "cy", "di"], "referrer": [None, "ann", "ann", "bob"]},
        "products": {"id": [2**60 + 1, 2**60 + 2]},
        "orders": {
            "id": [1, 2, 3, 4],
            "customer": ["ann", "ann", "bob", "cy"],
            "at": pd.to_datetime(["2024-01-01 10:00", "2024-01-02 10:00", "2024-01-03 10:00", "2024-02-01 10:00"]),
        },
        "order-lines": {
            "order": [1, 2, 2, 3, 4],
            "product": [2**60 + i for i in (1, 1, 2, 1, 2)],
            "n": [1, 2, 3, 4, 5],
        },
    }
    schema = {
        "customers": {
            "primary_key": "id",
            "static": True,
            "foreign_keys": [key_to("customers", "referrer")],
            "columns": {"id": ID, "referrer": ID},
        },
        "products": {"primary_key": "id", "static": True, "columns": {"id": ID}},
        "orders": {
            "primary_key": "id",
            "time_column": "at",
            "foreign_keys": [key_to("customers", "customer")],
            "columns": {"id": ID, "customer": ID, "at": "date"},
        },
        "order-lines": {
            "time_from": "order",
            "foreign_keys": [key_to("orders", "order"), key_to("products", "product")],
            "columns": {"order": ID, "product": ID, "n": "number"},
        },
    }
    return database(tables, schema)


def test_loops_go_and_duplicates_merge():
    graph = nx.MultiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 3}), (1, 1), (1, 2, {"weight": 0})])
    graph.add_node(3)
    with collecting() as notes:
        plain = view_of(graph)
    assert edge_weights(plain) == {(0, 1): 1, (1, 2): 1}
    assert plain.keys["id"].tolist() == [0, 1, 2, 3]
    assert "1 self-loop" in notes[0]
    assert "1 row(s) of ties repeat" in notes[1]
    assert edge_weights(view_of(graph, weight="count")) == {(0, 1): 2, (1, 2): 1}
    assert edge_weights(view_of(graph, weight="TIES.Strength")) == {(0, 1): 5}


def test_exports_agree():
    view = view_of(nx.DiGraph([(0, 1, {"weight": 2}), (2, 1, {"weight": 3})]), weight="strength", ends="b,a")
    assert view.to_scipy().toarray().tolist() == [[0, 0, 0], [2, 0, 3], [0, 0, 0]]
    assert edge_weights(view) == {(1, 0): 2, (1, 2): 3}
    data = view.to_pyg()
    assert (data.edge_index.tolist(), data.edge_weight.tolist(), data.num_nodes) == ([[1, 1], [0, 2]], [2, 3], 3)


def test_a_table_that_refers_to_itself():
    view = analytics.view(shop(), "Customers", directed=True)
    assert set(edge_weights(view)) == {("bob", "ann"), ("cy", "ann"), ("di", "bob")}


def test_a_bare_edge_list_in_mixed_types():
    edges = pd.DataFrame({"from": ["1", "x", "2", "x"], "to": [2.0, 1.0, None, 2.0]})
    assert set(edge_weights(analytics.view({"e": edges}, "e", directed=True))) == {("1", "2"), ("x", "1"), ("x", "2")}


def test_plain_columns_of_two_kinds_stay_apart():
    view = analytics.view({"e": pd.DataFrame({"user": [1, 1, 2], "film": [1, 2, 2]})}, "e", bipartite=True)
    assert (view.size, view.edge_count) == (4, 3)


def test_a_path_fills_its_gaps_and_keeps_large_keys():
    view = analytics.view(shop(), "customers-orders-products", weight="order-lines.n")
    one, two = ("products", 2**60 + 1), ("products", 2**60 + 2)
    ann, bob, cy = (("customers", name) for name in ("ann", "bob", "cy"))
    assert edge_weights(view) == {(ann, one): 3, (ann, two): 3, (bob, one): 4, (cy, two): 5}
    assert list(view.keys.columns) == ["table", "customers_id", "products_id"]
    assert view.keys["products_id"].dropna().tolist() == [2**60 + 1, 2**60 + 2]


def test_a_projection_counts_shared_neighbours_as_of_a_time():
    def projected(edges="customers-products", **how):
        return edge_weights(analytics.view(shop(), edges, weight="count", **how))

    assert projected(project="customers") == {("ann", "bob"): 1, ("ann", "cy"): 1}
    assert projected(project="customers", at="2024-01-03T10:00") == {("ann", "bob"): 1}
    assert projected(project="products") == {(2**60 + 1, 2**60 + 2): 1}
    assert projected("customers-products-customers") == {("ann", "bob"): 2, ("ann", "cy"): 1}


def test_a_cutoff_on_a_graph_without_time_is_noted():
    with collecting() as notes:
        analytics.view(shop(), "customers-products", at="2024-01-10")
        analytics.view(shop(), "customers", at="2024-01-10")
    assert notes == ["--at may change nothing: customers has no time."]


def test_a_path_through_a_table_with_two_keys():
    db = view_of(nx.DiGraph([(0, 1), (1, 2)])).db
    assert set(edge_weights(analytics.view(db, "people-ties-people", ends="b,a", directed=True))) == {(1, 0), (2, 1)}
    with pytest.raises(ReldlError, match=r"several ways.*--ends"):
        analytics.view(db, "people-ties-people")


def test_a_large_projection_is_refused(monkeypatch):
    monkeypatch.setattr(path, "MOST_PATHS", 7)
    with pytest.raises(ReldlError, match="projection on customers would join 8 pairs"):
        analytics.view(shop(), "customers-products", project="customers")


def test_nothing_after_the_cutoff_changes_a_result():
    rng, cutoff = np.random.default_rng(0), pd.Timestamp("2024-01-20")
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 40 * 24, 200), unit="h")
    ties = pd.DataFrame({"a": rng.integers(60, size=200), "b": rng.integers(60, size=200), "at": times})
    ties["until"] = ties["at"] + pd.Timedelta(days=10)
    schema = {
        "ties": {"valid_from": "at", "valid_to": "until", "columns": {"a": ID, "b": ID, "at": "date", "until": "date"}}
    }
    past = ties[ties["at"] <= cutoff].iloc[::-1]
    views = [analytics.view(database({"ties": rows}, schema), "ties", at=cutoff) for rows in (ties, past)]
    valid = past[(past["until"] > cutoff) & (past["a"] != past["b"])]
    assert set(edge_weights(views[0])) == {tuple(sorted(pair)) for pair in zip(valid["a"], valid["b"], strict=True)}
    for method in (analytics.node_features, analytics.node_embeddings):
        pd.testing.assert_frame_equal(method(views[0]), method(views[1]))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"at": "2024-01-01"}, "ties has no time"),
        ({"ends": "a,a"}, "two different columns"),
        ({"ends": "a,bb"}, "no column 'bb'"),
        ({"weight": "strength"}, "negative or infinite in 1 row"),
        ({"project": "people"}, "two kinds of node"),
        ({"bipartite": True}, "leave --bipartite out"),
    ],
)
def test_mistakes_are_named(how, message):
    with pytest.raises(ReldlError, match=message):
        view_of(nx.Graph([(0, 1, {"weight": -1})]), **how)


def test_more_than_two_columns_need_ends():
    db = reldl.connect({"e": pd.DataFrame({"x": [1, 1, 2], "y": [2, 3, 3], "z": [5, 5, 6]})})
    with pytest.raises(ReldlError, match="--ends x,y"):
        analytics.view(db, "e")
    assert edge_weights(analytics.view(db, "e", weight="z")) == {(1, 2): 5, (1, 3): 5, (2, 3): 6}

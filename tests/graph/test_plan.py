import numpy as np
import pyarrow as pa
import pytest

from reldl.database.clock import DAY
from reldl.graph.graph import TemporalGraph
from reldl.graph.plan import MAX_PATHS, ROWS_PER_FANOUT, find_paths, make_plan
from tests.support import database


def graph_of(tables, hidden=()):
    """From {name: (rows, each row's day or None if static, parent tables)}. Row i's parent is i modulo its size."""
    data, schema = {}, {}
    for name, (size, days, parents) in tables.items():
        data[name] = {"id": np.arange(size)} | {parent: np.arange(size) % tables[parent][0] for parent in parents}
        schema[name] = {
            "primary_key": "id",
            "foreign_keys": [{"columns": parent, "table": parent} for parent in parents],
            "columns": dict.fromkeys(data[name], "identifier"),
            "static": days is None,
        }
        if days is not None:
            data[name]["at"] = pa.array(np.broadcast_to(days, size) * DAY + 1, pa.timestamp("us"))
            schema[name]["columns"]["at"], schema[name]["time_column"] = "date", "at"
    return TemporalGraph(database(data, schema), hidden)


SHOP = {
    "customers": (10, None, []),
    "products": (5, None, []),
    "orders": (40, np.arange(40), ["customers"]),
    "items": (80, np.arange(80) % 40, ["orders", "products"]),
    "tickets": (6, 30, ["customers"]),
}


@pytest.fixture(scope="module")
def shop():
    return graph_of(SHOP)


def spelled(graph, table, depth, day=100):
    return [" ".join(step.end for step in path) for path in find_paths(graph, table, depth, day * DAY)]


def test_a_customer_reaches_histories_details_and_their_other_parents(shop):
    assert spelled(shop, "customers", 1) == ["orders", "tickets"]
    assert spelled(shop, "customers", 2) == ["orders", "tickets", "orders items", "orders items products"]
    assert spelled(shop, "customers", 3)[4:] == ["orders items products items"]


def test_an_order_is_one_event_with_no_history_to_go_sideways_into(shop):
    assert spelled(shop, "products", 2) == ["items", "items orders", "items orders customers"]


def test_an_event_reaches_the_history_of_its_parent(shop):
    assert {"customers", "customers orders", "customers tickets"} <= set(spelled(shop, "tickets", 1))


def test_links_that_are_hidden_or_still_empty_are_passed_over(shop):
    assert spelled(shop, "customers", 1, day=20) == ["orders"]
    assert spelled(graph_of(SHOP, hidden=[("orders", "customers")]), "customers", 2) == ["tickets"]


def test_fanouts_are_smaller_further_down(shop):
    orders, tickets = make_plan(shop, "customers", np.arange(10), np.full(10, 100 * DAY), 2, 32)
    (items,) = orders.branches
    assert [orders.fanout, tickets.fanout, items.fanout, items.branches[0].fanout] == [32, 32, 8, 1]


def test_a_wide_schema_keeps_its_largest_links_within_the_budget():
    width = MAX_PATHS + 2
    graph = graph_of({"hub": (1, None, []), **{f"t{i}": (40 + i, None, ["hub"]) for i in range(width)}})
    plan = make_plan(graph, "hub", np.array([0]), np.array([DAY]), 2, 32)
    assert [branch.step.end for branch in plan] == [f"t{i}" for i in range(width - 1, 1, -1)]
    assert ROWS_PER_FANOUT * 32 / 2 < sum(branch.fanout for branch in plan) < ROWS_PER_FANOUT * 32

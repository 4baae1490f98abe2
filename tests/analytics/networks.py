"""NetworkX graphs as databases, so that NetworkX can be the oracle."""

import networkx as nx
import pyarrow as pa

from reldl import analytics
from tests.support import database

ID = "identifier"
SCHEMA = {
    "groups": {"primary_key": "group_id", "static": True, "columns": {"group_id": ID}},
    "people": {
        "primary_key": "id",
        "static": True,
        "foreign_keys": [{"columns": "group_id", "table": "groups"}],
        "columns": {"id": ID, "group_id": ID, "kind": "category"},
    },
    "ties": {
        "foreign_keys": [{"columns": "a", "table": "people"}, {"columns": "b", "table": "people"}],
        "columns": {"a": ID, "b": ID, "strength": "number"},
    },
}


def view_of(graph, groups=1, **how):
    """The graph's nodes must be 0 to n - 1. They may have a `group` and a `kind`, and its edges a `weight`."""
    nodes, edges = [graph.nodes[node] for node in range(len(graph))], list(graph.edges(data="weight", default=1.0))
    tables = {
        "groups": {"group_id": list(range(groups))},
        "people": {
            "id": list(range(len(graph))),
            "group_id": [node.get("group", 0) for node in nodes],
            "kind": [node.get("kind", "x") for node in nodes],
        },
        "ties": {
            name: pa.array([edge[i] for edge in edges], kind)
            for i, (name, kind) in enumerate([("a", pa.int64()), ("b", pa.int64()), ("strength", pa.float64())])
        },
    }
    return analytics.view(database(tables, SCHEMA), "ties", directed=graph.is_directed(), **how)


def view_of_many(graphs, **how):
    for number, graph in enumerate(graphs):
        nx.set_node_attributes(graph, number, "group")
    return view_of(nx.disjoint_union_all(graphs), groups=len(graphs), **how)


def in_order(values):
    return [values[node] for node in sorted(values)]

"""What a label is about: nodes, edges or whole graphs. Each gives a graph and its features."""

import numpy as np
import pandas as pd
from scipy import sparse

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.line_graph import line_graph
from reldl.analytics.learning.structure import Structure
from reldl.analytics.learning.tables import (
    Columns,
    Fitted,
    Hidden,
    edge_columns,
    node_inputs,
    or_identities,
    structure_of,
)
from reldl.analytics.views.view import View
from reldl.database.database import Rows
from reldl.database.sql import quote
from reldl.errors import TaskError
from reldl.notes import note

_STRUCTURAL = ("gin", "id-gnn", "p-gnn", "transformer")
"""Models that tell nodes apart by their surroundings, and need no vector for each."""


class Subjects:
    level: str
    rows: Rows
    keys: pd.DataFrame
    offset = 0
    """The number of the first row's node."""
    portable = True
    """Whether the last inputs would mean the same on other nodes."""

    def inputs(self, train: Rows, model: str, fitted: Fitted) -> tuple[Structure, Features]:
        raise NotImplementedError


class LabelledNodes(Subjects):
    level = "nodes"

    def __init__(self, view: View, place: int, hidden: Hidden) -> None:
        side = view.sides[place]
        assert side.rows is not None
        self.rows, self.keys, self.offset = side.rows, side.keys, place * len(view.sides[0])
        self._view, self._hidden = view, hidden

    def inputs(self, train: Rows, model: str, fitted: Fitted) -> tuple[Structure, Features]:
        graph, features = self._read(self._view, self._hidden, fitted)
        self.portable = features.width > 0 or model in _STRUCTURAL
        return graph, or_identities(features, learned=not self.portable)

    def _read(self, view: View, hidden: Hidden, fitted: Fitted) -> tuple[Structure, Features]:
        own = view.edges.table in [side.table for side in view.sides]  # Then an edge's columns are a node's.
        graph = structure_of(view, None if own else edge_columns(view, hidden).encoded(fitted))
        return graph, node_inputs(view, hidden, fitted)


class LabelledEdges(LabelledNodes):
    """Each row of the edge table is a node of the line graph."""

    level = "edges"

    def __init__(self, view: View, table: str, hidden: Hidden) -> None:
        edges, described = view.edges, view.db.schema.tables[table]
        assert edges.rows is not None
        self.rows = edges.rows
        if described.primary_key:
            self.keys = view.db.keys(table, edges.rows)
        else:
            names = [name for name in described.columns if name in described.key_columns]
            names = names or [name for name in described.columns if (table, name) not in hidden]
            self.keys = view.db.select(table, *map(quote, names)).take(edges.rows).to_pandas()
        self._view, self._hidden = view, hidden

    def _read(self, view: View, hidden: Hidden, fitted: Fitted) -> tuple[Structure, Features]:
        own, nodes = edge_columns(view, hidden).encoded(fitted), node_inputs(view, hidden, fitted)
        first, second = view.edges.sources.astype(np.int64), view.edges.targets.astype(np.int64)
        return line_graph(first, second, nodes, own, directed=view.directed)


class WholeGraphs(Subjects):
    level = "graphs"

    def __init__(self, view: View, table: str, hidden: Hidden, line: bool) -> None:
        graphs, side = view.graphs(table), view.sides[0]
        assert graphs.parents.rows is not None
        self.rows, self.keys = graphs.parents.rows, graphs.parents.keys
        self._view, self._line, self._of_node = view, line, graphs.of_node
        self._nodes, self._edges = Columns(view, side.table, side.rows, len(side), hidden), edge_columns(view, hidden)
        self._parents = Columns(view, table, self.rows, len(self.rows), hidden)
        if empty := len(self.rows) - len(np.unique(graphs.of_node[graphs.of_node >= 0])):
            note(f"{empty:,} row(s) of {table} have no {side.name}, so only their own columns tell them apart.")

    def inputs(self, train: Rows, model: str, fitted: Fitted) -> tuple[Structure, Features]:
        """Encoders are fitted on the training graphs. A graph's own columns are given to each of its nodes."""
        view, of_node, training = self._view, self._of_node, np.isin(self._of_node, train)
        whole = structure_of(view, self._edges.encoded(fitted, np.flatnonzero(training[view.edges.sources])))
        inside = (of_node[whole.source] == of_node[whole.target]) & (of_node[whole.source] >= 0)
        edges = np.flatnonzero(inside & (whole.source < whole.target if self._line and not view.directed else True))
        source, target = whole.source[edges], whole.target[edges]
        of_edges = None if whole.edge_features is None else whole.edge_features[edges]
        x, count = self._nodes.encoded(fitted, np.flatnonzero(training)), len(self.rows)
        graph = Structure(
            view.size, source, target, whole.weight[edges], of_edges, np.where(of_node < 0, count, of_node)
        )
        if self._line:
            graph, x = line_graph(source, target, x, of_edges, directed=view.directed, graph=of_node)
        # A graph with no nodes gets one that is blank, and the nodes of no graph stay in one that is never read.
        blank = np.setdiff1d(np.arange(count), graph.graph)
        size, homes = graph.size + len(blank), np.append(graph.graph, blank)
        x = x.beside(Features.of(np.ones((len(x), 1)))).mixed(sparse.eye_array(size, len(x)))
        x = x.beside(self._parents.encoded(fitted, train)[homes.clip(max=count - 1)])
        return Structure(size, graph.source, graph.target, graph.weight, graph.edge_features, homes), x


def subjects_of(view: View, table: str, hidden: Hidden, line: bool) -> Subjects:
    tables = [side.table for side in view.sides]
    if table in tables:
        if line:
            raise TaskError(f"The rows of {table} are not nodes of the line graph. Leave out --line-graph.")
        return LabelledNodes(view, tables.index(table), hidden)
    if table == view.edges.table:
        return LabelledEdges(view, table, hidden)
    if any(child in tables for child, _ in view.db.schema.children(table)):
        return WholeGraphs(view, table, hidden, line)
    nodes = " or ".join(side.name for side in view.sides)
    raise TaskError(
        f"The label must be a column of the nodes ({nodes}), their parent or the edges, and {table} is none."
    )

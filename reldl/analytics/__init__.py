"""Graph analysis on a view of a database. docs/graphs.md says which method to pick when."""

from reldl.analytics.embedding.tables import graph_embeddings, node_embeddings
from reldl.analytics.structure.tables import graph_features, graph_kernel, node_features, pair_features
from reldl.analytics.views.build import view
from reldl.analytics.views.view import View

__all__ = [
    "View",
    "graph_embeddings",
    "graph_features",
    "graph_kernel",
    "node_embeddings",
    "node_features",
    "pair_features",
    "view",
]

"""Graph analysis on a view of a database. docs/graphs.md says which method to pick when."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from reldl.analytics.embedding.tables import graph_embeddings, node_embeddings
from reldl.analytics.structure.tables import graph_features, graph_kernel, node_features, pair_features
from reldl.analytics.views.build import view
from reldl.analytics.views.view import View

if TYPE_CHECKING:
    from reldl.analytics.learning.classify import classify
    from reldl.analytics.learning.links import missing_links
    from reldl.analytics.learning.saved import predict

_LEARNING = {"classify": "classify", "missing_links": "links", "predict": "saved"}
"""These load torch, so they are imported on first use."""

__all__ = [
    "View",
    "classify",
    "graph_embeddings",
    "graph_features",
    "graph_kernel",
    "missing_links",
    "node_embeddings",
    "node_features",
    "pair_features",
    "predict",
    "view",
]


def __getattr__(name: str) -> Any:
    if name not in _LEARNING:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.learning.{_LEARNING[name]}:{name}")

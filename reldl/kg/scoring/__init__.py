"""Scoring functions. A new one is one file and one line here."""

from importlib import import_module

from reldl.errors import ModelError, suggest
from reldl.kg.scoring.base import Scorer

SCORERS = {
    "complex": "reldl.kg.scoring.complex:ComplEx",
    "distmult": "reldl.kg.scoring.distmult:DistMult",
    "rotate": "reldl.kg.scoring.rotate:RotatE",
    "transe": "reldl.kg.scoring.transe:TransE",
    "transr": "reldl.kg.scoring.transr:TransR",
}
NETWORKS = {"query2box": "reldl.kg.queries.boxes:Query2Box", "rgcn": "reldl.kg.rgcn:RGCN"}
"""Models with layers of their own: see `networks.py`."""


def scorer_class(name: str) -> type[Scorer]:
    if name not in (models := SCORERS | NETWORKS):
        raise ModelError(f"There is no knowledge-graph model {name!r}. {suggest(name, models)}")
    module, _, attribute = models[name].partition(":")
    return getattr(import_module(module), attribute)

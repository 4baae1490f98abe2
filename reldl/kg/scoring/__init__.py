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


def scorer_class(name: str) -> type[Scorer]:
    if name not in SCORERS:
        raise ModelError(f"There is no knowledge-graph model {name!r}. {suggest(name, SCORERS)}")
    module, _, attribute = SCORERS[name].partition(":")
    return getattr(import_module(module), attribute)

"""Settings for a graph that nobody has tuned on: the scoring function's own, adjusted for the loss and the size."""

from collections.abc import Mapping
from typing import Any

from reldl.kg.graph import Graph
from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings


def settings_for(kind: type[Scorer], graph: Graph, stated: Mapping[str, Any]) -> Settings:
    chosen = kind.defaults.model_dump()
    if stated.get("loss", chosen["loss"]) != "softmax":
        chosen["negatives"] = 128
    return Settings(**(chosen | dict(stated)))

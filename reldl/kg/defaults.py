"""Settings for a graph that nobody has tuned on: the scoring function's own, adjusted for the loss and the size."""

from collections.abc import Mapping
from typing import Any

from reldl.kg.graph import Graph
from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings

LARGE = 5000
"""Above this many entities, a batch is scored against a sample of them, and updates only those."""
MOST_NUMBERS = 2**27
"""In the entity table. Training holds five copies of it."""
BY_LOSS = {
    "margin": {"negatives": 128, "margin": 1.0, "learning_rate": 0.1},
    "adversarial": {"negatives": 128, "margin": 3.0, "learning_rate": 0.3},
}


def settings_for(kind: type[Scorer], graph: Graph, stated: Mapping[str, Any]) -> Settings:
    own, entities = kind.defaults, len(graph.entities)
    chosen = own.model_dump()
    while chosen["dim"] > 32 and chosen["dim"] * entities > MOST_NUMBERS:
        chosen["dim"] = chosen["dim"] // 4 * 2
    if entities > LARGE:
        chosen |= {
            "negatives": own.negatives or 1000,
            "batch_size": 2 * own.batch_size,
            "regularization": 4 * own.regularization,
            "relation_prediction": 4 * own.relation_prediction,
        }
    if (loss := stated.get("loss", own.loss)) != own.loss:
        chosen |= BY_LOSS.get(loss, {})
    return Settings(**(chosen | dict(stated)))

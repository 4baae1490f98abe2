"""The models that have layers as well as embeddings. They make their own batches, and train with AdamW."""

from collections.abc import Iterator

from torch import Tensor

from reldl.kg.batches import Batches
from reldl.kg.queries.boxes import Query2Box
from reldl.kg.queries.training import query_losses
from reldl.kg.rgcn import RGCN
from reldl.kg.scoring.base import Scorer


def network_losses(scorer: Scorer, batches: Batches, done: int) -> Iterator[Tensor] | None:
    """Each step's loss, after the first `done`. None for a plain scoring function."""
    if isinstance(scorer, Query2Box):
        return query_losses(scorer, batches.graph, batches.settings, batches.seed, done)
    return scorer.losses(batches, done) if isinstance(scorer, RGCN) else None

"""Query2Box's losses, on queries that are drawn afresh from the training facts at every step."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor

from reldl.errors import ModelError
from reldl.kg.graph import Graph, Ids
from reldl.kg.losses import EXCLUDED
from reldl.kg.queries.boxes import Query2Box
from reldl.kg.queries.embedding import embed
from reldl.kg.queries.sampling import QuerySampler
from reldl.kg.queries.traversal import Traversal, answer_types
from reldl.kg.settings import Settings

SHARES = {"1p": 0.4, "2p": 0.15, "3p": 0.15, "2i": 0.15, "3i": 0.15}
"""Of a batch. As in the paper, the other four shapes are never trained on."""


def query_losses(scorer: Query2Box, graph: Graph, settings: Settings, seed: int, done: int) -> Iterator[Tensor]:
    """The cross-entropy of each query's answers among some entities. A batch depends on the seed and its number."""
    if settings.loss != "softmax" or settings.regularization or settings.relation_prediction or settings.dropout:
        raise ModelError("query2box takes no other `loss`, `regularization`, `relation_prediction` or `dropout`.")
    traversal = Traversal(graph, "train")
    sampler = QuerySampler(traversal)
    types = np.zeros(len(graph.entities), np.int64) if graph.entity_types is None else graph.entity_types
    members = [np.flatnonzero(types == kind) for kind in range(types.max() + 1)]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(scorer.entity.device)

    for step in count(done):
        rng = np.random.default_rng([seed, step])
        drawn = [sampler.draw(shape, math.ceil(share * settings.batch_size), rng) for shape, share in SHARES.items()]
        queries, targets = [query for query, _ in drawn], np.concatenate([answers for _, answers in drawn])
        others = _candidates(members, types[targets], settings.negatives, rng)
        counted = targets[:, None] != others
        right = counted & np.concatenate([traversal.answers(query)[:, others].toarray() for query in queries])
        if graph.entity_types is not None:
            counted &= np.concatenate([np.asarray(answer_types(query, graph)) for query in queries])[:, types[others]]

        boxes, unused = torch.cat([embed(scorer, query) for query in queries]), torch.empty(0)
        own = scorer.paired(boxes, unused, scorer.entity.index_select(0, tensor(targets)))
        scores = scorer.against(boxes, unused, scorer.entity.index_select(0, tensor(others)))
        total = torch.logaddexp(own, scores.masked_fill(tensor(~counted), EXCLUDED).logsumexp(1))
        yield (total - (own + (scores * tensor(right)).sum(1)) / tensor(1 + right.sum(axis=1))).mean()


def _candidates(members: list[Ids], wanted: Ids, total: int | None, rng: np.random.Generator) -> Ids:
    """Entities for the whole batch to share. Each type gets its share of the `wanted` answers, or at least a few."""
    drawn = []
    for kind, asked in zip(*np.unique(wanted, return_counts=True), strict=True):
        size = len(members[kind]) if total is None else max(total * asked // len(wanted), min(total, 32))
        drawn.append(rng.choice(members[kind], min(size, len(members[kind])), replace=False))
    return np.concatenate(drawn)

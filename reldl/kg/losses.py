"""A batch's loss: how badly it ranks its facts, plus the N3 penalty and relation prediction."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from reldl.kg.batches import Batch, Batches
from reldl.kg.graph import Ids
from reldl.kg.scoring.base import Scorer

EXCLUDED = -1e4
"""The score of an entity that is no rival. It is finite, so that a question with no rivals gives no NaN."""


class Objective:
    """Each loss is a sum over facts, divided by the mean facts of a batch, so every fact weighs the same."""

    def __init__(self, scorer: Scorer, batches: Batches, device: torch.device) -> None:
        self.scorer, self.batches, self.device = scorer, batches, device
        self.graph, self.settings = batches.graph, batches.settings
        self.quick = scorer.tolerates_bfloat16 and _has_bfloat16(device.type)

    def __call__(self, batch: Batch) -> Tensor:
        scorer, settings, tensor = self.scorer, self.settings, self._tensor
        if batch.negatives is None:
            entities, vectors = np.arange(len(self.graph.entities)), scorer.vectors()
        else:
            entities = np.unique(np.concatenate([batch.heads, batch.tails, batch.negatives]))
            vectors = scorer.vectors(tensor(entities))
        heads, tails = (tensor(np.searchsorted(entities, ids)) for ids in (batch.heads, batch.tails))
        relations, rows = tensor(batch.relations), tensor(batch.rows)
        counts = rows.bincount().float()
        ends = vectors.index_select(0, torch.cat([heads, tails[tensor(batch.examples)]]))
        head_vectors, example_vectors = ends.chunk(2)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.quick):
            queries = scorer.query(self._drop(head_vectors), relations)
            if settings.loss == "softmax":
                scores = self._rival_scores(batch, queries, entities, vectors)
                loss = SharedSoftmax.apply(scores, rows, tails, counts)
            else:
                true = scorer.paired(queries.index_select(0, rows), relations[rows], vectors.index_select(0, tails))
                loss = self._against_negatives(batch, true.float(), queries, entities, vectors, counts)
            if (
                settings.relation_prediction
                and (named := scorer.relation_scores(head_vectors, example_vectors)) is not None
            ):
                loss = (
                    loss
                    + settings.relation_prediction * (cross_entropy(named, relations, reduction="none") * counts).sum()
                )
        if settings.regularization:
            uses = torch.cat([heads[rows], tails]).bincount(minlength=len(vectors)).float()
            penalty = uses @ scorer.penalty(vectors) + counts @ scorer.relation_penalty()[relations]
            loss = loss + settings.regularization * penalty
        return loss / self.batches.mean_facts

    def _rival_scores(self, batch: Batch, queries: Tensor, entities: Ids, vectors: Tensor) -> Tensor:
        """The batch's own entities count once, and each drawn one for all that it stands for.

        The softmax's denominator is then an unbiased estimate of the one over all entities.
        """
        scores = self.scorer.against(queries, self._tensor(batch.relations), vectors)
        if batch.negatives is not None:
            offsets = np.zeros(len(entities), np.float32)
            offsets[np.searchsorted(entities, batch.negatives)] = batch.log_weights
            offsets[np.searchsorted(entities, np.concatenate([batch.heads, batch.tails]))] = 0
            scores = scores.add_(self._tensor(offsets).to(scores.dtype))
        if (fitting := self.graph.fitting(batch.relations, entities)) is not None:
            scores = scores.masked_fill_(self._tensor(~fitting), EXCLUDED)
        return scores

    def _against_negatives(
        self, batch: Batch, true: Tensor, queries: Tensor, entities: Ids, vectors: Tensor, counts: Tensor
    ) -> Tensor:
        """A negative is no rival if it makes a training fact, or is of the wrong type."""
        negatives = entities if batch.negatives is None else np.sort(batch.negatives)
        rivals = np.ones((len(batch.heads), len(negatives)), bool)
        asked, answers = self.batches.answers.of(batch.heads, batch.relations)
        drawn = np.isin(answers, negatives)
        rivals[asked[drawn], np.searchsorted(negatives, answers[drawn])] = False
        if (fitting := self.graph.fitting(batch.relations, negatives)) is not None:
            rivals &= fitting
        vectors = vectors.index_select(0, self._tensor(np.searchsorted(entities, negatives)))
        false = self.scorer.against(queries, self._tensor(batch.relations), vectors).float()
        false, margin = false.masked_fill(self._tensor(~rivals), EXCLUDED), self.settings.margin
        if self.settings.loss == "margin":
            hinges = (false.index_select(0, self._tensor(batch.rows)) + (margin - true)[:, None]).relu().sum(1)
            return (hinges / self._tensor(rivals.sum(axis=1).clip(1)[batch.rows])).sum()
        # Self-adversarial (Sun et al., 2019): the likelier the model finds a negative, the more it weighs.
        weighted = (false.detach().softmax(1) * logsigmoid(-margin - false)).sum(1)
        return -logsigmoid(margin + true).sum() - (counts * weighted).sum()

    def _drop(self, vectors: Tensor) -> Tensor:
        if not (rate := self.settings.dropout):
            return vectors
        return vectors * torch.rand_like(vectors).ge_(rate).div_(1 - rate)  # several times quicker than torch's

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class SharedSoftmax(torch.autograd.Function):
    """The cross-entropy of facts (row, column) that share rows of scores, with one array the size of the scores."""

    @staticmethod
    def forward(context: Any, scores: Tensor, rows: Tensor, columns: Tensor, counts: Tensor) -> Tensor:
        with torch.autocast(scores.device.type, enabled=False):
            shares = scores.softmax(1)
        context.parts = shares, rows, columns, counts
        log_totals = scores.amax(1).float() - shares.amax(1).float().log()
        return (counts * log_totals).sum() - scores[rows, columns].float().sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        shares, rows, columns, counts = context.parts
        del context.parts
        at_facts = (shares[rows, columns].float() * counts[rows] - 1) * gradient
        shares.mul_((counts * gradient).to(shares.dtype)[:, None])
        shares[rows, columns] = at_facts.to(shares.dtype)
        return shares, None, None, None


@cache
def _has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 itself, which is about three times quicker. Emulation is slower."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()

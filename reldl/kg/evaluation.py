"""Link prediction as the papers score it: filtered, for heads and for tails, with ties at their mean rank."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from reldl.errors import ModelError
from reldl.kg.graph import Graph, Ids

Score = Callable[[Tensor, Tensor], Tensor]
"""Heads [b] and relations [b], reciprocals included, to a new [b, entities] tensor of scores for the tail."""
Ranks = NDArray[np.float64]

CELLS = 2**22
"""Scores held at once."""


@torch.no_grad()
def filtered_ranks(score: Score, graph: Graph, facts: Ids, device: torch.device | str = "cpu") -> Ranks:
    """[2, facts]: the rank of each tail, then of each head, among the entities that make no known fact.

    Each distinct question is scored once. They go in order of relation, which some scoring functions are quicker for.
    """
    heads, relations, tails = graph.both_ways(facts).T
    keys = relations * len(graph.entities) + heads
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys))
    size = max(16, CELLS // len(graph.entities))
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        _, first, rows = np.unique(keys[batch], return_index=True, return_inverse=True)
        asked = heads[batch[first]], relations[batch[first]]
        scores = score(*(torch.from_numpy(part).to(device) for part in asked)).float().cpu().numpy()
        if np.isnan(scores.max()):
            raise ModelError("The model gives scores that are not numbers. Train it again with a lower learning rate.")
        true = scores[rows, tails[batch]]
        # NaN is neither above nor equal to any score, minus infinity included.
        scores[graph.known.of(*asked)] = np.nan
        if (fitting := graph.fitting(asked[1])) is not None:
            scores[~fitting] = np.nan
            true[~fitting[rows, tails[batch]]] = -np.inf
        for fact, row, value in zip(batch, rows, true, strict=True):
            rivals = scores[row]
            ranks[fact] = 1 + (np.count_nonzero(rivals > value) + np.count_nonzero(rivals >= value)) / 2
    return ranks.reshape(2, -1)


def rank_metrics(ranks: Ranks) -> dict[str, float]:
    hits = {f"hits_at_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
    return {"mrr": float((1 / ranks).mean()), **hits, "mean_rank": float(ranks.mean())}


def frequency_baseline(graph: Graph) -> Score:
    """Scores an entity by how often it is the relation's tail in training, whatever the head."""
    from scipy.sparse import csr_array

    _, relations, tails = graph.both_ways(graph.train).T
    shape = 2 * len(graph.relations), len(graph.entities)
    counts = csr_array((np.ones(len(tails), np.float32), (relations, tails)), shape)
    return lambda heads, relations: torch.from_numpy(counts[relations.cpu().numpy()].toarray())


def scorecard(score: Score, graph: Graph, device: torch.device | str = "cpu") -> dict[str, Any]:
    """Validation and test scores beside the baseline's: overall, by side and by relation."""
    card: dict[str, Any] = {"metrics": {}, "baselines": {"frequency": {}}, "by_side": {}, "by_relation": {}}
    frequency = frequency_baseline(graph)
    for split, facts in (("val", graph.valid), ("test", graph.test)):
        if not len(facts):
            continue
        ours, theirs = filtered_ranks(score, graph, facts, device), filtered_ranks(frequency, graph, facts)
        card["metrics"][split] = rank_metrics(ours)
        card["baselines"]["frequency"][split] = rank_metrics(theirs)
        card["by_side"][split] = {"head": rank_metrics(ours[1]), "tail": rank_metrics(ours[0])}
        card["by_relation"][split] = by_relation = {}
        for relation in np.unique(facts[:, 1]):
            chosen = facts[:, 1] == relation
            by_relation[graph.relations[relation]] = {
                "facts": int(chosen.sum()),
                **rank_metrics(ours[:, chosen]),
                "frequency_mrr": rank_metrics(theirs[:, chosen])["mrr"],
            }
    return card

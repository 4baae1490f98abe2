"""Scores the nine standard shapes on hard answers: those that traversal of the known facts cannot reach."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from reldl.errors import ModelError
from reldl.kg.evaluation import CELLS, rank_metrics
from reldl.kg.graph import SPLITS, Graph
from reldl.kg.queries import embedding
from reldl.kg.queries.sampling import SHAPES, QuerySampler
from reldl.kg.queries.traversal import Traversal, answer_types
from reldl.kg.queries.tree import And, Follow, Query, disjuncts, leaves, take
from reldl.kg.scoring.base import Scorer

Score = Callable[[Query], NDArray[np.floating]]

QUERIES = 500
"""Of each shape."""
MOST_HARD_ANSWERS = 100
MOST_DRAWS = 40
"""Batches of queries that are tried, for one shape."""


@dataclass(frozen=True)
class Exam:
    queries: Query
    hard: csr_array
    answers: csr_array
    """All of them, which are no rivals of one another."""


def draw_exams(graph: Graph, split: str, count: int = QUERIES, shapes: Iterable[str] = SHAPES) -> dict[str, list[Exam]]:
    """Up to `count` distinct queries of each shape, in batches. They depend on the graph alone, not on any model.

    For "valid" the known facts are training's. For "test" they are training's and validation's.
    """
    before = SPLITS[: SPLITS.index(split)]
    known, whole = Traversal(graph, *before), Traversal(graph, *before, split)
    sampler, size, exams = QuerySampler(whole), int(np.clip(CELLS // len(graph.entities), 16, 1024)), {}
    for shape in shapes:
        rng, batches = np.random.default_rng([len(before), list(SHAPES).index(shape)]), []
        seen: set[tuple[int, ...]] = set()
        for _ in range(MOST_DRAWS):
            queries, _answers = sampler.draw(shape, size, rng)
            answers = whole.answers(queries)
            hard = answers > known.answers(queries)
            sizes, keys, kept = hard.sum(axis=1), np.array(leaves(queries)).T, []
            for row in np.flatnonzero((sizes > 0) & (sizes <= MOST_HARD_ANSWERS)):
                if len(seen) < count and (key := tuple(keys[row])) not in seen:
                    seen.add(key)
                    kept.append(row)
            if kept:
                batches.append(Exam(take(queries, np.array(kept)), hard[kept], answers[kept]))
            if len(seen) == count:
                break
        if batches:
            exams[shape] = batches
    return exams


def grade(score: Score, graph: Graph, exams: dict[str, list[Exam]]) -> dict[str, dict[str, float]]:
    """Each shape's metrics, and their "mean". Every query counts the same, and ties take their mean rank."""
    by_shape = {}
    for shape, batches in exams.items():
        each = [rank_metrics(ranks) for exam in batches for ranks in _ranks(score, graph, exam)]
        by_shape[shape] = {**_mean(each), "queries": len(each)}
    if by_shape:
        total = sum(scores["queries"] for scores in by_shape.values())
        by_shape["mean"] = {**_mean(list(by_shape.values())), "queries": total}
    return by_shape


def model_score(scorer: Scorer) -> Score:
    embedding.check_answers_queries(scorer)
    return torch.no_grad()(lambda query: embedding.scores(scorer, query).cpu().numpy())


def frequency_score(graph: Graph) -> Score:
    """Ignores the anchors: an entity is as likely as it is frequent among the tails of each branch's last relation."""
    _, relations, tails = graph.both_ways(graph.train).T
    counts = csr_array((np.ones(len(tails)), (relations, tails)), (2 * len(graph.relations), len(graph.entities)))

    def conjunction(query: Query) -> NDArray[np.floating]:
        assert isinstance(query, Follow | And)
        if isinstance(query, And):
            return reduce(np.multiply, map(conjunction, query.parts))
        return counts[query.relations].toarray()

    return lambda query: reduce(np.maximum, map(conjunction, disjuncts(query)))


def query_scorecard(scorer: Scorer, graph: Graph) -> dict[str, Any]:
    """By split and shape, beside the baseline."""
    ours, theirs = model_score(scorer), frequency_score(graph)
    exams = {name: draw_exams(graph, split) for name, split in (("val", "valid"), ("test", "test"))}
    return {
        "metrics": {split: grade(ours, graph, exam) for split, exam in exams.items()},
        "baselines": {"frequency": {split: grade(theirs, graph, exam) for split, exam in exams.items()}},
    }


def _ranks(score: Score, graph: Graph, exam: Exam) -> list[NDArray[np.float64]]:
    scores, hard, rivals = score(exam.queries), exam.hard.toarray(), ~exam.answers.toarray()
    if np.isnan(scores).any():
        raise ModelError("The model gives scores that are not numbers. Train it again with a lower learning rate.")
    if (allowed := answer_types(exam.queries, graph)) is not None:
        fitting = allowed[:, graph.entity_types]
        rivals, scores = rivals & fitting, np.where(fitting, scores, -np.inf)
    ranks = []
    for row, wanted, against in zip(scores, hard, rivals, strict=True):
        others = np.sort(row[against])
        below, level = (np.searchsorted(others, row[wanted], side) for side in ("left", "right"))
        ranks.append(1 + len(others) - (below + level) / 2)
    return ranks


def _mean(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}

"""Scores entities as the answers of a query, with boxes or with TransE as a path model."""

from functools import reduce

import torch
from torch import Tensor

from reldl.errors import ModelError
from reldl.kg.queries.boxes import Query2Box
from reldl.kg.queries.tree import Anchor, And, Follow, Query, disjuncts
from reldl.kg.scoring.base import Scorer
from reldl.kg.scoring.transe import TransE


def check_answers_queries(scorer: Scorer) -> None:
    if not isinstance(scorer, Query2Box | TransE):
        raise ModelError(
            "This model completes single facts, and cannot follow a query. Train the model query2box, or transe, "
            "which is quicker. For a single step, use `predict`."
        )


def embed(scorer: Scorer, query: Query) -> Tensor:
    """A query without unions. TransE adds up a path's relations, and intersects by taking the mean."""
    vectors, boxes = scorer.entity, scorer if isinstance(scorer, Query2Box) else None
    match query:
        case Anchor(entities):
            points = vectors.index_select(0, torch.from_numpy(entities).to(vectors.device))
            return boxes.point(points) if boxes else points
        case Follow(source, relations):
            step = boxes.project if boxes else scorer.query
            return step(embed(scorer, source), torch.from_numpy(relations).to(vectors.device))
        case And(parts):
            each = torch.stack([embed(scorer, part) for part in parts])
            return boxes.intersect(each) if boxes else each.mean(0)
    raise AssertionError("unions are taken last, over the disjunctive normal form")


def scores(scorer: Scorer, query: Query) -> Tensor:
    """[queries, entities]. An entity answers a union as well as it answers the nearest of its alternatives."""
    unused = torch.empty(0)  # neither model looks at the relation once the query is embedded
    return reduce(torch.maximum, (scorer.against(embed(scorer, q), unused, scorer.entity) for q in disjuncts(query)))

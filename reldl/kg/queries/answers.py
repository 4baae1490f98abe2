"""Answers one query as the user wrote it."""

import numpy as np
import pandas as pd

from reldl.errors import ModelError
from reldl.kg.graph import SPLITS, Graph
from reldl.kg.queries.evaluation import model_score
from reldl.kg.queries.syntax import parse
from reldl.kg.queries.traversal import Traversal, answer_types
from reldl.kg.scoring.base import Scorer


def answer(scorer: Scorer, graph: Graph, text: str, top: int) -> pd.DataFrame:
    """Every answer that the graph holds, then the `top` others that the model finds likeliest. Each is ranked apart."""
    if top < 1:
        raise ModelError(f"`top` must be at least 1, not {top}.")
    score = model_score(scorer)
    query = parse(text, graph)
    scores, known = score(query)[0].astype(np.float64), Traversal(graph, *SPLITS).answers(query).toarray()[0]
    allowed = answer_types(query, graph)
    open_ = ~known if allowed is None else ~known & allowed[0, graph.entity_types]
    order = np.argsort(-scores, kind="stable")
    held, predicted = order[known[order]], order[open_[order]][:top]
    entities = np.concatenate([held, predicted])
    return pd.DataFrame(
        {
            "entity": pd.array([graph.entities[i] for i in entities], dtype="str"),
            "known": known[entities],
            "rank": np.concatenate([np.arange(len(held)), np.arange(len(predicted))]) + 1,
            "score": scores[entities],
        }
    )

"""A recommender's answers as users get them: data frames with their own keys."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reldl.connectors.connect import connect
from reldl.connectors.dispatch import SourceLike
from reldl.database import clock
from reldl.database.database import Database, Rows
from reldl.database.implied import origins
from reldl.database.sql import quote
from reldl.errors import ModelError, TaskError, listed
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import EmbeddingRecommender, Recommender, interactions_of
from reldl.notes import note
from reldl.ranking.conditions import items_where
from reldl.ranking.lists import ItemSets, Mask, Ranked, Wanted
from reldl.ranking.top import top_k
from reldl.tasks.cutoffs import show
from reldl.tasks.query.task import ForecastTask
from reldl.tasks.table import example_frame
from reldl.tasks.task import Examples

RESERVED = ("cutoff", "rank", "score")


def allowed_items(problem: Problem, source: SourceLike, condition: str | None, cutoff: int) -> Mask | None:
    """A condition may read what the model does not, such as the stock. Only then is the rest of the source loaded."""
    if condition is None:
        return None
    task, table = problem.task, interactions_of(problem).items
    db, is_past = task.db, cutoff < task.span().end
    try:
        allowed = items_where(db, table, condition, cutoff, is_past)
    except TaskError:
        (key,) = db.schema.tables[table].primary_key
        whole = source if isinstance(source, Database) else connect(source, schema={"timezone": db.schema.timezone})
        if table not in whole.schema.tables or whole.schema.tables[table].primary_key != (key,):
            raise
        passes = items_where(whole, table, condition, cutoff, is_past)
        if not any(column.lower() in condition.lower() for _, column in _names(whole) - _names(db)):
            raise  # the model's own schema, which may be stricter, had all that the condition reads
        if is_past:
            note("--items-where reads what the model does not. A value that was overwritten since counts as it is now.")
        keys = whole.select(table, quote(key)).column(0).filter(passes)
        allowed = np.isin(np.arange(db.size(table)), db.find(table, {key: keys}))
    if not (allowed & interactions_of(problem).available(cutoff)).any():
        note(f"No row of {table} passes --items-where at {show(task, cutoff)}, so there is nothing to rank.")
    return allowed


def ranking_frame(
    model: Recommender, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources
) -> pd.DataFrame:
    """A row for each place on each list. `attrs["keys"]` has the item's column."""
    task, table = problem.task, interactions_of(problem).items
    ranked = model.recommend(problem, examples, replace(wanted, k=min(wanted.k, task.db.size(table) or 1)), resources)
    if ((ranked.items >= 0).sum(axis=1) < wanted.k).any():
        note(f"Some lists are shorter than {wanted.k:,}, as there are no more items to rank.")
    name = item_column(problem, *task.db.schema.tables[task.entity].primary_key)
    owners, columns = _places(problem, ranked, name)
    frame = example_frame(task, examples[owners], columns)
    source = origin.table if (origin := origins(task.db).get(table)) else table
    frame.attrs["keys"] = {name: (source, task.db.schema.tables[table].primary_key[0])}
    return frame


def item_keys(problem: Problem, items: Rows) -> np.ndarray:
    """The keys of some items, in the same shape. None stands for -1."""
    keys = np.full(items.shape, None, dtype=object)
    keys[items >= 0] = problem.task.db.keys(interactions_of(problem).items, items[items >= 0]).iloc[:, 0].tolist()
    return keys


def item_column(problem: Problem, *taken: str) -> str:
    """Named after the target, or `<table>_<column>` where that name is taken."""
    interactions, names = interactions_of(problem), {name.lower() for name in (*RESERVED, *taken)}
    name = problem.task.item_name if isinstance(problem.task, ForecastTask) else interactions.path[-1].columns[0]
    assert name
    while name.lower() in names:
        name = f"{interactions.path[-1].child}_{name}"
    return name


def similar_frame(
    model: EmbeddingRecommender, problem: Problem, asked: Rows, cutoff: int, wanted: Wanted, resources: Resources
) -> pd.DataFrame:
    """For each item, those whose vectors have the highest cosine with its own."""
    items = np.flatnonzero(interactions_of(problem).available(cutoff))
    vectors = model.embed_items(problem, items, cutoff, resources)
    lengths = np.linalg.norm(vectors, axis=1)
    vectors, places = vectors / lengths.clip(1e-30)[:, None], np.searchsorted(items, asked)
    if (unknown := lengths[places] == 0).any():
        keys = listed(item_keys(problem, asked[unknown]))
        note(f"The model knows too little of {keys} at {show(problem.task, cutoff)} to find similar items.")
    asked, places = asked[~unknown], places[~unknown]
    rivals = (lengths > 0) & interactions_of(problem).available(cutoff, wanted)[items]
    itself = ItemSets(np.arange(len(asked) + 1), asked)
    ranked = top_k(vectors[places], vectors[rivals], items[rivals], min(wanted.k, max(len(items), 1)), itself)
    owners, columns = _places(problem, ranked, f"similar_{item_column(problem)}")
    return _item_frame(problem, asked[owners], cutoff, columns)


def item_vector_frame(model: EmbeddingRecommender, problem: Problem, cutoff: int, resources: Resources) -> pd.DataFrame:
    items = np.flatnonzero(interactions_of(problem).available(cutoff))
    return _item_frame(problem, items, cutoff, vector_columns(model.embed_items(problem, items, cutoff, resources)))


def vector_columns(vectors: Floats) -> dict[str, Floats]:
    return {f"embedding_{i}": column for i, column in enumerate(vectors.T)}


def with_vectors(model: object, name: str) -> EmbeddingRecommender:
    if not isinstance(model, EmbeddingRecommender):
        raise ModelError(
            f"This model, {name}, has no vectors for items. Train a LIST_DISTINCT task with the default model."
        )
    return model


def _names(db: Database) -> set[tuple[str, str]]:
    """Each table with its own name, and with each of its columns'."""
    return {(name, word) for name, table in db.schema.tables.items() for word in (name, *table.columns)}


def _places(problem: Problem, ranked: Ranked, name: str) -> tuple[Rows, dict[str, Any]]:
    """For each filled place, its list, and the columns that describe it."""
    owners, ranks = np.nonzero(ranked.items >= 0)
    keys = problem.task.db.keys(interactions_of(problem).items, ranked.items[owners, ranks]).iloc[:, 0]
    return owners, {name: keys, "rank": ranks + 1, "score": ranked.scores[owners, ranks]}


def _item_frame(problem: Problem, items: Rows, cutoff: int, columns: Mapping[str, Any]) -> pd.DataFrame:
    db = problem.task.db
    keys = db.keys(interactions_of(problem).items, items).iloc[:, 0]
    cutoffs = clock.timestamps(np.full(len(items), cutoff), db.schema.timezone)
    return pd.DataFrame({item_column(problem, *columns): keys, "cutoff": cutoffs, **columns})

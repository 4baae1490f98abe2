"""A database as PyG's HeteroData."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from reldl.database import clock
from reldl.database.clock import TimeLike
from reldl.database.database import Database, Rows
from reldl.errors import ModelError, TaskError, suggest
from reldl.graph.graph import Step, TemporalGraph
from reldl.pyg.features import Features
from reldl.pyg.names import edge_types, node_types
from reldl.tasks.bind import TaskLike, bind_task
from reldl.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Origin:
    """What a HeteroData was made from. Its copies share this, and a pickled one goes without."""

    graph: TemporalGraph
    features: dict[str, Features]
    at: int | None

    def __deepcopy__(self, memo: object) -> "Origin":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()

    @staticmethod
    def of(data: HeteroData) -> "Origin":
        origin = getattr(data, "_reldl", None)
        if not isinstance(origin, Origin):
            raise ModelError("This graph has no database behind it. Make it with reldl.pyg.to_hetero_data.")
        return origin

    def table(self, node_type: str | None) -> str:
        return table_of(node_types(self.graph), node_type)


def to_hetero_data(
    db: Database, *, fit_until: TimeLike | None = None, at: TimeLike | None = None, task: TaskLike | None = None
) -> HeteroData:
    """A node type for each table, with `x` and (if dated) `time`, and an edge type each way for each foreign key.

    Args:
        fit_until: Statistics and vocabularies come from what was known by then. The default is `at`.
        at: Make a snapshot of what was known and valid then, for full-batch training. Without it the graph
            holds all of time, for a `TemporalSampler`, and `x` shows each row as it was when it appeared.
        task: Leave out the column that this task predicts. Tables that have no time and are not marked static
            are included only if it has no horizon.
    """
    last_fitted = at if fit_until is None else fit_until
    if last_fitted is None:
        raise TaskError("Give fit_until, the end of your training period, so that no later row shapes the features.")
    until = clock.parse_time(last_fitted, db.schema.timezone)
    moment = None if at is None else clock.parse_time(at, db.schema.timezone)
    if moment is not None and until > moment:
        raise TaskError(f"fit_until ({fit_until}) is after the snapshot ({at}), which would leak. Make it no later.")
    return build(TemporalGraph(db) if task is None else task_graph(bind_task(db, task)), until, moment)


def node_keys(data: HeteroData, node_type: str) -> pd.DataFrame:
    """The primary key of each node of a type in the whole graph. A batch's `n_id` holds positions in it."""
    origin = Origin.of(data)
    db, table = origin.graph.db, origin.table(node_type)
    if not db.schema.tables[table].primary_key:
        raise ModelError(f"Table {table!r} has no primary key. Give it a primary_key in the schema file.")
    return db.keys(table, _visible(origin.graph, table, origin.at))


def table_of(types: dict[str, str], node_type: str | None) -> str:
    for table, name in types.items():
        if name == node_type:
            return table
    raise ModelError(f"The graph has no node type {node_type!r}. {suggest(str(node_type), types.values())}")


def task_graph(task: Task) -> TemporalGraph:
    return TemporalGraph(task.db, task.hidden, undated=task.horizon is None)


def build(graph: TemporalGraph, fit_until: int, at: int | None) -> HeteroData:
    graph.report_left_out()
    db, data = graph.db, HeteroData()
    rows = {table: _visible(graph, table, at) for table in graph.tables}
    features = {table: Features(graph, table, fit_until) for table in graph.tables}
    for table, node_type in node_types(graph).items():
        times = db.times(table)[rows[table]]
        seen_at, dates_from = (times, fit_until) if at is None else (np.full(len(times), at), at)
        data[node_type].x = torch.from_numpy(features[table].matrix(rows[table], seen_at, dates_from))
        if db.schema.tables[table].dated:
            data[node_type].time = torch.from_numpy(times)
    for step, edge_type in edge_types(graph).items():
        children, parents = _edges(graph, step, rows, at)
        data[edge_type].edge_index = torch.from_numpy(
            np.stack([children, parents] if step.down else [parents, children])
        )
    data._reldl = Origin(graph, features, at)
    return data


def _visible(graph: TemporalGraph, table: str, at: int | None) -> Rows:
    if at is None:
        return np.arange(graph.db.size(table))
    visible = graph.db.times(table) <= at
    if len(until := graph.expiries(table)):
        visible &= until > at
    return np.flatnonzero(visible)


def _edges(graph: TemporalGraph, step: Step, rows: dict[str, Rows], at: int | None) -> tuple[Rows, Rows]:
    """Children and their parents, as positions in `rows`."""
    link = graph.link(step)
    places = np.full(graph.db.size(step.parent) + 1, -1)  # the last is for an orphan's -1
    places[rows[step.parent]] = np.arange(len(rows[step.parent]))
    parents = places[link.parents[rows[step.child]]]
    known = link.since[rows[step.child]] <= (clock.NEVER - 1 if at is None else at)
    children = np.flatnonzero((parents >= 0) & known)
    return children, parents[children]

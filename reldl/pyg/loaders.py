"""From a task to labelled NodeLoaders."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NodeLoader

from reldl.database.clock import TimeLike
from reldl.database.database import Database
from reldl.errors import TaskError
from reldl.graph.sampler import Strategy
from reldl.pyg.data import build, task_graph
from reldl.pyg.names import node_types
from reldl.pyg.sampler import TemporalSampler
from reldl.tasks.bind import TaskLike, bind_task
from reldl.tasks.splits import make_splits
from reldl.tasks.task import Examples, Kind

UNSEEN_CLASS = -100
"""The label of a class that training lacks. torch's cross entropy passes over it."""


@dataclass(frozen=True)
class TaskLoaders:
    train: NodeLoader
    val: NodeLoader
    test: NodeLoader
    data: HeteroData
    entity: str
    """The seeds' node type. They are its first `batch_size` nodes in a batch, and its `y` has their labels."""
    classes: list[Any]
    """For a multiclass task, the value that each label stands for."""


def task_loaders(
    db: Database,
    task: TaskLike,
    num_neighbors: Sequence[int],
    *,
    batch_size: int = 512,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    strategy: Strategy = "latest",
    lookback: str | None = None,
    seed: int = 0,
) -> TaskLoaders:
    """Loaders over the splits that `reldl train` uses, with features fitted on the training period alone."""
    bound = bind_task(db, task)
    if bound.kind is Kind.RANKING:
        raise TaskError("task_loaders gives one label for each seed, so it cannot serve a ranking task.")
    graph = task_graph(bound)
    if bound.entity not in graph.tables:
        raise TaskError(f"Table {bound.entity!r} has no time. Give it one, or mark it `static: true` in the schema.")
    splits = make_splits(bound, val_at=val_at, test_at=test_at, seed=seed)
    data = build(graph, int(splits.train.cutoffs.max()), None)
    sampler = TemporalSampler(data, num_neighbors, strategy=strategy, lookback=lookback, seed=seed)
    entity = node_types(graph)[bound.entity]
    classes = sorted(set(splits.train.labels.tolist())) if bound.kind is Kind.MULTICLASS else []

    def loader(examples: Examples, shuffle: bool) -> NodeLoader:
        return NodeLoader(
            data,
            sampler,
            input_nodes=(entity, torch.tensor(examples.rows)),
            input_time=torch.tensor(examples.cutoffs),
            transform=partial(_finish, sampler, entity, _labels(examples, classes)),
            batch_size=batch_size,
            shuffle=shuffle,
            generator=torch.Generator().manual_seed(seed),
        )

    train, val, test = loader(splits.train, True), loader(splits.val, False), loader(splits.test, False)
    return TaskLoaders(train, val, test, data, entity, classes)


def _labels(examples: Examples, classes: list[Any]) -> torch.Tensor:
    if not classes:
        return torch.from_numpy(examples.labels.astype(np.float32))
    places = {value: place for place, value in enumerate(classes)}
    return torch.tensor([places.get(label, UNSEEN_CLASS) for label in examples.labels], dtype=torch.int64)


def _finish(sampler: TemporalSampler, entity: str, labels: torch.Tensor, batch: HeteroData) -> HeteroData:
    batch[entity].y = labels[batch[entity].input_id]
    return sampler.transform(batch)

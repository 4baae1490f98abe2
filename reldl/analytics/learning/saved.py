"""A model of `reldl graph classify` in a folder, and its predictions on another graph or a later one."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from reldl.analytics.learning.designs import Design
from reldl.analytics.learning.graphs import predict_graphs
from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.nodes import predict_nodes
from reldl.analytics.learning.subjects import WholeGraphs, subjects_of
from reldl.analytics.learning.tables import Fitted
from reldl.analytics.views.moment import table_named
from reldl.analytics.views.view import View, keyed
from reldl.errors import ModelError
from reldl.models.folder import GRAPH_FORMAT, Contents, check_destination, read_files, write_files
from reldl.tasks.target import Target
from reldl.training.runtime import torch_job

_TIED = ("label-propagation", "correct-and-smooth", "masked-labels", "p-gnn")
"""Models that rest on one graph's own labels or anchors."""


class Fit(BaseModel):
    target: Target
    encoders: Fitted = {}


class Recipe(BaseModel):
    model: str
    layers: int
    channels: int
    virtual_node: bool
    pooling: str
    line_graph: bool
    hidden: list[tuple[str, str]]
    """The label's table and column, then the split's."""
    directed: bool
    weighted: bool
    fits: list[Fit]
    """One for each fold. Their predictions are averaged."""
    results: dict[str, Any]


class Manifest(Contents, Recipe):
    format: str = GRAPH_FORMAT


def check_savable(path: str | Path, model: str) -> None:
    if model in _TIED:
        raise ModelError(f"{model} rests on this graph's own nodes, so it cannot be saved. Leave out --save.")
    check_destination(path)


def save_model(path: str | Path, recipe: Recipe, weights: Sequence[dict[str, Tensor]]) -> None:
    files = {f"fit-{i}.safetensors": safetensors.torch.save(own) for i, own in enumerate(weights)}
    write_files(path, Manifest, dict(recipe), files, f"reldl {version('reldl')}")


def predict(model: str | Path, view: View, *, device: str = "auto", threads: int | None = None) -> pd.DataFrame:
    """What a model that `classify` saved predicts for the rows with no label, or for all if the column is absent."""
    saved, files = read_files(model, Manifest)
    if (saved.directed, saved.weighted) != (view.directed, view.weighted):
        raise ModelError(
            f"The model learned {'with' if saved.directed else 'without'} --directed and "
            f"{'with' if saved.weighted else 'without'} --weight. Take the same view to predict."
        )
    table, column = table_named(view.db, saved.hidden[0][0]), saved.hidden[0][1]
    subjects = subjects_of(view, table, saved.hidden, saved.line_graph)
    wanted, none, found = np.arange(len(subjects.rows)), np.empty(0, np.int64), []
    with torch_job(device, threads, 0) as place:
        for i, fit in enumerate(saved.fits):
            weights = safetensors.torch.load(files[f"fit-{i}.safetensors"])
            design = Design(saved.model, saved.layers, saved.channels, saved.virtual_node, weights=weights)
            lesson = Lesson(fit.target, none, np.empty(0), none, np.empty(0))
            graph, x = subjects.inputs(none, saved.model, fit.encoders)
            if isinstance(subjects, WholeGraphs):
                ours = predict_graphs(design, saved.pooling, graph, x, lesson, wanted, place)
            else:
                ours = predict_nodes(design, graph, x, lesson, place)[subjects.offset + wanted]
            found.append(fit.target.bound(ours))
    if column in view.db.schema.tables[table].columns:
        labels = view.moment.values(table, column).take(subjects.rows).to_pylist()
        wanted = np.flatnonzero([label is None or not str(label).strip() for label in labels])
    columns = saved.fits[0].target.columns(np.mean(found, axis=0)[wanted])
    return keyed(subjects.keys.iloc[wanted], pd.DataFrame(columns), table)

"""`reldl graph classify`: labels of nodes, edges or whole graphs."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from reldl.analytics.learning.designs import Design, named
from reldl.analytics.learning.graphs import GRAPH_MODELS, POOLINGS, predict_graphs
from reldl.analytics.learning.labels import Labels, Lesson, given_split, locate, random_split, read_labels
from reldl.analytics.learning.nodes import NODE_MODELS, predict_nodes
from reldl.analytics.learning.propagation import label_propagation
from reldl.analytics.learning.saved import Fit, Recipe, check_savable, save_model
from reldl.analytics.learning.subjects import Subjects, WholeGraphs, subjects_of
from reldl.analytics.learning.tables import Fitted
from reldl.analytics.views.view import View, keyed
from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.evaluation.baselines import constant
from reldl.evaluation.metrics import MAIN_METRIC, score
from reldl.evaluation.scorecard import Scorecard
from reldl.models.budget import deadline_after
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples, Kind
from reldl.training.runtime import torch_job

Split = tuple[Rows, Rows, Rows]


@dataclass(frozen=True)
class Result:
    metrics: Scorecard
    predictions: pd.DataFrame


def classify(
    view: View,
    label: str,
    model: str | None = None,
    *,
    split: str | None = None,
    folds: int | None = None,
    kind: str | None = None,
    pooling: str | None = None,
    line_graph: bool = False,
    virtual_node: bool = False,
    layers: int | None = None,
    channels: int | None = None,
    epochs: int = 200,
    save: str | Path | None = None,
    budget: str | float | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Result:
    """Learn a column, score it beside baselines, and predict the rows where it is null.

    Args:
        label: TABLE.COLUMN, of the nodes, of the edges, or of the nodes' parent, whose rows are then whole graphs.
        model: By default gcn, or gin for whole graphs.
        split: A column of the same table that holds train, val and test. By default, the split is random.
        folds: Cross-validate. Whole graphs with no `split` get 10 folds.
        kind: "class" or "number", where the column's type gives the wrong one.
        pooling: For whole graphs: sum (the default), mean, max or diffpool.
        line_graph: For whole graphs: pass messages between edges that share a node.
        virtual_node: Add a node that is linked to every node of its graph.
        save: A folder to keep the model in, for `predict`.
    """
    deadline = deadline_after(budget)
    table, column = locate(view.db, label, "--label", view.sides[0].table)
    hidden = [(table, column), *([locate(view.db, split, "--split", table)] if split else [])]
    if split and (hidden[1][0] != table or hidden[1][1] == column or folds):
        raise TaskError(f"--split takes another column of {table}, and cannot go with --folds.")
    if (table, column) in view.made_of:
        raise TaskError(
            f"The edges or their weights are made of {table}.{column}, which would give the label away. "
            "Use other --ends, or another --weight."
        )
    subjects = subjects_of(view, table, hidden, line_graph)
    labels = read_labels(view, table, column, subjects.rows, kind)
    if whole := isinstance(subjects, WholeGraphs):
        name = named(model or "gin", GRAPH_MODELS, "model for whole graphs")
        design = Design(name, layers or 3, channels or 32, virtual_node, epochs, 0.0, weight_decay=1e-4)
    else:
        name = named(model or "gcn", NODE_MODELS, "model")
        design = Design(name, layers or 2, channels or 64, virtual_node, epochs)
        if pooling:
            raise TaskError(f"--pooling is for a label on whole graphs, and the rows of {table} are not. Leave it out.")
        if virtual_node and name in ("sgc", "label-propagation"):
            raise TaskError(f"{name} has no layers for a virtual node to act between. Leave out --virtual-node.")
    pooling = named(pooling or "sum", POOLINGS, "pooling")
    if split:
        splits = [given_split(view, table, hidden[1][1], subjects.rows, labels, seed)]
    else:
        splits = _folds(labels, folds or 10, seed) if folds or whole else [random_split(labels, seed)]
    # Folds share their classes, so that their predictions can be pooled.
    shared = Target.fit(labels.kind, labels.values[labels.known]) if len(splits) > 1 else None
    if save:
        check_savable(save, name)
    outcomes, fits, weights = [], [], []
    with torch_job(device, threads, seed) as place:
        for done, (train, val, _) in enumerate(splits):
            now = time.monotonic()
            own = replace(design, weights={}, seed=seed, deadline=now + (deadline - now) / (len(splits) - done))
            lesson = labels.lesson(train, val, None if labels.kind is Kind.REGRESSION else shared, subjects.offset)
            fits.append(Fit(target=lesson.target))
            weights.append(own.weights)
            outcomes.append(_predict(subjects, own, pooling, labels, lesson, fits[-1].encoders, place, bool(save)))
    target = shared or lesson.target
    card = Scorecard(model=name, label=f"{table}.{column}", kind=str(labels.kind), level=subjects.level)
    _score(card, target, labels, splits, outcomes)
    if save:
        shape = {"model": name, "layers": design.layers, "channels": design.channels, "virtual_node": virtual_node}
        recipe = Recipe(
            **shape,
            pooling=pooling,
            line_graph=line_graph,
            hidden=hidden,
            directed=view.directed,
            weighted=view.weighted,
            fits=fits,
            results=dict(card),
        )
        save_model(save, recipe, weights)
    unknown = ~labels.known
    mean = np.mean([outcome["model"][unknown] for outcome in outcomes], axis=0)
    return Result(card, keyed(subjects.keys[unknown], pd.DataFrame(target.columns(mean)), table))


def _folds(labels: Labels, folds: int, seed: int) -> list[Split]:
    """Each fold validates on a part of its own training rows, never on the rows that score it."""
    rows = labels.shuffled(np.flatnonzero(labels.known), seed)
    if not 2 <= folds <= len(rows):
        raise TaskError(f"--folds must be from 2 to the number of labels, {len(rows):,}.")
    fold = np.arange(len(rows)) % folds
    return [(*labels.hold_out(np.sort(rows[fold != i]), seed + i), np.sort(rows[fold == i])) for i in range(folds)]


def _predict(
    subjects: Subjects,
    design: Design,
    pooling: str,
    labels: Labels,
    lesson: Lesson,
    fitted: Fitted,
    device: torch.device,
    saving: bool,
) -> dict[str, Predictions]:
    """The model's and the baselines' predictions, for every row."""
    count, train = len(subjects.rows), lesson.train - subjects.offset
    guess = constant(lesson.target, Examples(train, train, labels.values[train]))
    found = {"constant": np.broadcast_to(guess, (count, *guess.shape))}
    graph, features = subjects.inputs(train, design.model, fitted)
    if saving and not subjects.portable:
        raise TaskError(
            "With no input columns, the model learns a vector for each node, which cannot be saved. "
            "Leave out --save, or use --model gin."
        )
    if isinstance(subjects, WholeGraphs):
        ours = predict_graphs(design, pooling, graph, features, lesson, np.arange(count), device)
    else:
        own = slice(subjects.offset, subjects.offset + count)
        ours = predict_nodes(design, graph, features, lesson, device)[own]
        if design.model != "label-propagation":
            found["label_propagation"] = label_propagation(graph, lesson)[own]
    return {"model": lesson.target.bound(ours), **found}


def _score(
    card: Scorecard, target: Target, labels: Labels, splits: Sequence[Split], outcomes: Sequence[dict[str, Predictions]]
) -> None:
    """Folds are pooled, so the test scores count each labelled row once."""
    card["splits"] = dict(zip(("train", "val", "test"), map(len, splits[0]), strict=True))
    folds: dict[int, dict[str, Any]] = defaultdict(dict)
    for part, place in (("val", 1), ("test", 2)):
        rows = [split[place] for split in splits]
        if not len(rows[0]):
            continue
        truth = [target.encode(labels.values[some]) for some in rows]
        scores = {}
        for name in outcomes[0]:
            found = [outcome[name][some] for outcome, some in zip(outcomes, rows, strict=True)]
            scores[name] = score(target.kind, np.concatenate(truth), np.concatenate(found))
        card.record(part, MAIN_METRIC[target.kind], scores.pop("model"), scores)
        for i, outcome in enumerate(outcomes):
            folds[i][part] = score(target.kind, truth[i], outcome["model"][rows[i]])
    if len(splits) > 1:
        card["folds"] = list(folds.values())

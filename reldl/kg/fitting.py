"""From a graph to a trained model."""

import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reldl.errors import ModelError
from reldl.kg.batches import Batches
from reldl.kg.caveats import warn_about
from reldl.kg.defaults import settings_for
from reldl.kg.evaluation import filtered_ranks, rank_metrics, scorecard
from reldl.kg.graph import Graph
from reldl.kg.losses import Objective
from reldl.kg.model import Model
from reldl.kg.networks import network_losses
from reldl.kg.scoring import scorer_class
from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings, read_settings
from reldl.kg.source import read
from reldl.models.budget import deadline_after
from reldl.notes import collecting, note
from reldl.training.adagrad import Adagrad
from reldl.training.checkpoint import Checkpoint
from reldl.training.loop import Schedule, train
from reldl.training.runtime import torch_job

VALIDATION_FACTS = 3000
"""Early stopping looks at no more than these."""
STEPS_PER_ROUND = 60, 1000
"""A round is an epoch, within these bounds."""


def fit(
    source: Graph | str | Path,
    model: str = "complex",
    *,
    config: Mapping[str, Any] | str | Path | None = None,
    budget: str | float | None = None,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Model:
    """Learn embeddings from the training facts, stop on the validation facts, and score the test facts once.

    `config` overrides the default settings. `budget` limits training, as in "10m". Progress is saved to the file
    `checkpoint`, and a later call with the same graph and settings goes on from it.
    """
    deadline, kind, stated = deadline_after(budget), scorer_class(model), read_settings(config)
    with collecting() as notes, torch_job(device, threads, seed) as where:
        graph = read(source, seed=seed, threads=threads)
        for split, facts in graph.splits.items():
            if not len(facts):
                raise ModelError(f"The {split} split is empty. Move some facts into it.")
        settings = settings_for(kind, graph, stated)
        warn_about(graph)
        saved = (
            Checkpoint(Path(checkpoint).expanduser(), _identity(graph, model, settings, seed)) if checkpoint else None
        )
        scorer = kind(len(graph.entities), 2 * len(graph.relations), settings.dim).to(where)
        epochs = learn(scorer, graph, settings, seed=seed, deadline=deadline, checkpoint=saved)
        if time.monotonic() > deadline:
            note(f"The budget ended training after {epochs:.3g} epochs. With more time, the model may do better.")
        card = scorecard(scorer, graph, where)
    results = {"model": model, "graph": graph.sizes(), **card, "settings": settings.model_dump(), "epochs": epochs}
    return Model(model, scorer.cpu(), graph, settings, results, notes)


def learn(
    scorer: Scorer,
    graph: Graph,
    settings: Settings,
    *,
    seed: int,
    deadline: float = math.inf,
    checkpoint: Checkpoint | None = None,
) -> float:
    """Train in place, and return the epochs behind the weights that are kept. With no validation facts, all are run."""
    graph = replace(graph, test=graph.test[:0])  # not even the filter may know the test facts
    device, batches = scorer.entity.device, Batches(graph, settings, seed)
    watched = np.random.default_rng(seed).permutation(graph.valid)[:VALIDATION_FACTS]

    def validate() -> float:
        return -rank_metrics(filtered_ranks(scorer, graph, watched, device))["mrr"]

    steps = settings.epochs * batches.per_epoch
    rounds = math.ceil(steps / np.clip(batches.per_epoch, *STEPS_PER_ROUND))
    schedule = Schedule(
        steps_per_round=math.ceil(steps / rounds),
        rounds=rounds,
        patience=settings.patience,
        learning_rate=settings.learning_rate,
        deadline=deadline,
        tolerance=2e-4,
        clip=None,
        average_every=max(1, steps // rounds // 12),
        status=lambda loss: f"best validation MRR {-loss:.4f}",
    )
    done = checkpoint.step if checkpoint else 0
    if checkpoint and done:
        note(f"Resuming from {checkpoint.path}, after {done / batches.per_epoch:.3g} epochs.")
    own = network_losses(scorer, batches, done)
    losses = own or map(Objective(scorer, batches, device), batches.after(done))
    optimizer, title = None if own else Adagrad(scorer.parameters()), f"Training {type(scorer).__name__}"
    kept = train(
        scorer, losses, schedule, validate if len(watched) else None, title, optimizer=optimizer, checkpoint=checkpoint
    )
    return kept / batches.per_epoch


def _identity(graph: Graph, model: str, settings: Settings, seed: int) -> str:
    """Of all that decides training, except when it ends, so that a resumed run may be given longer."""
    decisive = settings.model_dump(exclude={"epochs", "patience"})
    digest = hashlib.sha256(repr([model, decisive, seed, list(graph.entities), list(graph.relations)]).encode())
    for array in (graph.train, graph.valid, graph.entity_types):
        digest.update(b"" if array is None else repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()

"""Training a network on the labels of whole graphs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from reldl.analytics.learning.designs import NETWORKS, Design, Encoder, learn
from reldl.analytics.learning.diffpool import DiffPool
from reldl.analytics.learning.features import Features
from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.pooling import MaxPooling, MeanPooling, Pooling, SumPooling
from reldl.analytics.learning.structure import Structure
from reldl.database.database import Rows
from reldl.nn.heads import make_head
from reldl.nn.rows import tensor
from reldl.tasks.target import Predictions

GRAPH_MODELS = tuple(name for name in NETWORKS if name != "p-gnn")
"""Positions among anchors mean nothing from one graph to the next."""
POOLINGS: dict[str, type[Pooling]] = {"sum": SumPooling, "mean": MeanPooling, "max": MaxPooling, "diffpool": DiffPool}
BATCH = 32


def predict_graphs(
    design: Design, pooling: str, graph: Structure, x: Features, lesson: Lesson, wanted: Rows, device: torch.device
) -> Predictions:
    """A prediction for each of the `wanted` graphs."""
    head, rng, channels = make_head(lesson.target), np.random.default_rng(design.seed), design.channels
    encoder, pool = Encoder(design, x.width, graph), POOLINGS[pooling](channels)
    last = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, head.outputs))
    network = nn.ModuleList([encoder, pool, last]).to(device)
    sizes = np.diff(graph.members.indptr)[lesson.train]
    scale = torch.tensor(
        1.0 if pooling in ("mean", "max") or not len(sizes) else 4 / float(sizes.mean()), device=device
    )
    network.register_buffer("scale", scale)
    batches = -(-len(lesson.train) // BATCH)

    def outputs(graphs: Rows) -> Tensor:
        found = []
        for start in range(0, len(graphs), 4 * BATCH):
            part, nodes = graph.batch(graphs[start : start + 4 * BATCH])
            found.append(last(scale * pool(encoder(x[nodes], part).relu(), part)))
        return torch.cat(found)

    def loss(graphs: Rows, labels: np.ndarray) -> Tensor:
        found = outputs(graphs)
        return head.loss(found, tensor(labels, found))

    def losses() -> Iterator[Tensor]:
        while True:
            for some in np.array_split(rng.permutation(len(lesson.train)), batches):
                yield loss(lesson.train[some], lesson.train_labels[some]) + pool.penalty

    learn(network, losses(), lambda: float(loss(lesson.val, lesson.val_labels)), design, batches, every=20)
    with torch.no_grad():
        return head.predict(outputs(wanted)).double().cpu().numpy()

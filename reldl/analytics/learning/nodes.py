"""Training a network on the labels of some nodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from reldl.analytics.learning.clusters import cluster_batches
from reldl.analytics.learning.designs import NETWORKS, Design, Encoder, learn
from reldl.analytics.learning.features import Features
from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.masked_labels import shown_labels
from reldl.analytics.learning.propagation import correct_and_smooth, label_propagation
from reldl.analytics.learning.sgc import sgc
from reldl.analytics.learning.structure import Structure
from reldl.nn.heads import make_head
from reldl.nn.rows import tensor
from reldl.tasks.target import Predictions

NODE_MODELS = (*NETWORKS, "sgc", "cluster-gcn", "masked-labels", "label-propagation", "correct-and-smooth")


def predict_nodes(design: Design, graph: Structure, x: Features, lesson: Lesson, device: torch.device) -> Predictions:
    """A prediction for every node. The fewer the labels, the stronger the penalty on weights, and the dropout."""
    labelled = max(len(lesson.train), 1)
    design = replace(design, weight_decay=min(2e-3, 0.3 / labelled), dropout=0.8 if x.width > 2 * labelled else 0.5)
    match design.model:
        case "label-propagation":
            return label_propagation(graph, lesson)
        case "correct-and-smooth":
            return correct_and_smooth(graph, lesson, _fit(replace(design, model="mlp"), graph, x, lesson, device))
        case "sgc":
            return sgc(design, graph, x, lesson, device)
        case "cluster-gcn":
            return _fit(replace(design, model="gcn-diagonal"), graph, x, lesson, device, clustered=True)
        case "masked-labels":
            return _fit(replace(design, model="gcn"), graph, x, lesson, device, masked=True)
    return _fit(design, graph, x, lesson, device)


def _fit(
    design: Design,
    graph: Structure,
    x: Features,
    lesson: Lesson,
    device: torch.device,
    *,
    clustered: bool = False,
    masked: bool = False,
) -> Predictions:
    head, rng = make_head(lesson.target), np.random.default_rng(design.seed)
    whole = x.beside(shown_labels(graph.size, lesson, np.ones(len(lesson.train), bool))) if masked else x
    encoder, last = Encoder(design, whole.width, graph), nn.Linear(design.channels, head.outputs)
    network = nn.ModuleList([encoder, last]).to(device)
    labels, is_training = np.zeros(graph.size), np.zeros(graph.size, bool)
    labels[lesson.train], is_training[lesson.train] = lesson.train_labels, True
    count, batches = cluster_batches(graph, is_training, rng) if clustered else (1, iter(()))

    def loss(features: Features, part: Structure, scored: np.ndarray, wanted: np.ndarray) -> Tensor:
        h = encoder(features, part)
        return head.loss(last(h[tensor(scored, h)]), tensor(wanted, h))

    def losses() -> Iterator[Tensor]:
        while True:
            if clustered:
                scored = np.flatnonzero(is_training[nodes := next(batches)])
                yield loss(x[nodes], graph.among(nodes), scored, labels[nodes[scored]])
            elif masked:
                shown = rng.permutation(len(lesson.train)) < len(lesson.train) // 2
                features = x.beside(shown_labels(graph.size, lesson, shown))
                yield loss(features, graph, lesson.train[~shown], lesson.train_labels[~shown])
            else:
                yield loss(x, graph, lesson.train, lesson.train_labels)

    learn(network, losses(), lambda: float(loss(whole, graph, lesson.val, lesson.val_labels)), design, count)
    with torch.no_grad():
        return head.predict(last(encoder(whole, graph))).double().cpu().numpy()

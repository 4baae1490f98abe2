from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from reldl.analytics.learning.designs import Design, learn
from reldl.analytics.learning.features import Features, Project
from reldl.analytics.learning.labels import Lesson
from reldl.analytics.learning.sparse import Operator
from reldl.analytics.learning.structure import Structure, kipf_matrix
from reldl.nn.heads import make_head
from reldl.nn.rows import tensor
from reldl.tasks.target import Predictions

BATCH = 4096


def sgc(design: Design, graph: Structure, x: Features, lesson: Lesson, device: torch.device) -> Predictions:
    """Wu et al. 2019, Simplifying Graph Convolutional Networks: S^K X W + b, with S as in a GCN and K layers.

    S^K X [nodes, width] is worked out once, so training is a linear model's, on batches of labelled rows alone.
    """
    head, rng, step = make_head(lesson.target), np.random.default_rng(design.seed), kipf_matrix(graph)
    smooth = x
    for _ in range(design.layers - 1):
        smooth = smooth.mixed(step)
    train, val = smooth.mixed(step[lesson.train]), smooth.mixed(step[lesson.val])
    project, bias = Project(x.width, head.outputs), nn.Parameter(torch.zeros(head.outputs))
    network = nn.ModuleList([project, nn.ParameterList([bias])]).to(device)
    batches = -(-len(train) // BATCH)

    def loss(features: Features, labels: np.ndarray) -> Tensor:
        return head.loss(project(features) + bias, tensor(labels, bias))

    def losses() -> Iterator[Tensor]:
        while True:
            for rows in np.array_split(rng.permutation(len(train)), batches):
                yield loss(train[rows], lesson.train_labels[rows])

    linear = replace(design, learning_rate=0.1, weight_decay=design.weight_decay / 6)
    learn(network, losses(), lambda: float(loss(val, lesson.val_labels)), linear, batches)
    with torch.no_grad():
        return head.predict(Operator(step)(project(smooth)) + bias).double().cpu().numpy()

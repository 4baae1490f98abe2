"""The models that `--model` names, and the network that they share. A new one is a layer, and a line below."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.layers import gcn
from reldl.analytics.learning.layers.base import Layer
from reldl.analytics.learning.layers.gat import GAT
from reldl.analytics.learning.layers.gin import GIN
from reldl.analytics.learning.layers.identity import IdentityAware
from reldl.analytics.learning.layers.mlp import Own
from reldl.analytics.learning.layers.position import PositionAware
from reldl.analytics.learning.layers.sage import SAGE
from reldl.analytics.learning.layers.transformer import Transformer
from reldl.analytics.learning.layers.virtual import VirtualNode
from reldl.analytics.learning.structure import Structure
from reldl.errors import ModelError, suggest
from reldl.training.loop import Schedule, train

NETWORKS: dict[str, tuple[type[Layer], ...]] = {
    "gcn": (gcn.GCN,),
    "gcn-mean": (gcn.MeanGCN,),
    "gcn-diagonal": (gcn.DiagonalGCN,),
    "gcn-residual": (gcn.ResidualGCN,),
    "gcn-max": (gcn.MaxGCN,),
    "sage": (SAGE,),
    "gat": (GAT,),
    "gin": (GIN,),
    "id-gnn": (IdentityAware, GIN),
    "p-gnn": (PositionAware, gcn.GCN),
    "transformer": (Transformer, gcn.GCN),
    "mlp": (Own,),
}
"""The first layer, and the later ones where they differ."""


@dataclass(frozen=True)
class Design:
    model: str
    layers: int = 2
    channels: int = 64
    virtual_node: bool = False
    epochs: int = 200
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 1e-3
    seed: int = 0
    deadline: float = math.inf
    weights: dict[str, Tensor] = field(default_factory=dict)
    """Empty until `learn` fills it. A saved model's are here from the start."""

    def __post_init__(self) -> None:
        if not 1 <= self.layers <= 64 or self.epochs < 1:
            raise ModelError("--layers must be from 1 to 64, and --epochs at least 1.")
        if not 4 <= self.channels <= 4096 or self.channels % 4:
            raise ModelError(f"--channels must be a multiple of 4, up to 4,096, and {self.channels} is not.")
        if self.virtual_node and self.layers < 2:
            raise ModelError("A virtual node acts between layers, so it needs --layers 2 or more.")


def named(name: str, known: Iterable[str], what: str) -> str:
    """A known name, in any case and with any separators."""
    spellings = {option.replace("-", ""): option for option in known}
    bare = re.sub(r"[-_ ]", "", name.lower()).replace("graphsage", "sage")
    if bare not in spellings:
        hint = suggest(name, spellings.values())
        choices = f"Choose from: {', '.join(spellings.values())}."
        raise ModelError(f"There is no {what} {name!r}. {hint if hint.startswith('Did') else choices}")
    return spellings[bare]


class Encoder(nn.Module):
    """Layers with ReLU between them, from features to [nodes, channels]."""

    def __init__(self, design: Design, width: int, graph: Structure) -> None:
        super().__init__()
        first, later, channels = NETWORKS[design.model][0], NETWORKS[design.model][-1], design.channels
        edge_width = 0 if graph.edge_features is None else graph.edge_features.width
        self.first = first(width, channels, edge_width, design.dropout)
        depth = range(design.layers - 1)
        self.later = nn.ModuleList(later(channels, channels, edge_width, design.dropout) for _ in depth)
        self.virtual = nn.ModuleList(VirtualNode(channels) for _ in depth if design.virtual_node)

    def forward(self, x: Features, graph: Structure) -> Tensor:
        h = self.first(x, graph)
        for depth, layer in enumerate(self.later):
            h = layer(self.virtual[depth](h.relu(), graph) if self.virtual else h.relu(), graph)
        return h


def learn(
    network: nn.Module,
    losses: Iterator[Tensor],
    validate: Callable[[], float],
    design: Design,
    batches: int = 1,
    every: int = 10,
) -> None:
    """Run the training loop. An epoch has `batches` steps, and validations are at least `every` steps apart."""
    if design.weights:
        try:
            network.eval().load_state_dict(design.weights)
        except RuntimeError:
            raise ModelError("The saved model does not fit this graph. Give the --edges that it learned on.") from None
        return
    steps = min(max(every, batches), design.epochs * batches)
    rounds = math.ceil(design.epochs * batches / steps)
    schedule = Schedule(steps, rounds, 5, design.learning_rate, deadline=design.deadline)
    # Adam's own weight decay is a penalty in the loss, which matters where labels are few.
    adam = torch.optim.Adam(network.parameters(), weight_decay=design.weight_decay, fused=True)
    train(network, losses, schedule, validate, design.model, optimizer=adam)
    design.weights.update(network.state_dict())

"""`reldl graph links`: the edges that a graph lacks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from torch import Tensor, nn
from torch.nn import functional

from reldl.analytics.learning.classify import Result
from reldl.analytics.learning.designs import NETWORKS, Design, Encoder, learn, named
from reldl.analytics.learning.features import Features
from reldl.analytics.learning.link_split import Exam, Links, LinkSplit, split_links
from reldl.analytics.learning.structure import Structure
from reldl.analytics.learning.tables import node_inputs, or_identities
from reldl.analytics.structure.pairs import katz, overlaps
from reldl.analytics.views.view import View
from reldl.database.database import Rows
from reldl.errors import TaskError
from reldl.evaluation.metrics import Scores, score
from reldl.evaluation.scorecard import Scorecard
from reldl.models.budget import deadline_after
from reldl.nn.rows import tensor
from reldl.ranking.lists import ItemSets
from reldl.ranking.top import top_k
from reldl.tasks.task import Kind
from reldl.training.runtime import torch_job

SUPERVISED, MOST_SUPERVISED = 0.3, 65_536
"""The share of the training edges that a step hides and predicts, and their number at most."""
MOST_SCORED = 10**10


class LinkNetwork(nn.Module):
    """Kipf and Welling 2016, Variational Graph Auto-Encoders: the score of (u, v) is z_u . z_v + b.

    z is [nodes, channels]. Where edges have a direction, z_v first passes through a linear map.
    """

    def __init__(self, design: Design, width: int, links: Links) -> None:
        super().__init__()
        self.encoder = Encoder(design, width, links.structure())
        self.as_target = nn.Linear(design.channels, design.channels) if links.directed else nn.Identity()
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, x: Features, messages: Structure, first: Rows, second: Rows) -> Tensor:
        z = self.encoder(x, messages)
        sources, targets = z.index_select(0, tensor(first, z)), z.index_select(0, tensor(second, z))
        return (sources * self.as_target(targets)).sum(dim=1) + self.bias

    def answers(self, x: Features, exam: Exam) -> np.ndarray:
        with torch.no_grad():
            return self(x[exam.nodes], exam.messages.structure(), exam.first, exam.second).double().cpu().numpy()


def missing_links(
    view: View,
    model: str = "gcn",
    *,
    inductive: bool = False,
    top: int = 10,
    virtual_node: bool = False,
    layers: int = 2,
    channels: int = 64,
    epochs: int = 200,
    budget: str | float | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Result:
    """Learn to tell edges from other pairs, score that beside the pair heuristics, and list likely new edges.

    Args:
        inductive: Score on the edges of nodes that training never saw.
        top: How many new edges to list for each node. With 0, only the scores are worked out.
    """
    name, deadline = named(model, NETWORKS, "model for links"), deadline_after(budget)
    design = Design(name, layers, channels, virtual_node, epochs, 0.2, weight_decay=1e-4, seed=seed, deadline=deadline)
    sources, targets = view.sides[0], view.sides[-1]
    if top < 0 or (top and (len(sources) * len(targets) > MOST_SCORED or len(sources) * top > 10**8)):
        raise TaskError(
            f"Cannot list {top:,} links for each of {len(sources):,} nodes: the limits are {MOST_SCORED:,} pairs to "
            "score and 100,000,000 rows. Lower --top, or use --top 0 for the scores alone."
        )
    pairs = (view.adjacency if view.directed else sparse.triu(view.adjacency)).tocoo()
    weight = (pairs.data / (np.median(pairs.data) if pairs.nnz else 1)).astype(np.float32)
    first, second = (end.astype(np.int64) for end in pairs.coords)
    links = Links(view.size, first, second, weight, view.directed, view.size - len(targets))
    split = split_links(links, inductive, seed)
    x = or_identities(node_inputs(view, (), {}, split.nodes), learned=not inductive)
    card = Scorecard(model=name, setting="inductive" if inductive else "transductive")
    card["splits"] = {
        "train": len(split.train),
        "val": int(split.val.labels.sum()),
        "test": int(split.test.labels.sum()),
    }
    with torch_job(device, threads, seed) as place:
        network = fit_links(design, x, split, place)
        for part, exam in (("val", split.val), ("test", split.test)):
            theirs = {name: _ranking(exam, found) for name, found in heuristics(exam, seed).items()}
            card.record(part, "roc_auc", _ranking(exam, network.answers(x, exam)), theirs)
        return Result(card, _likeliest(view, network, x, links, min(top, len(targets))))


def fit_links(design: Design, x: Features, split: LinkSplit, device: torch.device) -> LinkNetwork:
    """Each step hides some training edges from the messages, and predicts those."""
    train, rng, own = split.train, np.random.default_rng(design.seed), x[split.nodes]
    network = LinkNetwork(design, x.width, train).to(device)
    share = min(SUPERVISED, MOST_SUPERVISED / len(train))
    # These two work out anchors or eigenvectors for each set of messages, so they keep one for longer.
    repeats = 10 if design.model in ("p-gnn", "transformer") else 1

    def losses() -> Iterator[Tensor]:
        while True:
            hidden = train.draws(rng) < share
            asked, messages = train[hidden], train[~hidden].structure()
            for _ in range(repeats):
                first, second = train.absent(len(asked), rng)
                found = network(own, messages, np.append(asked.first, first), np.append(asked.second, second))
                labels = torch.arange(len(found), device=device) < len(asked)
                yield functional.binary_cross_entropy_with_logits(found, labels.to(found.dtype))

    learn(network, losses(), lambda: 1 - (_ranking(split.val, network.answers(x, split.val))["roc_auc"] or 0), design)
    return network


def heuristics(exam: Exam, seed: int) -> dict[str, np.ndarray]:
    """From the message edges alone."""
    linked = exam.messages.structure().linked.astype(np.float64)
    linked.sort_indices()
    return {**overlaps(linked, exam.first, exam.second), "katz": katz(linked, exam.first, exam.second, seed)}


def _ranking(exam: Exam, found: np.ndarray) -> Scores:
    scores = score(Kind.BINARY, exam.labels, found.astype(np.float64))
    return {name: scores[name] for name in ("roc_auc", "average_precision")}


def _likeliest(view: View, network: LinkNetwork, x: Features, links: Links, top: int) -> pd.DataFrame:
    """Every edge carries messages here, and none is listed."""
    sources, targets = view.sides[0], view.sides[-1]
    source = target = rank = np.empty(0, np.int64)
    scores = np.empty(0)
    if top:
        with torch.no_grad():
            z = network.encoder(x, links.structure())
            left, right = z[: len(sources)].cpu().numpy(), network.as_target(z[links.border :]).cpu().numpy()
        barred = sparse.csr_array(view.adjacency + sparse.eye_array(view.size))[: len(sources)]
        sets = ItemSets(barred.indptr.astype(np.int64), barred.indices.astype(np.int64))
        best = top_k(left, right, np.arange(links.border, view.size), top, sets)
        source, rank = np.nonzero(best.items >= 0)
        target, scores = best.items[source, rank] - links.border, best.scores[source, rank] + network.bias.item()
    ends = [sources.keys.iloc[source].add_prefix("source_"), targets.keys.iloc[target].add_prefix("target_")]
    frame = pd.concat([end.reset_index(drop=True) for end in ends], axis=1)
    return frame.assign(rank=rank + 1, score=special.expit(scores))

"""R-GCN under a DistMult decoder."""

from itertools import islice, product

import numpy as np
import pytest
import torch

from reldl import kg
from reldl.errors import ModelError
from reldl.kg import rgcn
from reldl.kg.batches import Batches
from reldl.kg.graph import Graph
from reldl.kg.rgcn import RGCN, Layer, Messages

# Synthetic: five groups of eight, where everyone knows everyone in their own group and greets the groups beside it.
TRIPLES = [
    (f"{group}.{a}", name, f"{(group + step) % 5}.{b}")
    for group, a, b, (name, step) in product(range(5), range(8), range(8), [("knows", 0), ("greets", 1), ("greets", 4)])
]
PARTS = np.random.default_rng(0).choice(["train"] * 8 + ["valid", "test"], len(TRIPLES))
GRAPH = Graph.from_names({name: [t for t, part in zip(TRIPLES, PARTS, strict=True) if part == name] for name in PARTS})
SETTINGS = RGCN.defaults.model_copy(update={"dim": 6, "batch_size": 16, "tails_per_question": 3, "dropout": 0})


def test_a_layer_is_the_papers_formula():
    layer, x = Layer(4, 6), torch.randn(41, 6)  # the last entity has no neighbours
    facts = np.unique(GRAPH.both_ways(GRAPH.train), axis=0)
    matrices = [
        torch.cat([torch.cat([torch.diag(b) for b in row], dim=1) for row in blocks]) for blocks in layer.blocks
    ]
    expected = x @ layer.own.weight.T
    for receiver, relation, sender in facts:
        expected[receiver] += matrices[relation] @ x[sender] / (facts[:, 0] == receiver).sum()
    torch.testing.assert_close(layer(x, Messages(facts, "cpu")), expected)


def test_messages_are_the_training_facts_that_a_batch_is_not_scored_on():
    network, batches, sent = RGCN(40, 4, 6), Batches(GRAPH, SETTINGS, 0), []
    for layer in network.layers:
        layer.register_forward_pre_hook(lambda _, inputs: sent.append(set(map(tuple, inputs[1].facts.tolist()))))
    train = {fact for h, r, t in GRAPH.train.tolist() for fact in ((h, r, t), (t, r + 2, h))}
    for batch, _ in islice(zip(batches.after(0), network.losses(batches), strict=False), batches.per_epoch + 1):
        scored = zip(batch.heads[batch.rows], batch.relations[batch.rows], batch.tails, strict=True)
        both_ways = {fact for h, r, t in scored for fact in ((h, r, t), (t, (r + 2) % 4, h))}
        assert both_ways
        assert sent == [train - both_ways] * 2
        sent.clear()
        network.eval().train()
        assert sent == [train] * 2
        sent.clear()


def test_it_learns_the_groups_and_is_served_with_the_same_vectors(tmp_path):
    config = {"dim": 16, "epochs": 24, "batch_size": 32, "dropout": 0, "learning_rate": 0.03}
    model = kg.fit(GRAPH, "rgcn", config=config, threads=1)
    assert model.metrics["metrics"]["test"]["mrr"] > 0.8
    assert model.metrics["baselines"]["frequency"]["test"]["mrr"] < 0.3
    model.save(tmp_path / "model")
    assert kg.load(tmp_path / "model").evaluate()["metrics"] == model.metrics["metrics"]


def test_too_large_a_graph_is_refused(monkeypatch):
    monkeypatch.setattr(rgcn, "MOST_FACTS", 100)
    with pytest.raises(ModelError, match="100 training facts at most"):
        kg.fit(GRAPH, "rgcn")

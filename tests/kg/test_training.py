from dataclasses import replace

import numpy as np
import pytest
import torch

from reldl import kg
from reldl.errors import ModelError
from reldl.kg.batches import Batches
from reldl.kg.losses import Objective
from reldl.kg.scoring import scorer_class
from reldl.kg.settings import Settings
from reldl.training.adagrad import Adagrad


def clubs():
    """Forty people in eight clubs. Each uses the five rooms of their club, which takes the head to predict."""
    facts = [(f"p{p}", "uses", f"room{p % 8}{i}") for p in range(40) for i in range(5)]
    facts = [facts[i] for i in np.random.default_rng(0).permutation(len(facts))]
    return kg.Graph.from_names({"train": facts[30:], "valid": facts[:15], "test": facts[15:30]})


def typed(graph):
    return replace(graph, entity_types=np.array([int(name[0] == "r") for name in graph.entities]), types=["p", "r"])


def objective(graph, name="distmult", **settings):
    torch.manual_seed(0)
    scorer = scorer_class(name)(len(graph.entities), 2, 4)
    scorer.entity.data.normal_()
    scorer.relation.data.normal_()
    batches = Batches(graph, Settings(**{"dim": 4, "regularization": 0, "tails_per_question": 3, **settings}), 0)
    made = Objective(scorer, batches, torch.device("cpu"))
    made.quick = False
    return scorer, batches, made


@pytest.mark.parametrize("negatives", [None, 1000])
@pytest.mark.parametrize("loss", ["softmax", "margin", "adversarial"])
def test_the_grouped_loss_and_gradient_are_those_of_one_fact_at_a_time(loss, negatives):
    graph = typed(clubs())
    scorer, batches, grouped = objective(graph, loss=loss, negatives=negatives, regularization=0.1, margin=1)
    heads, relations, tails = torch.from_numpy(graph.both_ways(graph.train)).T
    vectors = scorer.entity[heads], scorer.relation[relations], scorer.entity[tails]
    scores, true = (vectors[0] * vectors[1]) @ scorer.entity.T, torch.stack(vectors).prod(0).sum(1)
    fits, known = torch.from_numpy(graph.entity_types) != relations[:, None], torch.zeros(80, 2, 80, dtype=torch.bool)
    known[heads, relations, tails] = True
    rivals = fits & ~known[heads, relations]
    weights, log_sigmoid = scores.detach().masked_fill(~rivals, -torch.inf).softmax(1), torch.nn.LogSigmoid()
    naive = {
        "softmax": scores.masked_fill(~fits, -torch.inf).logsumexp(1) - true,
        "margin": ((1 + scores - true[:, None]).relu() * rivals).sum(1) / rivals.sum(1),
        "adversarial": -log_sigmoid(1 + true) - (weights * log_sigmoid(-1 - scores)).sum(1),
    }[loss]
    naive = (naive + 0.1 * sum(part.abs().pow(3).sum(1) for part in vectors)).mean()
    ours = grouped(next(batches.after(0)))
    torch.testing.assert_close(ours, naive)
    (gradient,), (expected,) = (torch.autograd.grad(value, scorer.entity) for value in (ours, naive))
    assert gradient.is_sparse == bool(negatives)
    torch.testing.assert_close(gradient.to_dense(), expected)


def test_a_sample_of_entities_stands_for_all_of_them():
    graph = clubs()
    graph = replace(graph, entities=[*graph.entities, *map(str, range(920))])
    scorer, batches, sampled = objective(graph, negatives=50)
    scorer.entity.data.zero_()
    assert sampled(next(batches.after(0))).exp().item() == pytest.approx(1000, rel=0.1)


def test_negatives_are_of_the_type_that_the_relation_takes():
    graph = typed(clubs())
    batches = Batches(graph, Settings(batch_size=1, negatives=5), 0).after(0)
    for batch in (next(batches) for _ in range(10)):
        assert set(graph.entity_types[batch.negatives]) == set(graph.entity_types[batch.tails])


def test_sparse_adagrad_is_torchs():
    ours, theirs = (torch.nn.Parameter(torch.arange(10.0).view(5, 2)) for _ in range(2))
    for weight, optimizer in ((ours, Adagrad([ours])), (theirs, torch.optim.Adagrad([theirs]))):
        optimizer.param_groups[0]["lr"] = 0.5
        for rows in ([3, 1], [1, 1, 4]):
            optimizer.zero_grad()
            torch.nn.functional.embedding(torch.tensor(rows), weight, sparse=weight is ours).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        *((name, {}) for name in ("complex", "distmult", "transe", "rotate", "transr")),
        ("complex", {"negatives": 20}),
        ("transe", {"loss": "margin"}),
        ("rotate", {"loss": "adversarial"}),
    ],
)
def test_a_planted_pattern_is_learned(name, config):
    card = kg.fit(clubs(), name, config={"dim": 16, "epochs": 60, **config}, threads=1).metrics
    assert card["test"]["hits_at_3"] > 0.8 > 0.3 > card["baselines"]["frequency"]["test"]["hits_at_3"]


def test_test_facts_do_not_touch_the_weights():
    graph, config = clubs(), {"dim": 8, "epochs": 130}
    fits = [kg.fit(g, config=config, threads=1) for g in (graph, replace(graph, test=graph.test[:, ::-1].copy()))]
    np.testing.assert_array_equal(*(np.stack(model.embeddings()["embedding"]) for model in fits))


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    graph, config = clubs(), {"dim": 8, "epochs": 40, "batch_size": 32, "negatives": 20, "dropout": 0.1}
    whole, call, calls = kg.fit(graph, config=config, threads=1), Objective.__call__, []

    def interrupted(self, batch):
        calls.append(batch)
        if len(calls) == 70:
            raise KeyboardInterrupt
        return call(self, batch)

    monkeypatch.setattr(Objective, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kg.fit(graph, config=config, checkpoint=tmp_path / "run", threads=1)
    resumed = kg.fit(graph, config=config, checkpoint=tmp_path / "run", threads=1)
    assert len(calls) == 70 + 60  # 120 in all, saved after 60
    np.testing.assert_array_equal(*(np.stack(model.embeddings()["embedding"]) for model in (whole, resumed)))
    with pytest.raises(ModelError, match="other data, settings or seed"):
        kg.fit(graph, config=config, checkpoint=tmp_path / "run", seed=1)
    (tmp_path / "mine").write_text("a letter")
    with pytest.raises(ModelError, match="not a reldl checkpoint"):
        kg.fit(graph, config=config, checkpoint=tmp_path / "mine")

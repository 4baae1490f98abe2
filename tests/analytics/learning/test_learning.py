"""Planted signals, leaks and awkward graphs, from tables to results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from reldl import analytics
from reldl.analytics.learning import classify as classifying
from reldl.analytics.learning.designs import Design
from reldl.analytics.learning.features import Features
from reldl.analytics.learning.link_split import Links, split_links
from reldl.analytics.learning.links import LinkNetwork, fit_links, heuristics
from reldl.analytics.learning.nodes import NODE_MODELS
from reldl.errors import ReldlError
from tests.support import cli_error, cli_json, database

N = 120
GROUP = np.arange(N) % 3
QUICK = {"channels": 16, "threads": 1}


def pairs():
    """Three groups, linked within."""
    rng = np.random.default_rng(0)
    first = rng.integers(0, N, 700)
    return first, (first + 3 * rng.integers(1, N // 3, 700)) % N


def people(label=None):
    part = np.array(["train", "Val", "test", None])[np.arange(N) // 30]
    hint = np.eye(3)[GROUP] + 0.4 * np.random.default_rng(1).normal(size=(N, 3))
    label = pd.Series([f"team {group}" for group in GROUP] if label is None else label).where(np.arange(N) < 90)
    return pd.DataFrame({"id": 1000 + np.arange(N), "hint": list(hint), "label": label, "part": part})


def keys(table):
    return [{"columns": [name], "table": table} for name in ("a", "b")]


def view(nodes, ends=None, kind="category", **how):
    first, second = ends or pairs()
    columns = {"id": "identifier", "hint": "vector", "label": kind, "part": "category"}
    schema = {
        "people": {"primary_key": "id", "columns": columns},
        "knows": {"foreign_keys": keys("people"), "columns": {"a": "identifier", "b": "identifier"}},
    }
    tables = {"people": nodes, "knows": {"a": 1000 + first, "b": 1000 + second}}
    return analytics.view(database(tables, schema), "knows", **how)


@pytest.fixture(scope="module")
def views():
    """The graph, and the same with other test labels and with test rows that have lost their mark."""
    scrambled = people()
    scrambled.loc[60:89, "label"] = np.random.default_rng(0).permutation(["team 0", "team 1", "other"] * 10)
    scrambled.loc[60:69, "part"] = None
    return view(people()), view(scrambled)


@pytest.mark.parametrize("model", NODE_MODELS)
def test_every_model_finds_the_groups_without_the_test_labels(views, model):
    real, other = (analytics.classify(v, "people.label", model, split="part", epochs=40, **QUICK) for v in views)
    assert real.predictions["id"].tolist() == list(range(1090, 1120))
    assert (real.predictions["prediction"] == [f"team {group}" for group in GROUP[90:]]).mean() > 0.75
    assert real.metrics["test"]["accuracy"] > 0.75 > other.metrics["test"]["accuracy"]
    assert real.metrics["val"] == other.metrics["val"]
    pd.testing.assert_frame_equal(real.predictions, other.predictions)


@pytest.mark.parametrize("model", ["label-propagation", "sgc", "masked-labels", "correct-and-smooth"])
def test_regression(model):
    graph = view(people(100.5 + 50 * GROUP), kind="number")
    result = analytics.classify(graph, "people.label", model, epochs=60, **QUICK)
    assert np.abs(result.predictions["prediction"] - (100.5 + 50 * GROUP[90:])).mean() < 12


def test_propagation_spreads_no_validation_label():
    nodes = people()
    nodes.loc[30:59, "label"] = "team 0"
    graph = view(nodes, (np.array([31, 1]), np.array([100, 101])))
    found = analytics.classify(graph, "label", "label-propagation", split="part").predictions.set_index("id")
    assert found.loc[1100, "p_team 0"] == pytest.approx(1 / 3)
    assert found.loc[1101, "p_team 1"] == pytest.approx(1)


@pytest.mark.parametrize("ends", [([], []), ([0, 0, 1, 5], [1, 1, 0, 5])], ids=["empty", "loops and duplicates"])
def test_awkward_edges(ends):
    graph = view(people(), tuple(np.array(end, dtype=np.int64) for end in ends))
    for model in NODE_MODELS:
        found = analytics.classify(graph, "people.label", model, epochs=1, **QUICK).predictions
        np.testing.assert_allclose(found.filter(like="p_").sum(axis=1), 1, rtol=1e-5)
    with pytest.raises(ReldlError, match="learning links needs 20"):
        analytics.missing_links(graph)


def molecules(labels, kind="boolean"):
    """Paths of three atoms. Only the bonds' kind differs, and the last molecule has no atoms."""
    starts = np.add.outer(3 * np.arange(40), [0, 1]).ravel()
    tables = {
        "molecules": {"id": np.arange(41), "label": [*labels[:36], *[None] * 5]},
        "atoms": {"id": np.arange(120), "molecule": np.arange(120) // 3},
        "bonds": {"a": starts, "b": starts + 1, "kind": np.where(starts // 3 % 2, "double", "single")},
    }
    ids = {"id": "identifier", "molecule": "identifier"}
    schema = {
        "molecules": {"primary_key": "id", "columns": {"id": "identifier", "label": kind}},
        "atoms": {"primary_key": "id", "foreign_keys": [{"columns": "molecule", "table": "molecules"}], "columns": ids},
        "bonds": {"foreign_keys": keys("atoms"), "columns": {"a": "identifier", "b": "identifier", "kind": "category"}},
    }
    return analytics.view(database(tables, schema), "bonds")


ODD = [bool(i % 2) for i in range(40)]


@pytest.mark.parametrize(
    "how", [{}, {"pooling": "diffpool"}, {"line_graph": True, "pooling": "max"}, {"model": "transformer"}], ids=str
)
def test_whole_graphs_learn_from_edge_columns(how):
    result = analytics.classify(molecules(ODD), "molecules.label", folds=2, epochs=40, layers=2, **QUICK, **how)
    assert result.metrics["test"]["roc_auc"] > 0.95
    assert result.predictions["id"].tolist() == [36, 37, 38, 39, 40]
    assert (result.predictions["prediction"][:4] > 0.5).tolist() == ODD[36:]


def test_a_number_for_whole_graphs_and_a_label_on_edges():
    graph = molecules([10.5 + 5 * odd for odd in ODD], "number")
    assert analytics.classify(graph, "molecules.label", folds=2, epochs=60, **QUICK).metrics["test"]["mae"] < 1
    card = analytics.classify(graph, "bonds.kind", "label-propagation", folds=10).metrics
    assert (card["level"], card["test"]["accuracy"] > 0.75) == ("edges", True)


def test_a_fold_never_sees_the_labels_that_score_it(monkeypatch):
    folds = classifying._folds(classifying.Labels(classifying.Kind.BINARY, np.array(ODD), np.arange(40) < 36), 3, 0)
    assert sorted(np.concatenate([test for _, _, test in folds])) == list(range(36))
    assert all(sorted(np.concatenate(fold)) == list(range(36)) for fold in folds)
    monkeypatch.setattr(classifying, "_folds", lambda *_: folds)
    flipped = [odd != (i in folds[0][2]) for i, odd in enumerate(ODD)]
    real, other = (
        analytics.classify(molecules(labels), "molecules.label", epochs=40, layers=1, **QUICK).metrics["folds"][0]
        for labels in (ODD, flipped)
    )
    assert real["val"] == other["val"]
    assert real["test"]["accuracy"] == pytest.approx(1 - other["test"]["accuracy"])


def edge_list(directed):
    first, second = np.unique(np.stack(pairs()) if directed else np.sort(np.stack(pairs()), axis=0), axis=1)
    return Links(N, first, second, np.ones(len(first), np.float32), directed)


@pytest.mark.parametrize("inductive", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_no_scored_pair_carries_messages(inductive, directed, monkeypatch):
    def unordered(nodes, first, second):
        return {frozenset(pair) for pair in zip(nodes[first], nodes[second], strict=True)}

    split = split_links(edge_list(directed), inductive, 0)
    seen = unordered(split.nodes, split.train.first, split.train.second)
    for exam in (split.val, split.test):
        seen |= unordered(exam.nodes, exam.messages.first, exam.messages.second)
        asked = unordered(exam.nodes, exam.first, exam.second)
        assert not asked & seen
        assert not inductive or not any(pair <= set(split.nodes) for pair in asked)
        dense = exam.messages.structure().linked.toarray()
        assert (heuristics(exam, 0)["common_neighbors"] == (dense @ dense)[exam.first, exam.second]).all()

    overlaps, x = [], Features.of(np.eye(3)[GROUP])

    def watched(network, features, messages, first, second, forward=LinkNetwork.forward):
        overlaps.append(messages.linked[first, second].sum())
        return forward(network, features, messages, first, second)

    monkeypatch.setattr(LinkNetwork, "forward", watched)
    weights = []
    for test in (split.test, replace(split.test, first=split.test.first[::-1], labels=1 - split.test.labels)):
        torch.manual_seed(0)
        network = fit_links(Design("gcn", channels=8, epochs=5), x, replace(split, test=test), torch.device("cpu"))
        weights.append(network.state_dict())
    torch.testing.assert_close(*weights)
    assert set(overlaps) == {0}


@pytest.mark.parametrize(("inductive", "directed"), [(False, False), (True, False), (False, True)])
def test_links_stay_within_groups(inductive, directed):
    result = analytics.missing_links(view(people(), directed=directed), inductive=inductive, top=2, epochs=40, **QUICK)
    first, second = (result.predictions[name] - 1000 for name in ("source_id", "target_id"))
    assert result.metrics["test"]["roc_auc"] > 0.75
    assert (first % 3 == second % 3).mean() > 0.9
    assert not set(zip(first, second, strict=True)) & {*zip(*pairs(), strict=True), *((i, i) for i in range(N))}


def test_random_edges_cannot_be_predicted():
    graph = view(people(), tuple(np.random.default_rng(2).integers(0, N, (2, 1500))))
    card = analytics.missing_links(graph, top=0, epochs=30, **QUICK).metrics
    assert all(abs(theirs["test"]["roc_auc"] - 0.5) < 0.1 for theirs in (card, *card["baselines"].values()))


def test_the_commands(tmp_path):
    source, file = tmp_path / "source", tmp_path / "out.csv"
    source.mkdir()
    counts = np.pad(np.eye(3)[GROUP], ((0, 0), (0, 9)))
    people().assign(hint=list(counts)).rename(columns={"id": "user_id"}).to_parquet(source / "users.parquet")
    first, second = pairs()
    pd.DataFrame({"from_user_id": 1000 + first, "to_user_id": 1000 + second}).to_parquet(source / "knows.parquet")
    common = [source, "--edges", "knows", "--epochs", 30, "--threads", 1, "-o", file]
    card = cli_json(
        "graph",
        "classify",
        *common,
        "--save",
        tmp_path / "model",
        "--label",
        "users.label",
        "--split",
        "users.part",
        "--model",
        "MLP",
    )
    assert card["metrics"]["test"]["accuracy"] == 1
    assert card["baselines"]["constant"]["test"]["accuracy"] == pytest.approx(1 / 3)
    assert pd.read_csv(file)["user_id"].tolist() == list(range(1090, 1120))
    assert cli_json("graph", "predict", tmp_path / "model", source, "--edges", "knows")["rows"] == 30
    assert "katz" in cli_json("graph", "links", *common)["baselines"]
    assert list(pd.read_csv(file)) == ["source_user_id", "target_user_id", "rank", "score"]
    assert "Did you mean 'label'" in cli_error("graph", "classify", *common, "--label", "users.lable")


@pytest.mark.parametrize("model", ["gat", "sgc", "cluster-gcn", "whole"])
def test_a_saved_model_predicts_the_same(views, model, tmp_path):
    if model == "whole":
        graph, how = molecules(ODD), {"label": "molecules.label", "folds": 2}
    else:
        graph, how = views[0], {"label": "people.label", "model": model, "split": "part"}
    result = analytics.classify(graph, **how, epochs=3, save=tmp_path / "model", **QUICK)
    pd.testing.assert_frame_equal(analytics.predict(tmp_path / "model", graph, threads=1), result.predictions)
    with pytest.raises(ReldlError, match="without --directed"):
        analytics.predict(tmp_path / "model", view(people(), directed=True))


def test_edges_cannot_be_made_of_the_label(views):
    graph = analytics.view(views[0].db, "people", ends="id,label", bipartite=True)
    with pytest.raises(ReldlError, match="give the label away"):
        analytics.classify(graph, "people.label")


@pytest.mark.parametrize(
    ("edges", "how", "label"),
    [
        ("ratings", {"weight": "STARS"}, "ratings.stars"),
        ("users-films", {"weight": "ratings.stars"}, "ratings.stars"),
        ("users-films", {"weight": "age", "project": "users"}, "users.age"),
        ("ratings", {}, "ratings.film_id"),
    ],
)
def test_a_label_that_the_edges_are_made_of_is_refused(edges, how, label):
    ids = {"id": "identifier"}
    links = [{"columns": ["user_id"], "table": "users"}, {"columns": ["film_id"], "table": "films"}]
    schema = {
        "users": {"primary_key": "id", "columns": {**ids, "age": "number"}},
        "films": {"primary_key": "id", "columns": ids},
        "ratings": {
            "foreign_keys": links,
            "columns": {"user_id": "category", "film_id": "category", "stars": "number"},
        },
    }
    ratings = {"user_id": [1, 2], "film_id": [1, 1], "stars": [3, 4]}
    db = database({"users": {"id": [1, 2], "age": [30, 40]}, "films": {"id": [1]}, "ratings": ratings}, schema)
    with pytest.raises(ReldlError, match=f"made of {label}, which would give the label away"):
        analytics.classify(analytics.view(db, edges, **how), label)

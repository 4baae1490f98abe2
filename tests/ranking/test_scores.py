"""Metrics, baselines and top-k against RelBench, scikit-learn, pandas and a full matrix."""

import numpy as np
import pandas as pd
import pytest
from relbench.metrics import map as relbench_map
from sklearn.metrics import ndcg_score

from reldl.evaluation.ranking import score_lists
from reldl.ranking import top
from reldl.ranking.lists import ItemSets
from tests.ranking import market
from tests.ranking.market import END, TEST_AT


def test_metrics_agree_with_relbench_and_scikit_learn():

    rng = np.random.default_rng(0)
    relevant = rng.random((200, 30)) < rng.random((200, 1)) ** 3
    hits, counts = relevant[:, :7], relevant.sum(axis=1)
    assert (counts == 0).any()
    ours = score_lists(hits, counts)
    assert ours["map"] == pytest.approx(relbench_map(hits, counts))
    assert ours["ndcg"] == pytest.approx(ndcg_score(relevant[counts > 0], [-np.arange(30)] * (counts > 0).sum(), k=7))


def test_metrics_by_hand():
    scores = score_lists(np.array([[1, 0, 1], [0, 0, 0], [0, 0, 0]], dtype=bool), np.array([4, 1, 0]))
    assert (scores["map"], scores["recall"], scores["hit_rate"]) == pytest.approx(((1 + 2 / 3) / 3 / 2, 0.25, 0.5))
    assert score_lists(np.zeros((1, 3), dtype=bool), np.array([0]))["map"] is None


def average_precision(lists, truth):
    precisions = []
    for shopper, true in truth.items():
        places = [rank for rank, item in enumerate(lists.get(shopper, []), 1) if item in true]
        precisions += [sum(i / rank for i, rank in enumerate(places, 1)) / min(len(true), 5)] if true else []
    return np.mean(precisions)


def test_the_scorecard_and_the_baselines_agree_with_pandas():
    frames = market.tables()
    frames["sales"].loc[frames["sales"].index[-20:], "product_id"] = 9999  # true, though no list can hold it
    db, sales, model = market.connect(frames), frames["sales"], market.fit(frames, "history")
    past = sales[sales["at"] <= TEST_AT]
    had = past.groupby("shopper_id")["product_id"].agg(set)
    truth = sales[sales["at"].between(TEST_AT, END, "right")].groupby("shopper_id")["product_id"].agg(set)
    found, unseen = model.predict(db, TEST_AT), model.predict(db, TEST_AT, exclude_seen=True)
    lists, new = (frame.groupby("id")["product_id"].agg(list) for frame in (found, unseen))

    scores = model.metrics["test"]
    assert scores["map"] == pytest.approx(average_precision(lists, truth))
    assert scores["first_time_map"] == pytest.approx(average_precision(new, {s: t - had[s] for s, t in truth.items()}))
    repeats = {s: [item for item in items if item in had[s]] for s, items in lists.items()}
    assert scores["repeat_map"] == pytest.approx(average_precision(repeats, {s: t & had[s] for s, t in truth.items()}))
    assert scores["coverage"] == found[found["id"].isin(truth.index)]["product_id"].nunique() / 72

    faded = past.assign(weight=0.5 ** ((TEST_AT - past["at"]) / pd.Timedelta(days=40)))
    weights = faded.groupby(["shopper_id", "product_id"])["weight"].sum()
    assert lists[1007] == weights[1007].nlargest(5).index.tolist()
    buyers = past[past["at"] > TEST_AT - pd.Timedelta(days=10)].groupby("product_id")["shopper_id"].nunique()
    popular = market.fit(frames, "popular").predict(db, TEST_AT, 1007)
    assert buyers[popular["product_id"]].tolist() == buyers.nlargest(5).tolist()


@pytest.mark.parametrize("k", [1, 7, 60])
def test_tiles_give_what_the_full_matrix_does(k, monkeypatch):
    monkeypatch.setattr(top, "TILE", (8, 16))
    rng = np.random.default_rng(k)
    entities, vectors = (rng.integers(-3, 4, (count, 4)).astype(np.float32) for count in (21, 50))
    items, barred = np.arange(50) * 2, rng.integers(0, 100, (21, 9))
    found = top.top_k(entities, vectors, items, k, ItemSets.of_sizes(np.full(21, 9), barred.ravel()))
    for scores, shut, ours in zip(entities @ vectors.T, barred, found.items, strict=True):
        expected = [item for item in items[np.argsort(-scores, kind="stable")] if item not in shut]
        assert ours.tolist() == (expected + [-1] * k)[:k]


def test_a_score_is_the_rounded_exact_product_wherever_its_row_stands():
    rng = np.random.default_rng(0)
    entities, vectors = (rng.normal(size=(n, 50)).astype(np.float32) for n in (131, 77))
    exact = (entities.astype(np.float64) @ vectors.T.astype(np.float64)).astype(np.float32)
    for first in (0, 1, 130):
        found = top.top_k(entities[first:], vectors, np.arange(77), 5)
        assert np.array_equal(found.scores, -np.sort(-exact[first:], axis=1)[:, :5])

"""What every registered model must do."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import reldl
from reldl.models.registry import LEARNERS
from tests.models import clubs

AT = pd.Timestamp("2023-06-30")


@pytest.fixture(scope="module", params=LEARNERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return clubs.fit(clubs.tables(), model=name)


@pytest.fixture(scope="module")
def expected(model):
    return model.predict(clubs.tables(), at=AT)


def scrambled_after(frames, cutoff):
    """The same up to the cutoff. After it, rows are deleted, added and changed, and so are later dates in old rows."""
    rng = np.random.default_rng(1)
    for table, time in (("visits", "at"), ("payments", "paid_at")):
        rows = frames[table]
        past, future = rows[rows[time] <= cutoff], rows[rows[time] > cutoff].sample(frac=0.9, random_state=1)
        future = pd.concat([future, future.head(30)])
        for column in future.columns.drop([time, "reviewed_at"], errors="ignore"):
            future[column] = rng.permutation(future[column].to_numpy())
        frames[table] = pd.concat([future, past], ignore_index=True)
    visits = frames["visits"]
    visits.loc[visits["at"] > cutoff, "id"] = 10_000 + np.arange((visits["at"] > cutoff).sum())
    visits.loc[visits["at"] > cutoff, "minutes"] *= 100
    visits.loc[visits["reviewed_at"] > cutoff, "reviewed_at"] += pd.Timedelta(days=3)
    return frames


def test_finds_a_planted_cause_two_hops_away(model):
    assert model.metrics["test"]["roc_auc"] > 0.95
    assert all(abs(scores["test"]["roc_auc"] - 0.5) < 0.2 for scores in model.metrics["baselines"].values())


def test_the_future_cannot_change_a_prediction(model, expected):
    assert model.schema.tables["visits"].columns["reviewed_at"].known == "when_reached"
    assert_frame_equal(model.predict(scrambled_after(clubs.tables(), AT), at=AT), expected, check_exact=True)


def test_deleting_the_future_cannot_change_a_prediction(model, expected):
    frames = clubs.tables()
    frames["visits"] = frames["visits"].query("at <= @AT")
    frames["visits"].loc[frames["visits"]["reviewed_at"] > AT, "reviewed_at"] = pd.NaT
    frames["payments"] = frames["payments"].query("paid_at <= @AT")
    assert_frame_equal(model.predict(frames, at=AT), expected, check_exact=True)


def test_the_test_period_cannot_change_the_model(name, model, expected):
    other = clubs.fit(scrambled_after(clubs.tables(), AT), model=name)
    assert other.metrics["val"] == model.metrics["val"]
    assert other.metrics["test"] != model.metrics["test"]
    assert_frame_equal(other.predict(clubs.tables(), at=AT), expected, check_exact=True)


def test_traps_in_the_source_leave_the_scores_as_they_were(name, model):
    """An overwritten column, a mistyped year, an undated table and shuffled rows. Also: same seed, same result."""
    frames = clubs.tables()
    payments = frames["payments"]
    frames["members"]["last_payment_at"] = frames["members"]["id"].map(payments.groupby("member_id")["paid_at"].max())
    frames["wishlist"] = payments.query("paid_at > @AT")[["member_id"]].assign(venue_id=1)
    frames["payments"] = pd.concat([payments, payments.head(1).assign(paid_at=pd.Timestamp("2099-03-01 10:00"))])
    other = clubs.fit({k: v.sample(frac=1, random_state=2, ignore_index=True) for k, v in frames.items()}, model=name)
    assert {finding["table"] for finding in other.metrics["audit"]} == {"members", "wishlist"}
    assert {**other.metrics, "audit": []} == model.metrics
    assert other.schema.tables.keys() == model.schema.tables.keys()


def test_a_prediction_does_not_depend_on_who_else_is_scored(model, expected):
    some = model.predict(clubs.tables(), at=AT, entities=[77, 3])
    assert_frame_equal(some, expected.set_index("id").loc[[77, 3]].reset_index(), check_exact=True)


def test_save_and_load(model, expected, tmp_path):
    model.save(tmp_path / "model")
    loaded = reldl.load(tmp_path / "model")
    assert loaded.metrics == model.metrics
    assert_frame_equal(loaded.predict(clubs.tables(), at=AT), expected, check_exact=True)


def test_new_entities_and_unseen_categories(model, expected):
    frames = clubs.tables()
    frames["members"].loc[len(frames["members"])] = [-5, None, "abroad"]
    frames["venues"].loc[40] = [40, "rebuilt", "rink"]
    frames["visits"].loc[len(frames["visits"])] = [9999, -5, 40, AT - pd.Timedelta(hours=5), 30, pd.NaT]
    found = model.predict(frames, at=AT).set_index("id")["prediction"]
    assert 0 < found[-5] < 1
    assert found.drop(-5).tolist() == expected["prediction"].tolist()


def test_regression(name):
    query = "PREDICT SUM(payments.amount, 0, 30) FOR EACH members.id WHERE COUNT(visits.*, -30, 0) > 0"
    scores = clubs.fit(clubs.tables(), query, name).metrics
    assert scores["test"]["mae"] < 0.3 * scores["baselines"]["constant"]["test"]["mae"]


def test_multiclass(name):
    model = clubs.fit(clubs.tables(), "PREDICT FIRST(payments.method, 0, 30) FOR EACH members.id", name)
    found = model.predict(clubs.tables(), at=AT)
    assert model.metrics["test"]["accuracy"] > 0.9
    assert list(found.columns) == ["id", "cutoff", "prediction", "p_card", "p_cash"]
    assert np.allclose(found["p_card"] + found["p_cash"], 1)
    assert (found["prediction"] == np.where(found["p_card"] >= 0.5, "card", "cash")).all()


def test_a_bare_column_is_predicted_where_null_and_hidden_from_the_model(name):
    frames = clubs.tables()
    visits = frames["visits"]
    truth = visits["venue_id"] % 3 == 0
    visits["cut_short"] = truth.astype("boolean").mask(visits["id"] % 10 == 0)
    visits["coin"] = np.random.default_rng(3).random(len(visits)) < 0.5
    unsplit = {"val_at": None, "test_at": None}

    found = clubs.fit(frames, "PREDICT visits.cut_short FOR EACH visits.id", name, **unsplit).predict(frames)
    assert sorted(found["id"]) == list(range(0, len(visits), 10))
    assert ((found["prediction"] > 0.5) == truth[found["id"]].to_numpy()).mean() > 0.95
    assert clubs.fit(frames, "PREDICT visits.coin FOR EACH visits.id", name, **unsplit).metrics["test"]["roc_auc"] < 0.7


def test_a_prediction_does_not_depend_on_the_threads(model, expected, monkeypatch):
    monkeypatch.setattr("reldl.models.gnn.PREDICTION_BATCH", 16)
    assert_frame_equal(model.predict(clubs.tables(), at=AT, threads=3), expected, check_exact=True)

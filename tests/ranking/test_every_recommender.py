"""What every model for ranking has to do, on a shop with a planted preference."""

import numpy as np
import pandas as pd
import pytest

import reldl
from reldl.models.registry import RECOMMENDERS
from tests.ranking import market
from tests.ranking.market import END, TEST_AT

FRAMES = market.tables()


@pytest.fixture(scope="module")
def db():
    return market.connect(FRAMES)


@pytest.fixture(scope="module", params=RECOMMENDERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return market.fit(FRAMES, name)


@pytest.fixture(scope="module")
def lists(model, db):
    return model.predict(db, TEST_AT)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.reset_index(drop=True), other.reset_index(drop=True), rtol=1e-4, atol=1e-5)


def with_newcomers(frames, at):
    """Two shoppers and six products, none with any sales. Their keys come before all others."""
    shoppers = pd.DataFrame({"id": [1, 2], "likes": ["jazz", "polka"], "joined_at": at})
    products = pd.DataFrame({"id": range(6), "genre": market.GENRES, "price": 99.5, "listed_at": at})
    return frames | {
        "shoppers": pd.concat([shoppers, frames["shoppers"]], ignore_index=True),
        "products": pd.concat([products, frames["products"]], ignore_index=True),
    }


def with_another_future(frames):
    """After the test cutoff, sales are shuffled, thinned and changed, and newcomers arrive. Rows change places too."""
    rng, sales = np.random.default_rng(1), frames["sales"]
    later = sales[sales["at"] > TEST_AT].sample(frac=0.7, random_state=0)
    later["product_id"] = rng.choice([0, 1, 500, 501, 502], len(later))
    later["shopper_id"] = rng.choice([1, *range(1000, 1040)], len(later))
    later["quantity"] *= 100
    sales = pd.concat([sales[sales["at"] <= TEST_AT], later]).sample(frac=1, random_state=0)
    return with_newcomers(frames | {"sales": sales}, TEST_AT + pd.Timedelta(seconds=1))


def test_it_finds_the_planted_preference(name, model):
    ours, popular = model.metrics["test"]["map"], model.metrics["baselines"]["popular"]["test"]["map"]
    assert ours == popular if name == "popular" else ours > 2 * popular


def test_lists_are_full_ordered_and_hold_no_item_twice(lists):
    assert list(lists.columns) == ["id", "cutoff", "product_id", "rank", "score"]
    assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * len(FRAMES["shoppers"])
    assert not lists.duplicated(["id", "product_id"]).any()
    assert (np.diff(lists["score"].to_numpy().reshape(-1, 5)) <= 0).all()


def test_the_future_cannot_change_a_list(model, db, lists):
    other = market.connect(with_another_future(FRAMES))
    assert_same(model.predict(other, TEST_AT), lists)
    assert_same(*(model.predict(source, TEST_AT, exclude_seen=True) for source in (other, db)))


def test_the_test_period_cannot_change_the_model(name, model, db, lists):
    other = market.fit(with_another_future(FRAMES), name)
    assert other.metrics["val"] == model.metrics["val"]
    assert_same(other.predict(db, TEST_AT), lists)


def test_a_list_does_not_depend_on_who_else_is_scored(model, db, lists):
    for some in ([1041], [1003, 1017, 1089]):
        assert_same(model.predict(db, TEST_AT, some), lists[lists["id"].isin(some)])
    unseen = model.predict(db, TEST_AT, exclude_seen=True)
    assert_same(model.predict(db, TEST_AT, 1041, exclude_seen=True), unseen[unseen["id"] == 1041])


def test_saving_and_loading_changes_nothing(model, db, lists, tmp_path):
    model.save(tmp_path / "model")
    loaded = reldl.load(tmp_path / "model")
    assert loaded.id == model.id
    pd.testing.assert_frame_equal(loaded.predict(db, TEST_AT), lists, check_exact=True)
    assert loaded.evaluate(db, TEST_AT, data_end=END)["test"] == pytest.approx(model.metrics["test"])


def test_new_entities_get_lists_and_new_items_can_be_on_them(model):
    db = market.connect(with_newcomers(FRAMES, TEST_AT - pd.Timedelta(days=1)))
    for condition, products in ((None, range(600)), ("products.price > 90", range(6))):
        found = model.predict(db, TEST_AT, [1, 2, 1000], items_where=condition)
        assert found["id"].tolist() == [1] * 5 + [2] * 5 + [1000] * 5
        assert found["product_id"].isin(products).all()
        assert np.isfinite(found["score"]).all()


def test_restrictions_hold_and_leave_out_nothing_else(model, db):
    found = model.predict(db, TEST_AT, exclude_seen=True, items_where="genre = 'jazz' AND price < 10")
    products, sales = FRAMES["products"].query("genre == 'jazz' and price < 10"), FRAMES["sales"]
    had = sales[sales["at"] <= TEST_AT].groupby("shopper_id")["product_id"].agg(set)
    listed = found.groupby("id")["product_id"].agg(set)
    for shopper in FRAMES["shoppers"]["id"]:
        left = set(products["id"]) - had.get(shopper, set())
        assert listed.get(shopper, set()) <= left
        assert len(listed.get(shopper, ())) == min(len(left), 5)


def test_with_no_item_or_no_entity_there_are_no_rows(model, db, lists, caplog):
    assert list(model.predict(db, TEST_AT, items_where="price < 0").columns) == list(lists.columns)
    assert "No row of products passes" in caplog.text
    assert model.predict(db, "2020-01-01").empty

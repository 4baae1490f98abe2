"""What is particular to the graph models. What every recommender must do is tested beside this."""

import numpy as np
import pandas as pd
import pytest

from reldl.errors import ModelError
from reldl.models.recommenders.neural import NeuralRecommender
from tests.ranking import market

KEYED = ["two-tower", "context-gnn", "lightgcn", "ngcf", "pinsage"]
AT = market.TEST_AT


@pytest.fixture(scope="module")
def fitted():
    models = {}

    def get(name, **config):
        if (key := (name, *config.items())) not in models:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(NeuralRecommender, "rounds", 4)
                models[key] = market.fit(market.tables(), name, config={"channels": 16, "learning_rate": 0.02} | config)
        return models[key]

    return get


def liked_share(lists):
    return ((lists["id"] - 1000) % 6 == (lists["product_id"] - 500) % 6).mean()


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
@pytest.mark.parametrize("name", [*KEYED, "id-gnn"])
def test_beats_popularity_on_a_planted_preference(fitted, name, loss):
    scores = fitted(name, loss=loss).metrics
    for metric in ("map", "first_time_map"):
        assert scores["test"][metric] > 2.5 * scores["baselines"]["popular"]["test"][metric]


@pytest.mark.parametrize("name", KEYED)
def test_vectors_follow_their_keys_when_rows_move(fitted, name):
    model, frames = fitted(name, loss="softmax"), market.tables()
    expected = model.predict(frames, at=AT)
    for table in ("shoppers", "products"):
        frames[table] = pd.concat([frames[table].head(1).assign(id=1), frames[table]], ignore_index=True)
    found = model.predict(frames, at=AT, items_where="products.id > 1")
    pd.testing.assert_frame_equal(found[found["id"] > 1].reset_index(drop=True), expected, check_exact=True)


@pytest.mark.parametrize("name", [*KEYED, "id-gnn"])
def test_shoppers_that_training_never_met_are_known_by_their_events(fitted, name):
    frames = market.tables()
    frames["shoppers"]["id"] += 600
    frames["sales"]["shopper_id"] += 600
    assert liked_share(fitted(name, loss="softmax").predict(frames, at=AT)) > 0.7


def test_two_towers_score_new_shoppers_and_new_products_from_their_columns():
    frames = market.tables()
    for table, count in (("shoppers", 6), ("products", 30)):
        new = frames[table].head(count)
        frames[table] = pd.concat([frames[table], new.assign(id=new["id"] + 600)], ignore_index=True)
    lists = market.fit(market.tables(), "two-tower").predict(frames, at=AT, items_where="products.id > 1000")
    assert liked_share(lists[lists["id"] < 1600]) > 0.7
    assert liked_share(lists[lists["id"] >= 1600]) > 0.6


@pytest.mark.parametrize("name", ["lightgcn", "pinsage", "context-gnn"])
def test_with_no_keyed_vectors_and_no_layers_lists_are_still_whole(fitted, name):
    lists = fitted(name, vectors=0, depth=0, negatives=1, history=1).predict(market.tables(), at=market.START)
    assert (lists.groupby("id")["product_id"].nunique() == 5).all()
    assert np.isfinite(lists["score"]).all()


def test_an_unknown_loss_is_refused():
    with pytest.raises(ModelError, match=r"at loss: there is no 'brp'.*bpr"):
        market.fit(market.tables(), "lightgcn", config={"loss": "brp"})

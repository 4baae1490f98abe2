from itertools import product

import numpy as np
import pandas as pd
import pytest

import reldl
from tests.ranking import market

FRAMES = market.tables()
SALES = FRAMES["sales"].set_index("id")


@pytest.fixture(scope="module")
def model():
    return market.fit(FRAMES, "auto")


def test_the_rows_behind_an_item_are_past_purchases_and_their_loss_is_measured(model):
    db, at = market.connect(FRAMES), market.TEST_AT
    listed = model.predict(db, at, 1003, reasons=1)
    found = model.explain(db, 1003, at, item=listed["product_id"][1])
    assert found.prediction == pytest.approx(listed["score"][1])
    ids = [row.key["id"] for row in found.rows]
    assert (SALES.loc[ids, "shopper_id"] == 1003).all()
    assert (SALES.loc[ids, "at"] <= at).all()
    assert listed["reason_1"][1].startswith(f"product_id {SALES['product_id'][ids[0]]} on")

    edited = FRAMES | {"sales": FRAMES["sales"][~FRAMES["sales"]["id"].isin(ids)]}
    again = model.predict(edited, at, 1003, items_where=f"products.id = {found.item['product_id']}")
    assert found.fidelity.without_these_rows == pytest.approx(again["score"][0])
    answer = model.what_if(db, 1003, at, remove=[row.ref for row in found.rows])
    assert list(answer.after.values()) == model.predict(edited, at, 1003)["product_id"].tolist()


def test_importance_of_a_ranker(model):
    assert model.explain(FRAMES).tables[0]["name"] == "sales"


def test_reasons_before_1970_hold_no_later_row():
    back = pd.Timedelta(days=22_000)
    dated = {"shoppers": "joined_at", "products": "listed_at", "sales": "at"}
    frames = {name: FRAMES[name].assign(**{time: FRAMES[name][time] - back}) for name, time in dated.items()}
    times = {"val_at": market.VAL_AT - back, "test_at": market.TEST_AT - back, "data_end": market.END - back}
    model, at = market.fit(frames, "history", **times), market.VAL_AT - back
    past = frames | {"sales": frames["sales"][frames["sales"]["at"] <= at]}
    found, expected = (model.predict(source, at, 1003, reasons=2) for source in (frames, past))
    assert found["reason_1"].str.endswith("the same item").all()
    pd.testing.assert_frame_equal(found, expected)


def test_two_parents_in_one_table_keep_their_own_values():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(12), "age": 20.5 + np.arange(12)})
    calls = pd.DataFrame({"id": range(300), **{end: rng.integers(0, 12, 300) for end in ("caller", "callee", "via")}})
    calls["at"] = market.START + pd.to_timedelta(rng.integers(1, 60 * 86400, 300), unit="s")
    keys = [{"columns": [end], "table": "people"} for end in ("caller", "callee", "via")]
    schema = {"tables": {"people": {"primary_key": ["id"]}, "calls": {"primary_key": ["id"], "foreign_keys": keys}}}
    db = reldl.connect({"people": people, "calls": calls}, schema=schema, threads=1)
    query = "PREDICT LIST_DISTINCT(calls.callee VIA caller, 0, 10, days) RANK TOP 2 FOR EACH people.id"
    rows = reldl.fit(db, query, "history", threads=1).explain(db, 3, fast=True).rows
    assert rows
    for row, end in product(rows, ("callee", "via")):
        person = calls[end][row.key["id"]]
        assert (row.values[f"people ({end}).id"], row.values[f"people ({end}).age"]) == (person, 20.5 + person)

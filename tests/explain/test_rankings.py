import pytest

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

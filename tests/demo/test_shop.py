import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score

from reldl.demo import shop as shop_module
from reldl.demo.shop import generate_shop, stream_shop
from reldl.errors import SourceError

END = pd.Timestamp("2025-07-01")
FOREIGN_KEYS = [
    ("orders", "customer_id", "customers"),
    ("order_items", "order_id", "orders"),
    ("order_items", "product_id", "products"),
    ("support_tickets", "customer_id", "customers"),
]


def frames(**settings):
    return {name: table.to_pandas() for name, table in generate_shop(**settings).items()}


@pytest.fixture(scope="module")
def shop():
    return frames()


@pytest.fixture(scope="module")
def purchases(shop):
    items = shop["order_items"].join(shop["orders"].set_index("id"), on="order_id")
    return items.join(shop["products"].set_index("id"), on="product_id")


@pytest.mark.parametrize("block_customers", [1, 70, 20_000])
def test_keys_are_sound_within_and_across_blocks(monkeypatch, block_customers):
    monkeypatch.setattr(shop_module, "_BLOCK_CUSTOMERS", block_customers)
    shop = frames(events=5_000)
    assert all(table.id.is_unique for table in shop.values())
    for child, column, parent in FOREIGN_KEYS:
        assert shop[child][column].isin(shop[parent].id).all()
    items = shop["order_items"]
    totals = (items.quantity * items.unit_price).groupby(items.order_id).sum()
    assert totals.to_dict() == pytest.approx(shop["orders"].set_index("id").total.to_dict())


def test_the_seed_decides_the_data():
    assert generate_shop(3_000, seed=1) == generate_shop(3_000, seed=1)
    assert generate_shop(3_000, seed=1)["orders"] != generate_shop(3_000, seed=2)["orders"]


@pytest.mark.parametrize(("events", "within"), [(3_000, 0.25), (60_000, 0.06), (700_000, 0.03)])
def test_size_follows_events(events, within):
    rows = sum(len(piece) for name, piece in stream_shop(events, 0) if name not in ("customers", "products"))
    assert rows == pytest.approx(events, rel=within)


@pytest.mark.parametrize("events", [0, -5, 999, 10**12, 5_000.5, "many", None, True])
def test_a_bad_size_is_refused(events):
    with pytest.raises(SourceError, match="events must be a whole number from 1,000 to 200,000,000"):
        generate_shop(events)


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(SourceError, match="seed must be"):
        generate_shop(seed=seed)


@pytest.mark.parametrize(("table", "time"), [("orders", "ordered_at"), ("support_tickets", "opened_at")])
def test_events_lie_between_signing_up_and_the_end(shop, table, time):
    rows = shop[table].join(shop["customers"].set_index("id"), on="customer_id")
    assert (rows.signed_up_at >= "2024-01-01").all()
    assert rows[time].between(rows.signed_up_at, END).all()
    assert rows[time].max() > END - pd.Timedelta(days=2)


@pytest.mark.parametrize(
    ("table", "time"),
    [
        ("customers", "signed_up_at"),
        ("orders", "ordered_at"),
        ("order_items", "order_id"),
        ("support_tickets", "opened_at"),
    ],
)
def test_identifiers_count_only_earlier_rows(shop, table, time):
    assert shop[table].id.tolist() == list(range(1, len(shop[table]) + 1))
    assert shop[table][time].is_monotonic_increasing


def test_only_the_last_orders_are_not_yet_shipped(shop):
    orders = shop["orders"]
    shipped, waiting = orders.dropna(), orders[orders.shipped_at.isna()]
    assert shipped.shipped_at.between(shipped.ordered_at, END, inclusive="neither").all()
    assert waiting.ordered_at.min() > END - pd.Timedelta(days=5)


def test_new_customers_keep_arriving(shop):
    arrivals = shop["customers"].signed_up_at.dt.to_period("M").value_counts()
    assert len(arrivals) == 18
    assert arrivals.min() > 50


def test_tastes_last(purchases):
    before, after = (rows for _, rows in purchases.groupby(purchases.ordered_at > "2025-04-01"))
    after = after[after.customer_id.isin(before.customer_id)]
    bought = set(zip(before.customer_id, before.product_id, strict=True))

    def share_bought_before(customers):
        return pd.Series(zip(customers, after.product_id, strict=True)).isin(bought).mean()

    strangers = after.customer_id.sample(frac=1, random_state=0)
    assert share_bought_before(after.customer_id) > 3 * share_bought_before(strangers)


def test_the_purchases_at_signing_up_partly_tell_the_segment(shop, purchases):
    customers = shop["customers"].set_index("id")
    assert 0.1 < customers.segment.isna().mean() < 0.2
    known = customers.segment.dropna()
    first = purchases[purchases.ordered_at == purchases.customer_id.map(customers.signed_up_at)]
    basket = first.groupby(["customer_id", "category"]).quantity.sum().unstack().reindex(known.index).fillna(0)
    forest = ExtraTreesClassifier(20, min_samples_leaf=5, random_state=0)
    accuracy = cross_val_score(forest, basket, known.to_numpy(str), cv=3).mean()
    assert known.value_counts(normalize=True).max() + 0.1 < accuracy < 0.9

"""The planted signal, measured with pandas and scikit-learn alone."""

import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from reldl.demo.catalogue import FAULTY_SUPPLIER, GOODS
from reldl.demo.shop import generate_shop

CUTOFFS = pd.date_range(end="2025-05-31", periods=15, freq="30D")
WINDOWS = (30, 90, 600)
HABITS = ["recency", "tenure", *(f"orders_{days}" for days in WINDOWS)]
BASKETS = ["last_total", "mean_total", "mean_price", "top_price", *GOODS]
TICKETS = ["defect", "billing", "delivery", "question"]


def examples_at(shop, cutoff):
    orders, tickets = shop["orders"], shop["support_tickets"]
    age = (cutoff - orders.ordered_at) / pd.Timedelta(days=1)
    past = orders.assign(age=age)[age >= 0].sort_values("ordered_at")
    rows = past.groupby("customer_id").agg(
        recency=("age", "min"), tenure=("age", "max"), last_total=("total", "last"), mean_total=("total", "mean")
    )
    for days in WINDOWS:
        rows[f"orders_{days}"] = past[past.age < days].groupby("customer_id").size()
    bought = shop["order_items"].merge(past[past.age < 100], left_on="order_id", right_on="id")
    bought = bought.merge(shop["products"], left_on="product_id", right_on="id")
    rows = rows.join(bought.groupby("customer_id").price.agg(mean_price="mean", top_price="max"))
    rows[list(GOODS)] = counts(bought, "category", list(GOODS))
    rows["faulty"] = bought[bought.supplier == FAULTY_SUPPLIER].groupby("customer_id").size().clip(upper=1)
    recent = tickets[tickets.opened_at.between(cutoff - pd.Timedelta(days=90), cutoff)]
    rows[TICKETS] = counts(recent, "topic", TICKETS)
    rows["churn"] = ~rows.index.isin(orders.customer_id[(age < 0) & (age >= -30)])
    return rows[rows.recency < 90].fillna(0).assign(cutoff=cutoff)


def counts(rows, column, values):
    return rows.groupby(["customer_id", column]).size().unstack().reindex(columns=values)


def examples_of(**settings):
    shop = {name: table.to_pandas() for name, table in generate_shop(**settings).items()}
    return pd.concat([examples_at(shop, cutoff) for cutoff in CUTOFFS])


def auroc(examples, columns):
    train, test = examples[examples.cutoff < CUTOFFS[-3]], examples[examples.cutoff >= CUTOFFS[-3]]
    forest = ExtraTreesClassifier(40, min_samples_leaf=20, max_features=0.7, random_state=0)
    forest.fit(train[columns], train.churn)
    return roc_auc_score(test.churn, forest.predict_proba(test[columns])[:, 1])


@pytest.fixture(scope="module")
def examples():
    return examples_of()


@pytest.fixture(scope="module")
def from_habits(examples):
    return auroc(examples, HABITS)


def test_the_supplier_tells_much_more_than_recency_and_frequency(examples, from_habits):
    assert 0.65 < from_habits < 0.78
    assert auroc(examples, [*HABITS, "faulty"]) > max(0.83, from_habits + 0.1)


def test_prices_totals_and_categories_do_not_give_the_supplier_away(examples, from_habits):
    assert auroc(examples, HABITS + BASKETS) < from_habits + 0.02


def test_tickets_hold_a_weaker_signal(examples, from_habits):
    assert from_habits + 0.005 < auroc(examples, HABITS + TICKETS) < from_habits + 0.06


def test_the_churn_rate_is_steady(examples):
    assert examples.groupby("cutoff").churn.mean().between(0.2, 0.5).all()


def test_a_small_shop_has_both_classes_to_learn_from():
    examples = examples_of(events=3_000)
    assert examples[examples.cutoff < CUTOFFS[-6]].churn.value_counts().min() >= 50
    assert (examples.groupby("cutoff").churn.nunique().tail(6) == 2).all()

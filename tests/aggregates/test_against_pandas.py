"""Each aggregate means what its name says, as pandas works it out from the raw rows."""

import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import reldl
from tests.support import database

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
QUERY = "PREDICT SUM(orders.total WHERE orders.channel = 'web', 0, 7, days) FOR EACH users.id"
SPLITS = {"val_at": "2024-04-01", "test_at": "2024-04-08"}
AT = [START + 50 * DAY, START + 77.4 * DAY]


def key(column, table):
    return {"columns": [column], "table": table}


def thing(**columns):
    return {"primary_key": "id", "static": True, "columns": {"id": "identifier", **columns}}


SCHEMA = {
    "users": thing(age="number"),
    "shops": thing(size="number"),
    "products": thing(price="number", about="text"),
    "orders": {
        "primary_key": "id",
        "time_column": "at",
        "foreign_keys": [key("user_id", "users"), key("shop_id", "shops")],
        "columns": {
            **dict.fromkeys(["id", "user_id", "shop_id"], "identifier"),
            **{"at": "date", "total": "number", "channel": "category"},
            "refunded_at": {"type": "date", "known": "when_reached"},
            "refund": {"type": "number", "known_at": "refunded_at"},
        },
    },
    "lines": {
        "time_from": "order_id",
        "foreign_keys": [key("order_id", "orders"), key("product_id", "products")],
        "columns": {"order_id": "identifier", "product_id": "identifier", "units": "number"},
    },
    "plans": {
        "valid_from": "since",
        "valid_to": "until",
        "foreign_keys": [key("user_id", "users")],
        "columns": {"user_id": "identifier", "since": "date", "until": "date", "fee": "number"},
    },
}


def tables():
    """User 0 is a hub, with thousands of orders. User 11 has none."""
    rng, count = np.random.default_rng(0), 6000

    def times(size):
        return START + pd.to_timedelta(rng.integers(1, 110 * 24, size), unit="h")

    users = np.where(rng.random(count) < 0.9, 0, rng.integers(1, 11, count))
    orders = pd.DataFrame({"id": range(count), "user_id": users, "shop_id": rng.integers(0, 40, count)})
    orders["at"], orders["channel"] = times(count), rng.choice(["web", "shop", "phone"], count)
    orders["total"] = np.where(rng.random(count) < 0.2, np.nan, rng.gamma(2, 20, count).round(2))
    refunded = rng.random(count) < 0.5
    orders["refunded_at"] = (orders["at"] + pd.to_timedelta(rng.integers(1, 500, count), unit="h")).where(refunded)
    orders["refund"] = pd.Series(rng.uniform(1, 9, count)).where(refunded)
    lines = pd.DataFrame({"order_id": rng.integers(0, count, 8000), "product_id": rng.integers(0, 32, 8000)})
    lines["units"] = rng.integers(1, 5, len(lines))
    plans = pd.DataFrame({"user_id": rng.integers(0, 12, 90), "since": times(90), "fee": rng.uniform(5, 50, 90)})
    plans["until"] = (plans["since"] + 20 * DAY).where(rng.random(90) < 0.8)
    about = rng.choice(["Red wine", "white wine!", "a red hat", "bored"], 30)
    return {
        "users": pd.DataFrame({"id": range(12), "age": rng.integers(18, 80, 12)}),
        "shops": pd.DataFrame({"id": range(40), "size": rng.uniform(1, 9, 40)}),
        "products": pd.DataFrame({"id": range(30), "price": rng.uniform(1, 20, 30), "about": about}),
        "orders": orders,
        "lines": lines,
        "plans": plans,
    }


def features(frames, at=AT):
    return reldl.features(database(frames, SCHEMA), QUERY, at=at, **SPLITS)


@pytest.fixture(scope="module")
def found():
    return features(tables())


def within(rows, window, cutoff, time="at"):
    """The rows of a named window, and the weight of each."""
    rows = rows[rows[time] <= cutoff].sort_values([time, "at"], kind="stable")
    number = int(match[0]) if (match := re.search(r"\d+", window)) else 0
    if window.endswith("rows"):
        rows = rows.tail(number)
    elif window.startswith("last"):
        rows = rows[rows[time] > cutoff - number * DAY]
    ages = (cutoff - rows[time]) / DAY
    return rows, 0.5 ** (ages / number) if window.startswith("half") else ages * 0 + 1


def statistic(name, values, weights):
    values, weights = values[values.notna()].astype(float), weights[values.notna()]
    if name == "sum":
        return (values * weights).sum()
    if not len(values):
        return np.nan
    plain = {"min": values.min(), "max": values.max(), "deviation": values.std(ddof=0)}
    return plain.get(name, (values * weights).sum() / weights.sum())


WINDOW = r"(last \d+ (?:days|rows)|half-life \d+ days|all time)"


def test_every_windowed_statistic(found):
    frames = tables()
    orders = frames["orders"]
    lines = frames["lines"].merge(orders[["id", "user_id", "at"]], left_on="order_id", right_on="id")
    bought = lines.merge(frames["products"], how="left", left_on="product_id", right_on="id")
    sources = {
        "orders.total": (orders, orders["total"], "at"),
        "orders.total is null": (orders, orders["total"].isna(), "at"),
        "orders.channel = 'web'": (orders, orders["channel"] == "web", "at"),
        "orders.refund": (orders, orders["refund"], "refunded_at"),
        "orders.refunded_at delay in days": (orders, (orders["refunded_at"] - orders["at"]) / DAY, "refunded_at"),
        "lines.units": (lines, lines["units"], "at"),
        "products.price": (bought, bought["price"], "at"),
        "products.about has 'red'": (bought, bought["about"].isin(["Red wine", "a red hat"]), "at"),
    }
    checked = set()
    for name in found:
        match = re.fullmatch(rf"(.+) (sum|mean|share|min|max|deviation), {WINDOW}(, over lines)?", name)
        if not match or match[1] not in sources or ("lines" in name and "rows" in match[3]):
            continue  # lines of one hour tie, and have no key to order them by
        rows, values, time = sources[match[1]]
        for user, cutoff, value in found.loc[found["id"].isin([0, 3, 11]), ["id", "cutoff", name]].to_numpy():
            inside, weights = within(rows[rows["user_id"] == user], match[3], cutoff, time)
            assert value == pytest.approx(statistic(match[2], values[inside.index], weights), nan_ok=True), name
        checked.add((match[1], match[2]))
    assert {source for source, _ in checked} == set(sources)
    assert {name for _, name in checked} == {"sum", "mean", "share", "min", "max", "deviation"}


def test_timing_parents_valid_rows_and_earlier_labels(found):
    frames = tables()
    for _, row in found[found["id"] != 11].iterrows():
        cutoff, everyone = row["cutoff"], frames["orders"].sort_values("at", kind="stable")
        everyone = everyone[everyone["at"] <= cutoff]
        own = everyone[everyone["user_id"] == row["id"]]
        days, shop = own["at"].dt.ceil("D"), own["shop_id"].iloc[-1]
        gaps = (own.groupby(days)["at"].max().diff() / DAY).dropna().tail(8)
        plans = frames["plans"].query("user_id == @row.id and since <= @cutoff and not until <= @cutoff")
        web = own[own["channel"] == "web"]
        weeks = [web["total"][((cutoff - web["at"]) // (7 * DAY)) == k].sum() for k in range(4)]
        expected = {
            "users.age": frames["users"]["age"][row["id"]],
            "orders count, last 14 days": (own["at"] > cutoff - 14 * DAY).sum(),
            "orders active days, last 14 days": days[own["at"] > cutoff - 14 * DAY].nunique(),
            "orders days since the last": (cutoff - own["at"].max()) / DAY,
            "orders mean, last 8 gaps between active days": gaps.mean(),
            "orders distinct shop_id, all time": own["shop_id"].nunique(),
            "orders with refunded_at known still awaited": (~(own["refunded_at"] <= cutoff)).sum(),
            "orders.total, latest row": own["total"].iloc[-1],
            "orders.refund, latest row": own["refund"].where(own["refunded_at"] <= cutoff).iloc[-1],
            "shops.size, of the shops of the latest orders": frames["shops"]["size"][shop],
            "orders count, last 7 days, for the shops of the latest orders": (
                (everyone["shop_id"] == shop) & (everyone["at"] > cutoff - 7 * DAY)
            ).sum(),
            "plans count, valid rows": len(plans),
            "plans.fee sum, valid rows": plans["fee"].sum(),
            "earlier label, last window": weeks[0],
            "earlier label, median of the last 4 windows": np.median(weeks),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, nan_ok=True)
        assert row["orders.channel, latest row"] == own["channel"].iloc[-1]


def test_the_future_and_the_order_of_rows_change_no_bit(found):
    frames, cutoff, rng = tables(), pd.Timestamp(SPLITS["val_at"]), np.random.default_rng(1)
    orders, plans = frames["orders"], frames["plans"]
    later = orders["at"] > cutoff
    orders.loc[later, "user_id"] = rng.integers(0, 12, later.sum())
    orders.loc[later, "total"] *= 1e6
    orders.loc[orders["refunded_at"] > cutoff, ["refunded_at", "refund"]] = [cutoff + 3 * DAY, -1]
    plans.loc[plans["until"] > cutoff, "until"] = pd.NaT
    frames["orders"] = orders[~later | (rng.random(len(orders)) < 0.7)]
    shuffled = {name: frame.sample(frac=1, random_state=1) for name, frame in frames.items()}
    assert_frame_equal(features(shuffled), found, check_exact=True)


def test_a_value_does_not_depend_on_the_other_examples(found):
    alone = features(tables(), at=AT[1])
    assert_frame_equal(alone, found[found["cutoff"] == AT[1]].reset_index(drop=True), check_exact=True)


def test_a_huge_early_value_leaves_later_windows_exact(found):
    frames = tables()
    frames["orders"].loc[frames["orders"]["at"] < START + 2 * DAY, "total"] = 1e17
    name = "orders.total sum, last 14 days"
    assert features(frames)[name].tolist() == pytest.approx(found[name].tolist(), rel=1e-9)


def test_without_at_it_is_the_training_table_with_features():
    db = database(tables(), SCHEMA)
    labels = reldl.labels(db, QUERY, **SPLITS)
    assert_frame_equal(reldl.features(db, QUERY, **SPLITS)[labels.columns], labels)


def test_a_wide_schema_is_bounded_and_every_column_of_a_near_table_is_used():
    rng, frames = np.random.default_rng(0), tables()
    wide = {f"x{i}": rng.random(len(frames["orders"])) for i in range(150)}
    frames["orders"] = pd.concat([frames["orders"], pd.DataFrame(wide)], axis=1)
    orders = {**SCHEMA["orders"], "columns": SCHEMA["orders"]["columns"] | dict.fromkeys(wide, "number")}
    names = reldl.features(database(frames, SCHEMA | {"orders": orders}), QUERY, at=AT[0], **SPLITS).columns
    assert len(names) <= 1002
    assert all(f"orders.{column} mean, half-life 28 days" in names for column in wide)

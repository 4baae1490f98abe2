"""Synthetic databases with known leaks, and with strong predictors that are none."""

from functools import cache

import numpy as np
import pandas as pd

from reldl.demo.shop import generate_shop

END = pd.Timestamp("2025-07-01")
TEST_AT = pd.Timestamp("2025-05-01")
CHURN = "PREDICT COUNT(orders.*, 0, 30, days) = 0 FOR EACH customers.id WHERE COUNT(orders.*, -90, 0, days) > 0"
VISITS = "PREDICT COUNT(visits.*, 0, 30, days) FOR EACH members.id WHERE COUNT(visits.*, -90, 0, days) > 0"
_PARENTS = {"customer_id": "customers", "order_id": "orders", "product_id": "products", "member_id": "members"}


def days(count):
    return pd.to_timedelta(count, unit="D").as_unit("ns")


@cache
def _shop(events, seed):
    return {name: table.to_pandas() for name, table in generate_shop(events, seed).items()}


def shop(events=30_000, seed=0):
    return {name: frame.copy() for name, frame in _shop(events, seed).items()}


def keys(tables, **extra):
    """A schema that states only the keys, with some more settings for some tables."""
    return {
        "tables": {
            name: {
                **({"primary_key": "id"} if "id" in frame else {}),
                "foreign_keys": [{"columns": c, "table": _PARENTS[c]} for c in frame if c in _PARENTS],
                **extra.get(name, {}),
            }
            for name, frame in tables.items()
        }
    }


def leaks(tables):
    """For each table of things, columns computed from the whole history, under telling names and others."""
    customers, orders, items = tables["customers"], tables["orders"], tables["order_items"]
    rng, own = np.random.default_rng(0), orders.groupby("customer_id")
    spend, count = (customers.id.map(total).fillna(0) for total in (own.total.sum(), own.size()))
    silence = (END - customers.id.map(own.ordered_at.max())).dt.days
    units = items.merge(orders, left_on="order_id", right_on="id").groupby("customer_id").quantity.sum()
    return {
        "customers": {
            "lifetime_spend": spend.round(2),
            "c17": count,
            "Umsatz Netto": spend * rng.uniform(0.75, 0.85, len(spend)),
            "points": np.floor(10 * np.log1p(spend) ** 2),
            "basket": customers.id.map(own.total.mean()).round(2),
            "units": customers.id.map(units),
            "by_app": customers.id.map(orders[orders.channel == "app"].groupby("customer_id").size()).fillna(0),
            "tickets": customers.id.map(tables["support_tickets"].groupby("customer_id").size()).fillna(0),
            "recency": silence,
            "tier": pd.qcut(spend, [0, 0.5, 0.8, 1], labels=["bronze", "silver", "gold"]).astype(str),
            "is_churned": silence > 90,
            "status": np.where(silence > 45, "dormant", "ok"),
        },
        "products": {"n": tables["products"].id.map(items.groupby("product_id").quantity.sum()).fillna(0)},
    }


def leaky_shop(events=30_000, seed=0):
    tables = shop(events, seed)
    return tables | {name: tables[name].assign(**columns) for name, columns in leaks(tables).items()}


def gym(seed, rates=(1.0, 8.0), stays=(1e6, 1e6, 1e6), staggered=True, jitter=0.0, members=600):
    """`group` is fixed on joining, and sets visits a month and the mean stay in days. `appetite` is the true rate."""
    rng = np.random.default_rng(seed)
    plan = rng.integers(len(rates), size=members)
    joined = rng.uniform(0, 500, members) * staggered
    rate = np.array(rates)[plan] * rng.lognormal(0, jitter, members)
    stay = np.minimum(rng.exponential(np.array(stays)[plan]), 547 - joined)
    who = np.repeat(np.arange(members), rng.poisson(rate * stay / 30))
    start = pd.Timestamp("2024-01-01")
    return {
        "members": pd.DataFrame(
            {
                "id": np.arange(members),
                "joined_at": (start + days(joined)).floor("s"),
                "group": np.array(list("abcdef"))[plan],
                "appetite": rate,
            }
        ),
        "visits": pd.DataFrame(
            {
                "id": np.arange(len(who)),
                "member_id": who,
                "visited_at": (start + days(joined[who] + rng.random(len(who)) * stay[who])).floor("s"),
                "minutes": rng.gamma(4, 10, len(who)).round(1),
            }
        ),
    }

"""A small synthetic shop for the tests of task files and splits."""

import numpy as np
import pandas as pd

from tests.support import database

ORDERS_SQL = """
SELECT c.id, t.cutoff, count(o.placed) AS label
FROM cutoffs t CROSS JOIN customers c
LEFT JOIN orders o ON o.customer_id = c.id AND o.placed > t.cutoff AND o.placed <= t.cutoff + INTERVAL 7 DAY
GROUP BY ALL;
"""


def orders(customers=20, start="2022-01-01", end="2022-12-31 12:00", count=2000):
    """Evenly spaced orders, each by a random customer."""
    return pd.DataFrame(
        {
            "customer_id": np.random.default_rng(0).integers(customers, size=count),
            "placed": pd.date_range(start, end, periods=count).floor("s"),
        }
    )


def shop(customers=20, events=None, timezone="UTC", **columns):
    """Further columns of `customers` are categories, except `joined`, which dates the table."""
    types = {"id": "identifier"} | {name: "date" if name == "joined" else "category" for name in columns}
    timing = {"time_column": "joined"} if "joined" in columns else {"static": True}
    schema = {
        "customers": {"primary_key": "id", "columns": types, **timing},
        "orders": {
            "time_column": "placed",
            "foreign_keys": [{"columns": "customer_id", "table": "customers"}],
            "columns": {"customer_id": "identifier", "placed": "date"},
        },
    }
    people = pd.DataFrame({"id": range(customers), **columns})
    return database({"customers": people, "orders": orders(customers) if events is None else events}, schema, timezone)


def count_orders(count=7, unit="days", test=""):
    return f"PREDICT COUNT(orders.*, 0, {count}, {unit}) {test} FOR EACH customers.id"

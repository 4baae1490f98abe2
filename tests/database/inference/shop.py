"""A small synthetic shop whose right schema is known by construction."""

import numpy as np
import pandas as pd
import pyarrow as pa

from reldl.database.inference.infer import infer_schema
from reldl.database.store import Store
from reldl.schemas.file import read_schema

START = pd.Timestamp("2023-01-01")


def days(counts):
    return START + pd.to_timedelta(counts, unit="D")


def store_of(tables):
    store = Store(threads=1)
    for name, data in tables.items():
        store.add(name, pa.Table.from_pandas(pd.DataFrame(data), preserve_index=False))
    return store


def infer(tables, declared=None, given=None):
    return infer_schema(store_of(tables), read_schema({"tables": declared or {}}), given and read_schema(given))[0]


def keys(primary_key=(), **parents):
    return {"primary_key": primary_key, "foreign_keys": [{"columns": c, "table": t} for c, t in parents.items()]}


def shop():
    """Fresh tables and their declared keys."""
    rng = np.random.default_rng(0)
    placed = days(40 + rng.integers(0, 300, 200)) + pd.to_timedelta(rng.integers(1, 86_000, 200), unit="s")
    tables = {
        "customers": pd.DataFrame({"id": range(20), "signup_date": days(np.arange(20)), "vip": [True, False] * 10}),
        "products": pd.DataFrame({"id": range(10), "created_at": days(np.arange(10))}),
        "orders": pd.DataFrame({"id": range(200), "customer_id": np.arange(200) % 20, "created_at": placed}),
        "order_items": pd.DataFrame(
            {"id": range(400), "order_id": np.arange(400) // 2, "product_id": rng.integers(0, 10, 400)}
        ),
    }
    declared = {
        "customers": keys("id"),
        "products": keys("id"),
        "orders": keys("id", customer_id="customers"),
        "order_items": keys("id", order_id="orders", product_id="products"),
    }
    return tables, declared

"""A small synthetic shop with a planted preference: each shopper buys from one genre, and all genres sell alike."""

import numpy as np
import pandas as pd

import reldl

START = pd.Timestamp("2023-01-01")
QUERY = "PREDICT LIST_DISTINCT(sales.product_id, 0, 10, days) RANK TOP 5 FOR EACH shoppers.id"
VAL_AT, TEST_AT, END = (START + pd.Timedelta(days=days) for days in (40, 50, 60))
GENRES = np.array(["jazz", "folk", "punk", "soul", "opera", "disco"])

SCHEMA = {
    "shoppers": {"primary_key": ["id"], "time_column": "joined_at"},
    "products": {"primary_key": ["id"], "time_column": "listed_at"},
    "sales": {
        "primary_key": ["id"],
        "time_column": "at",
        "foreign_keys": [
            {"columns": ["shopper_id"], "table": "shoppers"},
            {"columns": ["product_id"], "table": "products"},
        ],
    },
}


def tables(shoppers=90, products=72, sales=1800, seed=0):
    """Shopper 1000 + s likes the genre s % 6, and product 500 + p has the genre p % 6."""
    rng, opening = np.random.default_rng(seed), START - pd.Timedelta(hours=5)
    who = rng.integers(0, shoppers, sales)
    what = who % 6 + 6 * rng.integers(0, products // 6, sales)
    at = START + pd.to_timedelta(np.sort(rng.integers(1, 60 * 86400, sales)), unit="s")
    people, goods = np.arange(shoppers), np.arange(products)
    return {
        "shoppers": pd.DataFrame({"id": 1000 + people, "likes": GENRES[people % 6], "joined_at": opening}),
        "products": pd.DataFrame(
            {"id": 500 + goods, "genre": GENRES[goods % 6], "price": 5.5 + goods % 7, "listed_at": opening}
        ),
        "sales": pd.DataFrame(
            {
                "id": np.arange(sales),
                "shopper_id": 1000 + who,
                "product_id": 500 + what,
                "quantity": rng.integers(1, 30, sales),
                "at": at,
            }
        ),
    }


def connect(frames):
    return reldl.connect(frames, schema={"tables": {name: SCHEMA[name] for name in frames}}, threads=1)


def fit(frames, model, query=QUERY, **options):
    settings = {"val_at": VAL_AT, "test_at": TEST_AT, "data_end": END, "threads": 1}
    return reldl.fit(connect(frames), query, model, **settings | options)

"""A small synthetic database with a planted cause that lies two hops from the entity.

Each member visits venues. A member whose latest visit before a month was to a closing venue stays away that
month. Neither the member's own columns nor the visits' say anything about it.
"""

import numpy as np
import pandas as pd

import reldl

START = pd.Timestamp("2023-01-01")
QUERY = "PREDICT COUNT(payments.*, 0, 30, days) = 0 FOR EACH members.id WHERE COUNT(visits.*, -30, 0, days) > 0"
SPLITS = {"val_at": "2023-05-31", "test_at": "2023-06-30"}


def key(column, table):
    return {"columns": [column], "table": table}


KEYS = {
    "members": {"primary_key": ["id"]},
    "venues": {"primary_key": ["id"]},
    "visits": {"primary_key": ["id"], "foreign_keys": [key("member_id", "members"), key("venue_id", "venues")]},
    "payments": {"primary_key": [], "foreign_keys": [key("member_id", "members")]},
    "wishlist": {"primary_key": [], "foreign_keys": [key("member_id", "members"), key("venue_id", "venues")]},
}


def tables(members=120, months=7, seed=0):
    rng = np.random.default_rng(seed)
    venues = pd.DataFrame({"id": range(40), "state": np.where(np.arange(40) % 3 == 0, "closing", "open")})
    member, month = (part.ravel() for part in np.meshgrid(np.arange(members), np.arange(months)))
    venue = rng.integers(0, 40, len(member))

    def within(months):
        return START + pd.to_timedelta(months * 30 * 86400 + rng.integers(1, 29 * 86400, len(months)), unit="s")

    visits = pd.DataFrame({"id": range(len(member)), "member_id": member, "venue_id": venue, "at": within(month)})
    visits["minutes"] = rng.integers(10, 90, len(visits))
    visits["reviewed_at"] = visits["at"] + pd.to_timedelta(rng.integers(1, 40 * 86400, len(visits)), unit="s")
    pays = venue % 3 != 0
    payments = pd.DataFrame({"member_id": member[pays], "paid_at": within(month[pays] + 1)})
    payments["amount"] = 10.0 + 20 * (venue[pays] % 3 == 1)
    payments["method"] = np.where(venue[pays] % 3 == 1, "card", "cash")
    venues["kind"] = np.array(["hall", "pool", "court"])[np.arange(40) % 3]
    people = pd.DataFrame({"id": range(members), "height": rng.normal(170, 10, members).round(1)})
    people["town"] = rng.choice(["north", "south", "east"], members)
    return {"members": people, "venues": venues, "visits": visits, "payments": payments}


def connect(frames):
    return reldl.connect(frames, schema={"tables": {name: KEYS[name] for name in frames}})


def fit(frames, query=QUERY, model="gnn", **options):
    return reldl.fit(connect(frames), query, model, **{**SPLITS, "threads": 1, **options})

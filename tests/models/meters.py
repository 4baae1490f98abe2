"""Synthetic meters with a reading every ten days. Its level follows `size`, and its noise follows `steady`."""

import numpy as np
import pandas as pd

import reldl

START = pd.Timestamp("2023-01-01")
NUMBER = "PREDICT SUM(readings.usage, 0, 10, days) FOR EACH meters.id"
YES_NO = "PREDICT SUM(readings.usage, 0, 10, days) > 150 FOR EACH meters.id"
CLASS = "PREDICT FIRST(readings.band, 0, 10, days) FOR EACH meters.id"
SCHEMA = {
    "meters": {"primary_key": ["id"]},
    "readings": {"primary_key": ["id"], "foreign_keys": [{"columns": ["meter_id"], "table": "meters"}]},
}


def day(number):
    return START + pd.Timedelta(days=number)


def tables(count=500, periods=10):
    rng = np.random.default_rng(0)
    meters = pd.DataFrame({"id": range(count), "size": rng.uniform(120, 180, count), "steady": rng.random(count) < 0.5})
    meter, period = np.tile(np.arange(count), periods), np.repeat(np.arange(periods), count)
    usage = meters["size"].to_numpy()[meter] + rng.normal(size=len(meter)) * np.where(meters["steady"][meter], 2, 20)
    readings = pd.DataFrame({"id": range(len(meter)), "meter_id": meter, "usage": usage})
    readings["at"] = START + pd.to_timedelta(period * 864_000 + rng.integers(1, 864_000, len(meter)), unit="s")
    readings["band"] = np.array(["low", "mid", "high"])[np.digitize(usage, [140, 160])]
    readings["voltage"], readings["route"] = rng.normal(230, 5, len(meter)), rng.choice(list("abc"), len(meter))
    return {"meters": meters, "readings": readings}


def connect(frames):
    return reldl.connect(frames, schema={"tables": SCHEMA}, threads=1)


def fit(frames, query, model="trees", **options):
    """It is tested at day 50, which leaves four later cutoffs."""
    return reldl.fit(
        connect(frames), query, model, val_at=day(40), test_at=day(50), data_end=day(60), threads=1, **options
    )

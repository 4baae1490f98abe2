"""A synthetic fleet with a planted cause: each `overheat` reading in one month brings a repair in the next."""

import numpy as np
import pandas as pd

import reldl

START = pd.Timestamp("2023-01-01")
AT = START + pd.Timedelta(days=150)
REPAIRS = "PREDICT COUNT(repairs.*, 0, 30, days) FOR EACH machines.id"
MARKUP = "<script>alert(1)</script>"
MACHINE = [{"columns": ["machine_id"], "table": "machines"}]
SCHEMA = {
    "machines": {"primary_key": ["id"]},
    "readings": {
        "primary_key": ["id"],
        "time_column": "at",
        "foreign_keys": MACHINE,
        "columns": {
            "checked_at": {"type": "date", "known": "when_reached"},
            "verdict": {"type": "category", "known_at": "checked_at"},
            "status": {"type": "category", "known": "overwritten"},
        },
    },
    "repairs": {"primary_key": [], "time_column": "at", "foreign_keys": MACHINE},
}


def tables(machines=110, months=6, a_month=9):
    rng, count = np.random.default_rng(0), machines * months * a_month
    seconds = rng.integers(1, months * 30 * 86400, count)
    readings = pd.DataFrame({"id": 5000 + np.arange(count), "machine_id": rng.integers(0, machines, count)})
    readings["at"] = START + pd.to_timedelta(seconds, unit="s")
    readings["code"] = rng.choice(["overheat", "idle", "normal", MARKUP], count, p=[0.14, 0.3, 0.36, 0.2])
    readings["volts"] = rng.normal(230, 5, count).round(1)
    readings["checked_at"] = readings["at"] + pd.to_timedelta(rng.integers(86400, 40 * 86400, count), unit="s")
    readings["verdict"] = np.where(readings["checked_at"] > AT, "too early", rng.choice(["fine", "odd"], count))
    readings["status"] = rng.choice(["secret a", "secret b"], count)
    repairs = readings.loc[readings["code"] == "overheat", ["machine_id", "at"]]
    repairs["at"] += pd.Timedelta(days=30)
    fleet = pd.DataFrame({"id": range(machines), "size": rng.integers(1, 90, machines)})
    fleet["grade"] = np.array(["low", "middle", "high"])[fleet["size"] // 30]
    return {"machines": fleet, "readings": readings, "repairs": repairs[repairs["at"] <= readings["at"].max()]}


def connect(frames):
    return reldl.connect(frames, schema={"tables": SCHEMA}, threads=1)


def causes(frames):
    """The ids of the planted readings at `AT`, by machine."""
    rows = frames["readings"]
    rows = rows[(rows["code"] == "overheat") & (rows["at"] > AT - pd.Timedelta(days=30)) & (rows["at"] <= AT)]
    return rows.groupby("machine_id")["id"].agg(set)

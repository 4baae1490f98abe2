"""Columns that are filled in later, and rows that expire, from the schema to the scores."""

import numpy as np
import pandas as pd
import pytest

import reldl
from tests.models import clubs

QUERY = "PREDICT COUNT(payments.*, 0, 30, days) = 0 FOR EACH members.id"


def with_settings(frames, table, settings):
    keys = {name: clubs.KEYS.get(name, {"foreign_keys": [clubs.key("member_id", "members")]}) for name in frames}
    return reldl.connect(frames, schema={"tables": {**keys, table: {**keys[table], **settings}}})


def auroc(db, model):
    return reldl.fit(db, QUERY, model, **clubs.SPLITS, threads=1).metrics["test"]["roc_auc"]


def only_a_remark(delay):
    """The cause is in a remark on each visit, and nowhere else."""
    frames = clubs.tables()
    visits = frames["visits"]
    visits["remark"] = np.where(visits["venue_id"] % 3 == 0, "closing", "fine")
    visits["reviewed_at"] = visits["at"] + delay
    visits["venue_id"] = 1
    columns = {"remark": {"known_at": "reviewed_at"}, "reviewed_at": {"known": "when_reached"}}
    return with_settings(frames, "visits", {"time_column": "at", "columns": columns})


@pytest.mark.parametrize("model", ["trees", "gnn-plain"])
def test_a_value_is_an_input_only_once_it_is_known(model):
    assert auroc(only_a_remark(pd.Timedelta(hours=1)), model) > 0.95
    assert auroc(only_a_remark(pd.Timedelta(days=31)), model) < 0.65


@pytest.mark.parametrize("model", ["trees", "gnn-plain"])
def test_a_row_is_an_input_only_while_it_is_valid(model):
    def with_passes(days):
        frames = clubs.tables()
        closing = frames.pop("visits").query("venue_id % 3 == 0")
        start = clubs.START + (closing["at"] - clubs.START).dt.floor("30D") + pd.Timedelta(days=20, hours=1)
        frames["holds"] = closing[["member_id"]].assign(since=start, until=start + pd.Timedelta(days=days))
        return with_settings(frames, "holds", {"valid_from": "since", "valid_to": "until"})

    assert auroc(with_passes(15), model) > 0.95
    assert auroc(with_passes(5), model) < 0.65


def test_a_label_that_is_filled_in_later_stays_out_of_earlier_splits():
    db = only_a_remark(pd.Timedelta(days=10))
    found = reldl.labels(db, "PREDICT visits.remark FOR EACH visits.id", val_at="2023-05-01", test_at="2023-06-15")
    times = clubs.tables()["visits"]["at"]
    for split, start, following in (("train", "2023-01-01", "val"), ("val", "2023-05-01", "test")):
        limit = found.loc[found["split"] == following, "cutoff"].min() - pd.Timedelta(days=10)
        assert sorted(found.loc[found["split"] == split, "cutoff"]) == sorted(times[times.between(start, limit)])

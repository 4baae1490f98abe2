"""Entities and items that have no table."""

import logging

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import reldl
from reldl.errors import SchemaError, TaskError
from reldl.tasks.bind import bind_task
from tests.support import database

START = pd.Timestamp("2024-01-01")
COUNT = "PREDICT COUNT(sales.*, 0, 14, days) FOR EACH sales.customer_id"
SALES = {"time_column": "at", "columns": {"at": "date", "customer_id": "identifier", "sku": "category", "n": "number"}}


def sales(seed=0):
    """Customers arrive over time. The even ones buy five times as often."""
    rng, rows = np.random.default_rng(seed), []
    for customer in range(150):
        days = rng.uniform(customer // 2, 140, (140 - customer // 2) // (15 if customer % 2 else 3))
        rows += [(f"c{customer:03}", START + pd.Timedelta(days=day).floor("s"), f"s{int(day) % 7}", 1) for day in days]
    return pd.DataFrame(rows, columns=["customer_id", "at", "sku", "n"])


def counted(frame, cutoff):
    known = sorted(frame.loc[frame["at"] <= cutoff, "customer_id"].unique())
    window = frame[(frame["at"] > cutoff) & (frame["at"] <= cutoff + pd.Timedelta(days=14))]
    return window.groupby("customer_id").size().reindex(known, fill_value=0).to_dict()


def labels(db, query, at):
    return reldl.labels(db, query, at=at).set_index("customer_id")["label"].to_dict()


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_each_entity_exists_from_its_first_row(zone):
    db = database({"sales": sales()}, {"sales": SALES}, zone)
    first = sales().query("customer_id == 'c100'")["at"].min()
    for at in (START + pd.Timedelta(days=20), first - pd.Timedelta(seconds=1), first):
        assert labels(db, COUNT, at) == counted(sales(), at)
    assert list(db.schema.tables) == list(db.store.types) == ["sales"]


def test_where_can_test_the_key():
    db = database({"sales": sales()}, {"sales": SALES})
    assert list(labels(db, f"{COUNT} WHERE sales.customer_id IN ('c002', 'c004')", "2024-03-01")) == ["c002", "c004"]


def test_a_key_that_is_filled_in_later_makes_no_entity_until_then():
    frame = sales().assign(matched_at=lambda f: f["at"] + pd.Timedelta(days=9))
    later = {"customer_id": {"type": "identifier", "known_at": "matched_at"}, "matched_at": "date"}
    db = database({"sales": frame}, {"sales": {**SALES, "columns": SALES["columns"] | later}})
    at = pd.Timestamp("2024-02-01")
    assert set(labels(db, COUNT, at)) == set(frame.loc[frame["matched_at"] <= at, "customer_id"])


@pytest.mark.parametrize("declared", [True, False])
def test_a_parent_that_lists_only_some_is_still_an_input(declared, caplog):
    profiles = pd.DataFrame({"customer_id": [f"c{i:03}" for i in range(0, 150, 3)], "age": range(50)})
    keys = [{"columns": ["customer_id"], "table": "profiles"}] * declared
    described = {
        "primary_key": "customer_id",
        "static": True,
        "columns": {"customer_id": "identifier", "age": "number"},
    }
    db = database(
        {"sales": sales(), "profiles": profiles}, {"sales": {**SALES, "foreign_keys": keys}, "profiles": described}
    )
    at = pd.Timestamp("2024-03-01")
    everyone = counted(sales(), at)
    assert labels(db, COUNT, at) == everyone
    older = labels(db, f"{COUNT} WHERE MAX(profiles.age) >= 10", at)
    assert set(older) == set(everyone) & set(profiles["customer_id"][10:])
    if declared:
        with caplog.at_level(logging.WARNING, "reldl"):
            reldl.fit(db, COUNT.replace("EACH sales", "EACH profiles"), budget=1, threads=1)
        assert "write FOR EACH sales.customer_id" in caplog.text


def test_items_with_no_table_get_one():
    db = database({"sales": sales()}, {"sales": SALES})
    task = bind_task(db, "PREDICT LIST_DISTINCT(sales.sku, 0, 14) FOR EACH sales.customer_id")
    assert task.db.keys(task.item_table, np.arange(7))["sku"].tolist() == list(
        sales().sort_values("at")["sku"].unique()
    )


def test_a_bare_column_takes_the_named_key_where_there_is_no_primary_key():
    frame = pd.DataFrame({"code": list("abcdef"), "size": [1.0, 2, 3, 4, 5, None]})
    db = database({"t": frame}, {"t": {"static": True, "columns": {"code": "identifier", "size": "number"}}})
    assert sorted(reldl.labels(db, "PREDICT t.size FOR EACH t.code")["code"]) == list("abcde")
    with pytest.raises(SchemaError, match="duplicate"):
        reldl.labels(database({"sales": sales()}, {"sales": SALES}), "PREDICT sales.n FOR EACH sales.customer_id")


def test_entities_from_an_undated_table_are_refused():
    wishes = {"columns": {"customer_id": "identifier"}}
    db = database({"sales": sales(), "wishes": sales()[["customer_id"]]}, {"sales": SALES, "wishes": wishes})
    with pytest.raises(TaskError, match="static: true"):
        reldl.fit(db, COUNT.replace("EACH sales", "EACH wishes"))


def test_one_flat_file_from_training_to_prediction(tmp_path):
    sales().to_csv(tmp_path / "sales.csv", index=False)
    model = reldl.fit(tmp_path / "sales.csv", COUNT, "trees", threads=1)
    assert model.metrics["test"]["mae"] < 0.8 * model.metrics["baselines"]["constant"]["test"]["mae"]
    model.save(tmp_path / "model")
    loaded, at = reldl.load(tmp_path / "model"), pd.Timestamp("2024-02-20")
    assert list(loaded.schema.tables) == ["sales"]
    found = loaded.predict(tmp_path / "sales.csv", at=at)
    assert sorted(found["customer_id"]) == list(counted(sales(), at))
    assert_frame_equal(loaded.predict({"sales": sales().query("at <= @at")}, at=at), found, check_exact=True)


@pytest.mark.parametrize("missing", ["", " ", "nan"])
def test_a_blank_id_is_no_entity(missing):
    frame, at = sales(), pd.Timestamp("2024-02-20")
    blanked = frame.assign(customer_id=frame["customer_id"].replace("c000", missing))
    assert labels({"sales": blanked}, COUNT, at) == counted(frame[frame["customer_id"] != "c000"], at)


def test_an_id_that_stands_for_all_guests_is_named(caplog):
    frame = sales()
    bind_task(database({"sales": frame.replace({"c000": "0"})}, {"sales": SALES}), COUNT)
    assert "stands for unknown" not in caplog.text
    frame.loc[:999, "customer_id"] = "0"
    bind_task(database({"sales": frame}, {"sales": SALES}), COUNT)
    assert "sales.customer_id is '0' in 1,000 rows" in caplog.text

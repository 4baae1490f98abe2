"""The path of large tables, on small ones: the same results from the cache, never stale, whole after a fault."""

import os
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import reldl
from reldl import cache
from reldl.connectors import reuse
from reldl.connectors.parquet import Parquet
from reldl.database import memory, store
from reldl.demo.parquet import write_shop_parquet
from reldl.demo.shop import CHURN_QUERY, generate_shop
from reldl.errors import SourceError
from reldl.models import model as model_module
from reldl.tasks import splits
from reldl.tasks.bind import bind_task
from tests import servers
from tests.models import clubs
from tests.support import cli, cli_error, cli_json

SPEND = "PREDICT SUM(sales.total, 0, 30) FOR EACH sales.buyer_id"


@pytest.fixture
def large(monkeypatch, tmp_path):
    monkeypatch.setenv("RELDL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "LARGE_ROWS", 300)
    monkeypatch.setattr(reuse, "LEAST_BYTES", 0)
    monkeypatch.setattr(reuse, "CLOCK_SLACK", 0)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    write_shop_parquet(folder := tmp_path_factory.mktemp("scale") / "shop", 6000)
    return folder


def sales(total=1):
    times = pd.Timestamp("2024-01-01 10:00") + pd.to_timedelta(np.arange(1000) // 10, unit="D")
    return pd.DataFrame({"buyer_id": np.arange(1000) % 10, "sold_at": times, "total": total})


def spend(source, **options):
    """Each buyer has one sale a day."""
    return set(reldl.labels(reldl.connect(source, **options), SPEND, at="2024-02-01")["label"])


def test_the_parquet_shop_has_the_generated_rows(shop):
    for name, rows in generate_shop(6000).items():
        assert_frame_equal(pd.read_parquet(shop / f"{name}.parquet"), rows.to_pandas())


def test_features_are_the_same_from_memory_from_a_new_cache_and_from_an_old_one(shop, request, monkeypatch):
    expected = reldl.features(shop, CHURN_QUERY)
    request.getfixturevalue("large")
    assert_frame_equal(reldl.features(shop, CHURN_QUERY), expected, check_exact=True)
    made, read = {entry.folder for entry in cache.entries()}, Parquet.read

    def only_small(self, columns):
        assert self.path.stem not in ("orders", "order_items")
        return read(self, columns)

    monkeypatch.setattr(Parquet, "read", only_small)
    assert_frame_equal(reldl.features(shop, CHURN_QUERY), expected, check_exact=True)
    assert {entry.folder for entry in cache.entries()} == made


def test_a_model_predicts_the_same_from_the_cache_and_in_batches(request, monkeypatch, tmp_path):
    model = clubs.fit(clubs.tables(), model="gnn", budget=2)
    expected = model.predict(clubs.tables(), at="2023-06-30")
    request.getfixturevalue("large")
    monkeypatch.setattr(model_module, "BATCH", 50)
    assert_frame_equal(model.predict(clubs.tables(), at="2023-06-30"), expected, check_exact=True)
    assert cache.entries()

    model.save(tmp_path / "model")
    (folder := tmp_path / "clubs").mkdir()
    for name, frame in clubs.tables().items():
        frame.to_parquet(folder / f"{name}.parquet")
    for file, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        cli("predict", tmp_path / "model", folder, "--at", "2023-06-30", "-o", tmp_path / file)
        assert_frame_equal(read(tmp_path / file)[["id", "prediction"]], expected[["id", "prediction"]])


def test_a_changed_file_is_never_served_stale(large, tmp_path):
    sales(1).to_csv(path := tmp_path / "sales.csv", index=False)
    before = path.stat()
    assert spend(path) == spend(path) == {30}
    sales(2).to_csv(path, index=False)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert spend(path) == {60}


def test_a_change_that_is_still_in_sqlites_log_is_seen(large, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "sales.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        sales(1).to_sql("sales", connection, index=False)
        assert spend(path) == {30}
        connection.execute("UPDATE sales SET total = 3")
        connection.commit()
        assert spend(path) == {90}


def test_another_schema_gets_another_index(large, tmp_path):
    sales().to_parquet(path := tmp_path / "sales.parquet")

    def buyers(zone):
        return len(reldl.labels(reldl.connect(path, schema={"timezone": zone}), SPEND, at="2024-01-01T05:00Z"))

    assert (buyers("UTC"), buyers("Asia/Tokyo"), buyers("UTC")) == (0, 10, 0)


def test_a_server_is_read_again_unless_the_user_asks_for_reuse(large, postgres_url, caplog):
    sales(1).to_sql("sales", servers.engine(postgres_url), index=False)
    assert spend(postgres_url) == {30}
    servers.run(postgres_url, "UPDATE sales SET total = 2")
    assert spend(postgres_url, reuse=True) == {30}
    assert "lacks whatever has changed" in caplog.text
    assert spend(postgres_url) == spend(postgres_url, reuse=True) == {60}


def test_the_cache_is_private_and_can_be_listed_and_cleared(large):
    db = reldl.connect({"sales": sales()})
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in cache.home().iterdir()} == {0o700}
    assert "sales: rows" in [entry["content"] for entry in cli_json("cache", "list")["entries"]]
    assert cli_json("cache", "clear")["bytes"] > 0
    assert cli_json("cache", "list")["entries"] == []
    assert spend(db) == {30}


def test_entries_that_no_run_uses_are_dropped(large):
    reldl.connect({"old": sales(1)})
    for entry in cache.entries():
        os.utime(entry.folder, (0, time.time() - 31 * 86_400))
    reldl.connect({"new": sales(2)})
    assert "old: rows" not in (labels := [entry.label for entry in cache.entries()])
    assert "new: rows" in labels


CHILD = """
import os, resource, signal, sys
import reldl
from reldl.database import store
store.LARGE_ROWS, fault = 300, sys.argv[2]
if fault == "kill":
    os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
if fault == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    print(set(reldl.labels(sys.argv[1], sys.argv[3], at="2024-02-01")["label"]))
except reldl.ReldlError as error:
    print(error)
"""


def test_two_runs_at_once_work_after_a_kill_and_a_full_disk(large, tmp_path):
    sales().to_parquet(path := tmp_path / "sales.parquet")

    def start(fault):
        return subprocess.Popen([sys.executable, "-c", CHILD, path, fault, SPEND], stdout=subprocess.PIPE, text=True)

    killed, full = start("kill"), start("full")
    assert "reldl cache clear" in full.communicate()[0]
    assert (killed.communicate()[0], killed.returncode) == ("", -signal.SIGKILL)
    assert cache.entries() == []
    assert [run.communicate()[0] for run in [start("none"), start("none")]] == ["{30.0}\n"] * 2


def test_a_job_that_cannot_fit_is_refused_with_the_estimate(large, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "BYTES_A_ROW", 6_000_000)
    sales().to_parquet(path := tmp_path / "sales.parquet")
    assert "about 10.0 GB of memory, and --memory allows 2.0 GB" in cli_error("labels", path, SPEND, "--memory", "2GB")
    with pytest.raises(SourceError, match="such as 8GB"):
        reldl.connect(path, memory="8")


def test_a_large_task_trains_on_whole_histories_of_some_entities(shop, monkeypatch, caplog):
    task = bind_task(reldl.connect(shop), CHURN_QUERY)
    cutoffs = np.unique(splits.make_splits(task).train.cutoffs)
    whole, some = (pd.DataFrame(vars(found)) for found in (task.labelled(cutoffs), task.sampled(cutoffs, 400)))
    assert 200 < len(some) < 600
    assert_frame_equal(some, whole[whole["rows"].isin(some["rows"])].reset_index(drop=True))
    assert f"one in {-(-len(whole) // 400)} of customers" in caplog.text


def test_a_column_called_rowid_is_just_a_column():
    table = pa.table({"id": [3, 1, 2], "RowID": [7.5, None, 9.5]})
    found = reldl.connect({"t": table}, schema={"tables": {"t": {"primary_key": "id"}}})
    assert found.select("t", "_reldl_row", '"RowID"').to_pydict() == {
        "_reldl_row": [0, 1, 2],
        "RowID": [None, 9.5, 7.5],
    }

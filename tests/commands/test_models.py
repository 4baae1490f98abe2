"""train, predict, evaluate, bench and demo, through the command line."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import reldl
from reldl.demo.shop import CHURN_QUERY
from tests.models import clubs
from tests.support import cli, cli_error, cli_json

QUICK = ("--model", "gnn", "--threads", "1")


@pytest.fixture(scope="module")
def trained(shop_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "churn.reldl"
    return path, cli_json("train", shop_file, CHURN_QUERY, "-o", path, *QUICK)


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "churn.reldl")


def changed(shop_file, tmp_path, script):
    with closing(sqlite3.connect(shutil.copy(shop_file, tmp_path / "changed.db"))) as connection:
        connection.executescript(script)
    return tmp_path / "changed.db"


def test_train_reports_scores_beside_baselines(trained):
    result = trained[1]
    assert set(result["metrics"]) == {"val", "test"}
    assert set(result["baselines"]) == {"constant", "entity_last", "entity_mean"}
    assert result["metrics"]["test"]["roc_auc"] > 0.65
    assert result["baselines"]["constant"]["test"]["roc_auc"] == 0.5


def test_a_model_folder_holds_no_path_of_its_source(trained, shop_file):
    assert {file.suffix for file in trained[0].iterdir()} == {".json", ".safetensors"}
    assert shop_file.name not in (trained[0] / "manifest.json").read_text()


def test_predict_covers_the_active_customers_at_the_end_of_the_data(model, shop_file, tmp_path):
    result = cli("predict", model, shop_file, "-o", tmp_path / "out.csv")
    with closing(sqlite3.connect(shop_file)) as connection:
        orders = pd.read_sql("SELECT * FROM orders", connection, parse_dates=["ordered_at"])
    end, found = orders["ordered_at"].max(), pd.read_csv(tmp_path / "out.csv", parse_dates=["cutoff"])
    assert list(found.columns) == ["id", "cutoff", "prediction"]
    assert set(found["id"]) == set(orders["customer_id"][orders["ordered_at"] > end - pd.Timedelta(days=90)])
    assert (found["cutoff"] == end).all()
    assert found["prediction"].between(0, 1).all()
    assert str(end) in result.stderr


def test_evaluate_scores_what_predict_and_labels_give(model, shop_file, tmp_path):
    at = "2025-05-15"
    cli("predict", model, shop_file, "--at", at, "-o", tmp_path / "p.parquet")
    cli("labels", shop_file, CHURN_QUERY, "--at", at, "-o", tmp_path / "l.parquet")
    both = pd.read_parquet(tmp_path / "p.parquet").merge(pd.read_parquet(tmp_path / "l.parquet"))
    scores = cli_json("evaluate", model, shop_file, "--at", at)["metrics"]["test"]
    assert scores["roc_auc"] == pytest.approx(roc_auc_score(both["label"], both["prediction"]))


def test_evaluate_starts_where_the_models_labels_end(trained, shop_file):
    result = cli_json("evaluate", trained[0], shop_file)
    assert result["splits"]["test"] == trained[1]["splits"]["test"]
    assert result["metrics"]["test"] == trained[1]["metrics"]["test"]


def test_refit_keeps_the_scores_and_changes_the_model(trained, shop_file, tmp_path):
    result = cli_json("train", shop_file, CHURN_QUERY, "-o", tmp_path / "m", "--refit", *QUICK)
    assert result["metrics"] == trained[1]["metrics"]
    assert cli_json("predict", tmp_path / "m", shop_file) != cli_json("predict", trained[0], shop_file)
    assert "no complete labels" in cli_error("evaluate", tmp_path / "m", shop_file)


def test_predict_for_chosen_entities(model, shop_file):
    everyone = {row["id"]: row for row in cli_json("predict", model, shop_file)["predictions"]}
    chosen = max(everyone)
    assert cli_json("predict", model, shop_file, "--entity", chosen)["predictions"] == [everyone[chosen]]
    assert "no row with the id 999999" in cli_error("predict", model, shop_file, "--entity", 999999)
    assert "did not hold" in cli_error("predict", model, shop_file, "--entity", chosen, "--at", "2001-01-01")


def test_stale_data(model, shop_file):
    assert "--max-staleness allows 2 days" in cli_error("predict", model, shop_file, "--max-staleness", "2d")
    result = cli_json("predict", model, shop_file, "--at", "now")
    assert result["rows"] == 0
    assert any("days since as empty" in note for note in result["notes"])


def test_a_source_that_lacks_a_needed_column(model, shop_file, tmp_path):
    source = changed(shop_file, tmp_path, "ALTER TABLE products DROP COLUMN supplier")
    assert "needs products.supplier" in cli_error("predict", model, source, "-o", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("file", ["manifest.json", "network.safetensors"])
@pytest.mark.parametrize("damage", ["delete", "cut"])
def test_a_damaged_model(model, shop_file, file, damage):
    if damage == "delete":
        (model / file).unlink()
    else:
        (model / file).write_bytes((model / file).read_bytes()[:-50])
    message = cli_error("predict", model, shop_file)
    assert "damaged" in message
    assert file in message


@pytest.mark.parametrize(("change", "message"), [({"version": 99}, "Upgrade reldl"), ({"state": {}}, "damaged")])
def test_a_manifest_that_this_release_cannot_use(model, shop_file, change, message):
    manifest = model / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert message in cli_error("predict", model, shop_file)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("PREDICT COUNT(ordres.*, 0, 30) FOR EACH customers.id", (), "Did you mean 'orders'"),
        ("PREDICT COUNT(orders.*, 0, 900) FOR EACH customers.id", (), "longer than the data"),
        ("PREDICT COUNT(orders.*, 0, 30) > 500 FOR EACH customers.id", (), "only one class"),
        ("PREDICT LIST_DISTINCT(order_items.product_id, 0, 30) FOR EACH customers.id", ("--model", "gnn"), "ranking"),
        (CHURN_QUERY, ("--model", "gn"), "Did you mean 'gnn'"),
        (CHURN_QUERY, ("--budget", "soon"), "budget"),
        (CHURN_QUERY, ("--device", "tpu"), "no device"),
    ],
)
def test_train_refuses_and_writes_nothing(shop_file, tmp_path, query, options, message):
    assert message in cli_error("train", shop_file, query, "-o", tmp_path / "m", *options)
    assert not list(tmp_path.iterdir())


def test_train_never_replaces_a_folder_of_the_users(shop_file, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "would delete" in cli_error("train", shop_file, CHURN_QUERY, "-o", tmp_path)
    assert (tmp_path / "thesis.txt").read_text() == "mine"


@pytest.fixture
def benchmark(tmp_path):
    """The planted database in RelBench's layout."""
    frames, task = clubs.tables(), tmp_path / "clubs" / "tasks" / "away"
    task.mkdir(parents=True)
    (tmp_path / "clubs" / "db").mkdir()
    for name, frame in frames.items():
        frame.to_parquet(tmp_path / "clubs" / "db" / f"{name}.parquet")
    tables = {
        "members": {"pkey": "id", "time_col": None, "fkeys": {}},
        "venues": {"pkey": "id", "time_col": None, "fkeys": {}},
        "visits": {"pkey": "id", "time_col": "at", "fkeys": {"member_id": "members", "venue_id": "venues"}},
        "payments": {"pkey": None, "time_col": "paid_at", "fkeys": {"member_id": "members"}},
    }
    times = {"val_timestamp": "2023-05-01", "test_timestamp": "2023-05-31"}
    (tmp_path / "clubs" / "manifest.yaml").write_text(yaml.dump({"manifest_version": 1, **times, "tables": tables}))
    columns = {"entity_table": "members", "entity_col": "id", "target_col": "label", "time_col": "cutoff"}
    (task / "manifest.yaml").write_text(
        yaml.dump({"task_type": "binary_classification", "timedelta": "30 days", **columns})
    )
    labels = reldl.labels(clubs.connect(frames), clubs.QUERY, val_at="2023-05-01", test_at="2023-05-31")
    for split, rows in labels.groupby("split"):
        rows.drop(columns="split").sample(frac=1, random_state=0).to_parquet(task / f"{split}.parquet", index=False)
    return tmp_path / "clubs"


def test_bench_writes_the_predictions_that_it_scores(benchmark, tmp_path):
    rolling = cli_json("bench", benchmark, "away", "-o", tmp_path / "p.csv", *QUICK)
    test = pd.read_parquet(benchmark / "tasks" / "away" / "test.parquet")
    written = pd.read_csv(tmp_path / "p.csv")
    assert written["id"].tolist() == test["id"].tolist()
    assert rolling["metrics"]["test"]["roc_auc"] == pytest.approx(roc_auc_score(test["label"], written["label"]))
    assert rolling["metrics"]["test"]["roc_auc"] > 0.95

    assert "part of the source" in cli_error("bench", benchmark, "away", "-o", benchmark / "tasks/away/test.parquet")

    test.drop(columns="label").to_parquet(benchmark / "tasks" / "away" / "test.parquet")
    blind = cli_json("bench", benchmark, "away", "-o", tmp_path / "blind.csv", *QUICK)
    assert "test" not in blind["metrics"]
    assert pd.read_csv(tmp_path / "blind.csv").equals(written)


def test_frozen_history_hides_what_follows_the_test_time(benchmark, tmp_path):
    cli("bench", benchmark, "away", "--history", "frozen", "-o", tmp_path / "p.csv", *QUICK)
    test = pd.read_parquet(benchmark / "tasks" / "away" / "test.parquet").assign(
        p=pd.read_csv(tmp_path / "p.csv")["label"]
    )
    first, second = (roc_auc_score(rows["label"], rows["p"]) for _, rows in test.groupby("cutoff"))
    assert first > 0.9
    assert second < 0.7


def test_demo(tmp_path):
    assert "synthetic" in cli("demo", tmp_path, "--events", 3000, "--data-only").stdout
    assert [file.name for file in tmp_path.iterdir()] == ["shop.db"]
    assert "roc_auc" in cli("demo", tmp_path, "--events", 3000, "--threads", 1).stdout
    assert {file.name for file in tmp_path.iterdir()} == {"shop.db", "churn.reldl", "churn.csv", "report.html"}


@pytest.mark.parametrize(("arguments", "unwanted"), [(["--help"], "numpy"), (["labels", "SHOP", CHURN_QUERY], "torch")])
def test_commands_load_no_more_than_they_need(shop_file, arguments, unwanted):
    arguments = [str(shop_file) if argument == "SHOP" else argument for argument in arguments]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "reldl", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert unwanted not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

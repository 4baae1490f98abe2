"""Where predict writes, and the options that it shares with evaluate."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import reldl
from tests import servers
from tests.support import cli, cli_error, cli_json

QUERY = "PREDICT COUNT(orders.*, 0, 30, days) = 0 FOR EACH customers.id WHERE COUNT(orders.*, -90, 0, days) > 0"


@pytest.fixture(scope="module")
def fitted(shop_file):
    return reldl.fit(reldl.connect(shop_file, tables="customers,orders"), QUERY, "gnn", threads=1, budget=1)


@pytest.fixture(scope="module")
def model(fitted, tmp_path_factory):
    fitted.save(path := tmp_path_factory.mktemp("model") / "churn.reldl")
    return path


@pytest.fixture
def shop(shop_file, tmp_path):
    return shutil.copy(shop_file, tmp_path)


def read(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return pd.read_sql(sql, connection)


@pytest.fixture
def folder(shop_file, tmp_path):
    for name in ("customers", "orders"):
        read(shop_file, f"SELECT * FROM {name}").to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


def test_a_models_id(fitted, model, shop_file, tmp_path):
    reldl.load(model).save(tmp_path / "copy")
    assert reldl.load(tmp_path / "copy").id == fitted.id
    db = reldl.connect(shop_file, tables="customers,orders")
    assert reldl.fit(db, QUERY, "gnn", threads=1, budget=1, seed=1).id != fitted.id


def test_a_weekly_job_and_its_retry(fitted, model, shop):
    job = ("predict", model, shop, "--to-table", "churn", "--if-exists", "replace-cutoff")
    expected = pd.concat([fitted.predict(shop, at) for at in ("2025-05-01", "2025-05-08")])
    for at in ("2025-05-01", "2025-05-08", "2025-05-08"):
        result = cli_json(*job, "--at", at)
    cli(*job, "--at", at, "--entity", expected["id"].iloc[-1])
    found = read(shop, "SELECT churn.* FROM churn JOIN customers USING (id) ORDER BY cutoff, id")
    assert list(found.columns) == ["id", "cutoff", "prediction", "model_id"]
    assert found["prediction"].tolist() == pytest.approx(expected.sort_values(["cutoff", "id"])["prediction"].tolist())
    assert set(found["model_id"]) == {fitted.id} == {result["model_id"]}
    inspected = cli_json("inspect", shop)
    assert "churn" not in inspected["tables"]
    assert any("Left out churn" in note for note in inspected["notes"])


def test_to_a_server_named_in_the_environment(model, folder, postgres_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres_url)
    result = cli("predict", model, folder, "--to-table", "churn", "--to-url", "env:WAREHOUSE")
    ((count,),) = servers.run(postgres_url, "SELECT count(*) FROM churn")
    assert count > 0
    assert f"Wrote {count:,} predictions" in result.stdout
    assert servers.PASSWORD not in result.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--to-table", "churn"), "Give such a database with --to-url"),
        (("--to-table", "churn", "--to-url", "out.txt"), "--to-url cannot take"),
        (("--to-table", "churn", "--to-url", "env:RELDL_UNSET"), "is not set"),
        (("--to-table", "churn", "--if-exists", "replase"), "Did you mean 'replace'"),
        (("--to-table", ""), "no name"),
        (("--if-exists", "append"), "Name it with --to-table"),
    ],
)
def test_refused_before_the_model_is_even_opened(folder, options, message):
    assert message in cli_error("predict", "no-such-model", folder, *options)


def test_files_written_into_the_source_are_no_input(model, folder):
    for name in ("predictions.csv", "predictions.csv", "predictions.parquet"):
        cli("predict", model, folder, "-o", folder / name)
    cli("labels", folder, QUERY, "-o", folder / "answers.csv")
    inspected = cli_json("inspect", folder)
    assert set(inspected["tables"]) == {"customers", "orders"}
    for name in ("predictions", "answers"):
        assert any(f"Left out {name}" in note for note in inspected["notes"])


def test_a_file_of_the_source_is_never_replaced(model, folder):
    before = (folder / "orders.csv").read_bytes()
    assert "part of the source" in cli_error("predict", model, folder, "-o", folder / "orders.csv")
    assert "part of the source" in cli_error("labels", folder, QUERY, "-o", folder / "orders.csv")
    assert (folder / "orders.csv").read_bytes() == before


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_the_shared_options_are_checked_against_the_model(model, shop_file, tmp_path, command):
    start, schema = (command, model, shop_file), tmp_path / "schema.yaml"
    cli("inspect", shop_file, "--tables", "customers,orders", "-o", schema)
    shared = ("--schema", schema, "--tables", "Customers, orders", "--exclude", "products", "--seed", 3)
    assert cli_json(*start, *shared) == cli_json(*start)
    assert "needs orders" in cli_error(*start, "--tables", "customers")
    assert "needs orders.customer_id" in cli_error(*start, "--exclude", "orders.customer_id")
    schema.write_text("timezone: Asia/Tokyo")
    assert "differs in timezone" in cli(*start, "--schema", schema).stderr

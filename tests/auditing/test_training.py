import json

import pandas as pd
import pytest
import yaml

import reldl
from reldl.auditing import events
from tests.auditing.planted import CHURN, keys, leaks, shop
from tests.support import cli, cli_json

LEAK = "Lifetime Spend"


@pytest.fixture
def tables():
    tables = shop(6000, 2)
    tables["customers"][LEAK] = leaks(tables)["customers"]["lifetime_spend"]
    return tables


def as_files(tables, folder, **extra):
    (folder / "shop").mkdir()
    for name, frame in tables.items():
        frame.to_parquet(folder / "shop" / f"{name}.parquet")
    (folder / "schema.yaml").write_text(yaml.safe_dump(keys(tables, **extra)))
    return [folder / "shop", CHURN, "--schema", folder / "schema.yaml", "--threads", 1]


def test_train_leaves_out_a_proven_column_and_records_it(tables, tmp_path):
    result = cli("train", *as_files(tables, tmp_path), "--model", "trees", "-o", tmp_path / "model", "--json")
    assert f"Left out customers.{LEAK}" in result.stderr
    model = reldl.load(tmp_path / "model")
    assert json.loads(result.stdout)["left_out"] == model.metrics["left_out"] == [f"customers.{LEAK}"]
    without = tables | {"customers": tables["customers"].drop(columns=LEAK)}
    pd.testing.assert_frame_equal(model.predict(tables), model.predict(without))


def test_the_user_can_keep_a_column(tables):
    schema = keys(tables, customers={"columns": {LEAK: {"known": "in_advance"}}})
    model = reldl.fit(reldl.connect(tables, schema=schema), CHURN, "trees", threads=1)
    assert model.metrics["left_out"] == []
    changed = tables | {"customers": tables["customers"].assign(**{LEAK: 0.0})}
    assert not model.predict(tables).prediction.equals(model.predict(changed).prediction)


def test_train_prints_warnings_and_survives_a_failing_check(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(events, "early_children", lambda *_: 1 / 0)
    tables["orders"]["state"] = ["done"] * (len(tables["orders"]) - 40) + ["open"] * 40
    result = cli("train", *as_files(tables, tmp_path), "--model", "trees", "-o", tmp_path / "model")
    for text in ("Audit warning on orders.state", "audit failed", f"Left out customers.{LEAK}"):
        assert text in result.stderr


def test_the_command(tables, tmp_path, shop_file):
    assert cli("audit", shop_file, CHURN).stdout == "No findings.\n"
    arguments = as_files(tables, tmp_path)
    (finding,) = cli_json("audit", *arguments)["findings"]
    assert (finding["table"], finding["column"], finding["severity"]) == ("customers", LEAK, "error")
    assert f"{LEAK}: {{known: overwritten}}" in cli("audit", *arguments).stdout

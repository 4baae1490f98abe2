import pandas as pd
import pytest
import yaml

from tests.support import cli, cli_error, cli_json
from tests.tasks.shop import count_orders, orders

IDLE = count_orders(30, test="= 0")


@pytest.fixture
def source(tmp_path):
    """The arguments that name a shop's files and their schema."""
    folder = tmp_path / "shop"
    folder.mkdir()
    pd.DataFrame({"id": range(200)}).to_parquet(folder / "customers.parquet")
    orders(200).to_parquet(folder / "orders.parquet")
    tables = {
        "customers": {"primary_key": "id", "static": True},
        "orders": {"time_column": "placed", "foreign_keys": [{"columns": "customer_id", "table": "customers"}]},
    }
    (tmp_path / "schema.yaml").write_text(yaml.dump({"tables": tables}))
    return [folder, "--schema", tmp_path / "schema.yaml"]


def buyers(after, until):
    events = orders(200)
    return set(events.customer_id[(events.placed > after) & (events.placed <= until)])


def test_it_shows_the_splits_and_their_balance(source):
    share = 1 - len(buyers("2022-12-01", "2022-12-31")) / 200
    assert cli_json("labels", *source, IDLE)["splits"]["test"] == {
        "examples": 200,
        "cutoffs": 1,
        "first": "2022-12-01",
        "last": "2022-12-01",
        "balance": {"positive": pytest.approx(share)},
    }
    last_line = cli("labels", *source, IDLE).stdout.splitlines()[-1]
    assert last_line.split() == ["test", "200", "1", "2022-12-01", "2022-12-01", f"{share:.1%}", "positive"]


def test_it_writes_the_labels_at_given_cutoffs(source, tmp_path):
    cli("labels", *source, IDLE, "--at", "2022-03-01", "--at", "2022-05-01", "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert (list(table), len(table)) == (["id", "cutoff", "label"], 400)
    assert set(table.query("cutoff == '2022-05-01' and label == 0").id) == buyers("2022-05-01", "2022-05-31")


def test_it_shows_the_sql(source):
    text = cli("labels", *source, IDLE, "--sql").stdout
    assert "orders" in text
    assert "positive" not in text


def test_mistakes_exit_2_and_write_nothing(source, tmp_path):
    output = tmp_path / "out.csv"
    assert "longer than the data" in cli_error("labels", *source, count_orders(999), "-o", output)
    assert "does not exist" in cli_error("labels", *source, tmp_path / "task.yaml", "-o", output)
    assert ".csv or .parquet" in cli_error("labels", *source, IDLE, "-o", tmp_path / "out.txt")
    assert not list(tmp_path.glob("out.*"))

import json
from datetime import date

import pandas as pd
import pytest
import yaml

from reldl.errors import TaskError
from reldl.files import write_table
from reldl.notes import collecting
from reldl.tasks.bind import bind_task
from reldl.tasks.table import label_table
from tests.support import database, micros
from tests.tasks.shop import ORDERS_SQL, count_orders, orders, shop

OWN = {"version": 1, "entity": "customers", "kind": "regression", "horizon": "7 days"}


def task_file(folder, **settings):
    path = folder / "task.yaml"
    path.write_text(yaml.dump(settings))
    return path


def from_csv(folder, text, db=None, **settings):
    (folder / "labels.csv").write_text(text)
    return bind_task(db or shop(), task_file(folder, **OWN | {"labels": "labels.csv"} | settings))


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_label_sql_counts_what_pandas_counts_across_summer_time(zone):
    events = orders(count=20_000)
    events = events[events.placed.dt.hour != 2]
    task = bind_task(shop(events=events, timezone=zone), OWN | {"sql": ORDERS_SQL, "entity": "Customers.ID"})
    inside = events[(events.placed > "2022-03-10") & (events.placed <= "2022-03-17")]
    assert (
        label_table(task, at="2022-03-10").set_index("id").label.to_dict()
        == inside.groupby("customer_id").size().to_dict()
    )


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
def test_a_query_its_sql_and_its_written_labels_are_one_task(tmp_path, name, zone):
    db = shop(timezone=zone)
    expected = label_table(bind_task(db, count_orders()))
    write_table(expected, tmp_path / name)
    for settings in ({"query": count_orders()}, OWN | {"sql": ORDERS_SQL}, OWN | {"labels": name}):
        task = bind_task(db, str(task_file(tmp_path, **settings)))
        saved = json.loads(json.dumps(task.to_dict()))
        pd.testing.assert_frame_equal(label_table(bind_task(db, saved)), expected)


def test_sql_may_give_its_own_cutoffs_and_names():
    sql = "SELECT customer_id, date_trunc('month', placed) AS month, count(*) > 8 AS busy FROM orders GROUP BY ALL"
    task = bind_task(shop(), OWN | {"sql": sql, "kind": "binary", "cutoff_column": "month", "label_column": "busy"})
    assert task.own_cutoffs().tolist() == [micros(f"2022-{month}-01") for month in range(1, 13)]
    with pytest.raises(TaskError, match=r"no labels at 2022-03-02\. Its nearest cutoffs: 2022-02-01, 2022-03-01"):
        label_table(task, at="2022-03-02")


def test_a_saved_task_predicts_without_its_label_file(tmp_path):
    db = shop(3, joined=pd.to_datetime(["2021-01-01", "2022-06-01", "2022-03-01"]))
    saved = from_csv(tmp_path, "", db).to_dict()
    (tmp_path / "labels.csv").unlink()
    task = bind_task(db, saved)
    assert db.keys("customers", task.to_predict(micros("2022-03-01")).rows)["id"].tolist() == [0, 2]
    assert task.span().end == micros("2022-12-31 12:00")
    with pytest.raises(TaskError, match=r"labels\.csv does not exist"):
        label_table(task)


def test_unusable_rows_are_counted(tmp_path):
    db = shop(4, joined=pd.to_datetime(["2021-01-01"] * 3 + ["2022-06-01"]))
    lines = [f"{key},2022-02-01,{label}" for key, label in [(1, 5), (0, 2), (1, 5), (2, ""), (3, 1), (99, 1)]]
    with collecting() as notes:
        table = label_table(from_csv(tmp_path, "\n".join(["id,cutoff,label", *lines]), db), at="2022-02-01")
    assert table[["id", "label"]].to_numpy().tolist() == [[0, 2], [1, 5]]
    for reason in (
        "key is not in customers, such as 99",
        "label is null",
        "does not exist at the cutoff",
        "duplicates",
    ):
        assert sum("left out 1 row" in text and reason in text for text in notes) == 1


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("binary", ["true", "0", "1.0"], [1, 0, 1]),
        ("multiclass", ["3", "1", "2"], [3, 1, 2]),
        ("multiclass", ["NA", "007", "7"], ["NA", "007", "7"]),
    ],
)
def test_labels_in_a_csv_take_the_kinds_type(tmp_path, kind, given, expected):
    text = "id,cutoff,label\n" + "".join(f"{key},2022-02-01,{label}\n" for key, label in enumerate(given))
    assert label_table(from_csv(tmp_path, text, kind=kind), at="2022-02-01").label.tolist() == expected


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("id,cutoff,label\n1,2022-02-01,1\n1,2022-02-01,0", "binary", "different labels, such as customers 1 at"),
        ("id,cutoff,label\n1,2022-02-01,2", "binary", "other than 0, 1, true or false, such as 2"),
        ("id,cutoff,label\n1,2022-02-01,many", "regression", "not numbers, such as many"),
        ("id,cutoff,label\n1,spring,1", "binary", "not times, such as spring"),
        ("id,cutoff,label\nx1,2022-02-01,1", "binary", "such as x1, and none is in customers.id"),
        ("id,cutoff,lable\n1,2022-02-01,1", "binary", "Did you mean 'lable'.*label_column"),
        ("id,cutoff,label\n", "binary", "No example has a label"),
        ("id,cutoff,label\n1,2022-02-01,", "multiclass", "No example has a label"),
        ("", "binary", "cannot be read"),
    ],
)
def test_bad_label_files(tmp_path, text, kind, message):
    with pytest.raises(TaskError, match=message):
        label_table(from_csv(tmp_path, text, kind=kind))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM orders", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SELECT * INTO copied FROM orders", "one SELECT"),
        ("SELECT * FROM read_csv('{file}')", "only the source's tables"),
        ("SELECT * FROM '{file}'", "not a table"),
        ('SELECT * FROM "{file}" WHERE 1 IN (WITH "{file}" AS (SELECT 1) SELECT 1)', "label SQL failed"),
        ("SELECT * FROM order_s", "Did you mean 'orders'"),
        ("SELECT FROM WHERE (", "syntax error at line 1"),
        ("SELECT 'open", "never closed"),
        ("SELECT nope FROM orders", "nope"),
        ("SELECT 1 AS id, cutoff + INTERVAL 1 DAY AS cutoff, 1 AS label FROM cutoffs", "not in the table cutoffs"),
        pytest.param("SELECT " + "(" * 3000 + "1" + ")" * 3000, "nested too deeply|syntax error", id="deep"),
    ],
)
def test_bad_sql(tmp_path, sql, message):
    (file := tmp_path / "own.csv").write_text("id,cutoff,label\n1,2022-02-01,1\n")
    with pytest.raises(TaskError, match=message):
        label_table(bind_task(shop(), OWN | {"sql": sql.format(file=file)}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (OWN, "exactly one of"),
        ({"sql": "SELECT 1"}, "`entity` is missing"),
        ({"query": count_orders(), "horizon": 7}, "`horizon` goes with"),
        ({"qurey": ""}, "Did you mean 'query'"),
        ({"version": 2}, "Upgrade reldl"),
        (OWN | {"labels": "a.json"}, ".csv or .parquet"),
        (OWN | {"labels": "a.csv", "kind": "binry"}, "Did you mean 'binary'"),
        (OWN | {"labels": "a.csv", "kind": "ranking"}, "LIST_DISTINCT"),
        (OWN | {"labels": "a.csv", "entity": "customer.id"}, "Did you mean 'customers'"),
        (OWN | {"labels": "a.csv", "entity": "customers.nam"}, "has no column 'nam'"),
        (OWN | {"labels": "a.csv", "entity": "orders"}, "no primary key"),
    ],
)
def test_bad_settings(tmp_path, settings, message):
    with pytest.raises(TaskError, match=message):
        bind_task(shop(), task_file(tmp_path, **settings))


def test_a_mistyped_path_and_a_mistyped_query_get_their_own_messages(tmp_path):
    task_file(tmp_path, query=count_orders())
    for name in ("tsak.yaml", "task"):
        with pytest.raises(TaskError, match=r"does not exist\. Did you mean 'task\.yaml'"):
            bind_task(shop(), str(tmp_path / name))
    with pytest.raises(TaskError, match="PREDICT") as caught:
        bind_task(shop(), count_orders().replace("PREDICT", "PREDCT") + " " * 300)
    assert "does not exist" not in str(caught.value)


def test_composite_text_keys_keep_their_spelling(tmp_path):
    columns = {"region": "identifier", "code": "identifier"}
    stores = {"region": ["NA", "NA", "EU"], "code": ["007", "7", "007"]}
    db = database({"stores": stores}, {"stores": {"primary_key": list(columns), "columns": columns}})
    task = from_csv(tmp_path, "code,region,cutoff,label\n007,NA,2022-02-01,1\n007,EU,2022-02-01,2", db, entity="stores")
    table = label_table(task, at="2022-02-01").drop(columns="cutoff")
    assert table.to_numpy().tolist() == [["EU", "007", 2], ["NA", "007", 1]]


def test_a_parquet_file_may_hold_dates_and_categories(tmp_path):
    labels = pd.DataFrame(
        {"id": [1.0, 2.0, 3.0], "cutoff": date(2022, 2, 1), "label": pd.Categorical(["b", None, "a"])}
    )
    labels.to_parquet(tmp_path / "labels.parquet")
    task = bind_task(shop(), task_file(tmp_path, **OWN | {"labels": "labels.parquet", "kind": "multiclass"}))
    assert label_table(task, at=date(2022, 2, 1)).set_index("id").label.to_dict() == {1: "b", 3: "a"}


def test_sql_that_finds_nothing_gives_an_empty_table():
    task = bind_task(shop(), OWN | {"sql": "SELECT id, cutoff, 1 AS label FROM customers, cutoffs WHERE id < 0"})
    assert label_table(task, at="2022-02-01").shape == (0, 3)

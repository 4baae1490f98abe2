import numpy as np
import pandas as pd
import pytest
import yaml

from reldl.benchmarks.relbench import load_benchmark
from reldl.database.clock import Duration
from reldl.errors import ReldlError
from tests.support import database, micros

MANIFEST = {
    "kind": "forecast",
    "task_type": "binary_classification",
    "entity_table": "users",
    "entity_col": "user",
    "target_col": "left",
    "time_col": "day",
    "timedelta": "7 days 00:00:00",
}


def table(users, days, labels):
    return pd.DataFrame({"day": pd.to_datetime(days).as_unit("ns"), "user": users, "left": labels})


TEST = table([30, 10, 20, 10], ["2020-03-08", "2020-03-08", "2020-03-01", "2020-03-01"], [1, 0, 0, 1])


def load(folder, test=TEST, name="churn", **changes):
    task = folder / "tasks" / "churn"
    task.mkdir(parents=True)
    (folder / "manifest.yaml").write_text("test_timestamp: 2020-03-01\n")
    (task / "manifest.yaml").write_text(yaml.dump(MANIFEST | changes))
    table([20, 10], ["2020-01-01"] * 2, [1, 0]).to_parquet(task / "train.parquet")
    table([10, 30], ["2020-02-01"] * 2, [1, 0]).to_parquet(task / "val.parquet")
    test.to_parquet(task / "test.parquet")
    db = database({"users": {"id": [30, 20, 10]}}, {"users": {"primary_key": "id", "columns": {"id": "identifier"}}})
    return load_benchmark(folder, name, db)


def test_splits_are_the_folders_tables_in_order_of_cutoff_then_row(tmp_path):
    benchmark = load(tmp_path)
    test = benchmark.splits.test
    assert benchmark.task.db.keys("users", test.rows)["id"].tolist() == [10, 20, 10, 30]
    assert test.cutoffs.tolist() == [micros("2020-03-01")] * 2 + [micros("2020-03-08")] * 2
    assert test.labels.tolist() == [1, 0, 0, 1]
    assert benchmark.splits.train.labels.tolist() == [0, 1]
    assert (benchmark.test_time, benchmark.task.horizon) == (micros("2020-03-01"), Duration(7))


@pytest.mark.parametrize("task_type", ["binary_classification", "multiclass_classification", "regression"])
def test_submitting_the_labels_gives_the_test_table_back(tmp_path, task_type):
    test = TEST.iloc[[1, 2, 3, 0]].reset_index(drop=True)
    benchmark = load(tmp_path, test, task_type=task_type)
    submission = benchmark.submission(benchmark.splits.test.labels)
    pd.testing.assert_frame_equal(submission, test[["user", "day", "left"]], check_dtype=False)


@pytest.mark.parametrize("test", [TEST.drop(columns="left"), TEST.assign(left=np.nan), TEST.assign(left=None)])
def test_a_test_table_without_labels_keeps_its_rows(tmp_path, test):
    examples = load(tmp_path, test).splits.test
    assert (len(examples), len(examples.labels)) == (4, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "chrun"}, "Did you mean 'churn'"),
        ({"kind": "autocomplete"}, "users has no column 'left'"),
        ({"kind": "autocomplete", "target_col": "id"}, "users.id is a key"),
        ({"task_type": "recommendation"}, "`src_entity_table` is missing"),
        ({"task_type": "regresion"}, "Did you mean 'regression'"),
        ({"task_type": "multilabel_classification"}, "lists of one length"),
        ({"manifest_version": 2}, "Upgrade reldl"),
        ({"test": TEST[:0]}, "has no rows"),
        ({"timedelta": "soon"}, "timedelta 'soon'"),
        ({"test": TEST.assign(user=[1, 10, 20, 10])}, "1 row.s. whose user is not in users"),
        ({"test": TEST.assign(left=[1, None, 0, 0])}, "1 null label"),
    ],
)
def test_refusals(tmp_path, changes, message):
    with pytest.raises(ReldlError, match=message):
        load(tmp_path, **changes)

import numpy as np
import pandas as pd
import pytest

from reldl.errors import TaskError
from reldl.tasks.bind import bind_task
from reldl.tasks.table import example_frame, label_table
from tests.support import database, micros
from tests.tasks.shop import count_orders, shop


def test_columns_and_zone():
    task = bind_task(shop(timezone="Asia/Tokyo"), count_orders())
    assert list(label_table(task)) == ["id", "cutoff", "label", "split"]
    table = label_table(task, at="2022-06-01")
    assert list(table) == ["id", "cutoff", "label"]
    assert set(table.cutoff) == {pd.Timestamp("2022-06-01", tz="Asia/Tokyo")}
    with pytest.raises(TaskError, match="cannot go with"):
        label_table(task, at="2022-06-01", every="7d")


def test_a_key_whose_name_is_taken_gets_its_tables_name():
    columns = {"label": "identifier", "number": "identifier"}
    db = database(
        {"discs": {"label": ["b", "a"], "number": [1, 2]}},
        {"discs": {"primary_key": list(columns), "columns": columns}},
    )
    task = bind_task(db, {"labels": "any.csv", "entity": "discs", "kind": "binary", "horizon": 7})
    frame = example_frame(task, task.to_predict(micros("2022-01-01")), {"label": np.array([0, 1])})
    assert list(frame) == ["discs_label", "number", "cutoff", "label"]
    assert frame.drop(columns="cutoff").to_numpy().tolist() == [["a", 2, 0], ["b", 1, 1]]

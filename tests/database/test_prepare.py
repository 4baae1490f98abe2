import pandas as pd
import pytest

from reldl.errors import SchemaError
from reldl.notes import collecting
from tests.support import database, micros

ORDERS = {"primary_key": "id", "time_column": "at", "columns": {"id": "identifier", "at": "date"}}
ITEMS = {
    "time_from": "order_id",
    "foreign_keys": [{"columns": "order_id", "table": "orders"}],
    "columns": {"order_id": "identifier", "n": "number"},
}


@pytest.mark.parametrize("seed", range(3))
def test_rows_go_by_time_then_key_then_content(seed):
    tables = {
        "orders": {"id": [3, 1, 2, 4], "at": ["2024-01-01", "2024-01-02", "2024-01-02", None]},
        "items": {"order_id": [3, 1, 1, 2, 4, 9, None], "n": [5, 1, 2, 0, 7, 7, 7]},
    }
    shuffled = {name: pd.DataFrame(rows).sample(frac=1, random_state=seed) for name, rows in tables.items()}
    db = database(shuffled, {"orders": ORDERS, "items": ITEMS})
    key = db.schema.tables["items"].foreign_keys[0]
    with collecting() as notes:
        assert db.select("orders", "id").column(0).to_pylist() == [3, 1, 2]
        assert db.select("items", "n").column(0).to_pylist() == [5, 0, 1, 2]
    assert [text.split(":")[0] for text in notes] == ["Left out 1 row(s) of orders", "Left out 3 row(s) of items"]
    assert db.times("items").tolist() == [micros("2024-01-01")] + [micros("2024-01-02")] * 3
    assert (db.parents("items", key).tolist(), db.orphans("items", key)) == ([0, 2, 1, 1], 1)


@pytest.mark.parametrize(
    ("ids", "times", "message"),
    [
        ([7, 7], ["2024-01-01"] * 2, "orders.id has 1 duplicate value.*such as 7"),
        ([7, None], ["2024-01-01"] * 2, "null in 1 row"),
        ([7, 8], ["2024-01-01", "soon"], "orders.at is a date.*'soon'"),
    ],
)
def test_faulty_rows_are_refused(ids, times, message):
    with pytest.raises(SchemaError, match=message):
        database({"orders": {"id": ids, "at": times}}, {"orders": ORDERS}).times("orders")

"""Queries against label tables that were made by other people's SQL."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

from reldl.tasks.query.task import query_task
from tests.support import database, public_data

HOUSEHOLDS = "FOR EACH households.household_id"
ACTIVE = "WHERE COUNT(transactions.*, -56, 0, days) > 0"
DRIVERS = "FOR EACH drivers.driverId ASSUMING"
QUERIES = {
    "journey/household-churn": f"COUNT(transactions.*, 0, 14, days) = 0 {HOUSEHOLDS} {ACTIVE}",
    "journey/household-spend": f"SUM(transactions.sales_value, 0, 28, days) {HOUSEHOLDS} {ACTIVE}",
    "journey/household-purchase": f"LIST_DISTINCT(transactions.product_id, 0, 14, days) RANK TOP 10 {HOUSEHOLDS}",
    "journey/product-sales": "SUM(transactions.sales_value, 0, 28) FOR EACH products.product_id "
    "WHERE COUNT(transactions.*, -28, 0) > 0",
    "f1/driver-dnf": f"COUNT(results.* WHERE results.statusId != 1, 0, 30) > 0 {DRIVERS} COUNT(results.*, 0, 30) > 0",
    "f1/driver-top3": f"MIN(qualifying.position, 0, 30) <= 3 {DRIVERS} COUNT(qualifying.*, 0, 30) > 0",
    "f1/driver-position": f"AVG(results.positionOrder, 0, 60) {DRIVERS} COUNT(results.*, 0, 60) > 0",
}
COLUMNS = {
    "journey": {"households": [], "products": [], "transactions": ["sales_value"]},
    "f1": {"drivers": [], "results": ["statusId", "positionOrder"], "qualifying": ["position"]},
}


@cache
def load(dataset):
    folder = public_data(f"{dataset}/relbench")
    manifest = yaml.safe_load((folder / "manifest.yaml").read_text())["tables"]
    tables, schema = {}, {}
    for name, numbers in COLUMNS[dataset].items():
        key, time = manifest[name]["pkey"], manifest[name]["time_col"]
        parents = {column: table for column, table in manifest[name]["fkeys"].items() if table in COLUMNS[dataset]}
        columns = dict.fromkeys([key, *parents], "identifier") | dict.fromkeys(numbers, "number") | {time: "date"}
        columns.pop(None, None)
        tables[name] = pq.read_table(folder / "db" / f"{name}.parquet", columns=list(columns)).to_pandas()
        schema[name] = {
            "primary_key": key,
            "time_column": time,
            "static": time is None,
            "foreign_keys": [{"columns": column, "table": table} for column, table in parents.items()],
            "columns": columns,
        }
    return database(tables, schema)


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_reproduces_the_stored_labels(name):
    dataset, task_name = name.split("/")
    db, folder = load(dataset), public_data(f"{dataset}/relbench/tasks/{task_name}")
    about = yaml.safe_load((folder / "manifest.yaml").read_text())
    time, key = about["time_col"], about.get("entity_col") or about["src_entity_col"]
    stored = pd.concat(pd.read_parquet(folder / f"{split}.parquet") for split in ("train", "val", "test"))
    stored = stored.sort_values([time, key])
    cutoffs = stored[time].to_numpy().astype("datetime64[us]").view(np.int64)

    task = query_task(db, f"PREDICT {QUERIES[name]}")
    found = task.labelled(np.unique(cutoffs))

    np.testing.assert_array_equal(found.cutoffs, cutoffs)
    np.testing.assert_array_equal(db.keys(task.entity, found.rows)[key], stored[key])
    if task.kind == "ranking":
        assert list(map(set, found.labels)) == [set(items.tolist()) for items in stored[task.item_name]]
    else:
        np.testing.assert_allclose(found.labels, stored[about["target_col"]], rtol=0, atol=1e-9)

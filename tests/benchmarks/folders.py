"""A synthetic data set in RelBench's layout. Its label tables come from the `relbench` package's own code."""

import numpy as np
import pandas as pd
import relbench
import yaml

VAL, TEST = pd.Timestamp("2023-05-01"), pd.Timestamp("2023-06-02")
TABLES = {
    "users": {"pkey": "id"},
    "brands": {"pkey": "id"},
    "goods": {"pkey": "id", "fkeys": {"brand": "brands"}},
    "sales": {"pkey": "id", "time_col": "sold", "fkeys": {"user": "users", "good": "goods"}},
    "views": {"time_col": "seen", "fkeys": {"user": "users", "brand": "brands"}},
}
WINDOW = "FROM timestamps t JOIN sales ON sold > t.timestamp AND sold <= t.timestamp + INTERVAL '{timedelta}'"
ENTITY = {"entity_table": "users", "entity_col": "who", "target_col": "y"}


def forecast(task_type, label, joins="", **columns):
    sql = f'SELECT t.timestamp AS day, "user" AS who, {label} AS y {WINDOW} {joins} GROUP BY 1, 2'
    timing = {"time_col": "day", "timedelta": "30 days", "num_eval_timestamps": 2}
    return {"kind": "forecast", "task_type": task_type, "sql": sql, **timing, **(columns or ENTITY)}


def autocomplete(table, column, **more):
    return {"kind": "autocomplete", "task_type": "regression", "entity_table": table, "target_col": column, **more}


TASKS = {
    "big": forecast("binary_classification", "CAST(avg(price) > 20 AS INT)"),
    "spend": forecast("regression", "avg(price) - 20"),
    "tier": forecast("multiclass_classification", "CAST(avg(price) > 15 AS INT) + CAST(avg(price) > 25 AS INT)"),
    "brands": forecast(
        "recommendation",
        "list(DISTINCT brand)",
        "JOIN goods ON goods.id = good",
        src_entity_table="users",
        src_entity_col="who",
        dst_entity_table="brands",
        dst_entity_col="y",
        eval_k=3,
        num_eval_timestamps=1,
    ),
    "price": autocomplete("sales", "price", remove_columns=[["sales", "tax"]]),
    "seconds": autocomplete("views", "seconds"),
}


def frames(size=600):
    """A price is the user's wealth plus 3 for each unit; the tax gives it away. A view lasts 10 seconds a page."""
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"id": range(40), "wealth": rng.uniform(0, 28, 40)})

    def events(time):
        seconds = np.sort(rng.integers(0, 215 * 86400, size))
        times = pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, unit="s")
        return pd.DataFrame({time: times.as_unit("ns"), "user": rng.integers(0, 40, size)})

    sales = events("sold").assign(id=range(size), good=rng.integers(0, 20, size), units=rng.uniform(1, 3, size))
    sales["price"] = users["wealth"].to_numpy()[sales["user"]] + 3 * sales["units"]
    sales["tax"] = sales["price"] / 5
    views = events("seen").assign(brand=rng.integers(0, 8, size), pages=rng.uniform(1, 9, size))
    views["seconds"] = 10 * views["pages"]
    views["seen"] = views["seen"].dt.floor("5D")  # ties, so that a row's position is not its rank by content
    brands = pd.DataFrame({"id": range(8), "age": rng.uniform(1, 50, 8)})
    goods = pd.DataFrame({"id": range(20), "brand": np.arange(20) % 8, "weight": rng.uniform(1, 5, 20)})
    return {"users": users, "brands": brands, "goods": goods, "sales": sales, "views": views}


def write(folder):
    (folder / "db").mkdir(parents=True)
    for name, frame in frames().items():
        frame.to_parquet(folder / "db" / f"{name}.parquet")
    times = {"val_timestamp": str(VAL), "test_timestamp": str(TEST)}
    (folder / "manifest.yaml").write_text(yaml.dump({"name": "toy", "tables": TABLES, **times}))
    for name in TASKS:
        (home := folder / "tasks" / name).mkdir(parents=True)
        (home / "manifest.yaml").write_text(yaml.dump({"name": name, **TASKS[name]}))
        task = their_task(folder, name)
        db = task.get_db(upto_test_timestamp=False)
        for split in ("train", "val", "test"):
            task.get_table(split, False, db).df.to_parquet(home / f"{split}.parquet", index=False)
    return folder


def their_task(folder, name):
    return relbench.load_dataset(folder).load_task(name)


def edit_manifest(folder, name, **changes):
    file = folder / "tasks" / name / "manifest.yaml"
    file.write_text(yaml.dump(yaml.safe_load(file.read_text()) | changes))

import numpy as np
import pandas as pd
import pytest

from reldl.database.clock import timestamps
from reldl.errors import TaskError
from reldl.notes import collecting
from reldl.tasks import splits as splitting
from reldl.tasks.bind import bind_task
from reldl.tasks.splits import check_trainable, labelled_at, later_cutoffs, make_splits
from reldl.tasks.table import label_table
from tests.support import micros
from tests.tasks.shop import count_orders, orders, shop

SEGMENT = "PREDICT customers.segment FOR EACH customers.id"


def cutoffs(db, task, **options):
    """Each split's cutoffs on the wall clock."""
    splits = make_splits(bind_task(db, task), **options)
    parts = (splits.train, splits.val, splits.test)
    return [timestamps(np.unique(part.cutoffs), db.schema.timezone).tz_localize(None) for part in parts]


def days(times):
    return times.strftime("%m-%d").tolist()


def own(sql, kind="binary"):
    return {"sql": sql, "entity": "customers", "kind": kind, "horizon": "7 days"}


def test_test_is_the_last_complete_horizon_and_validation_the_one_before():
    train, val, test = cutoffs(shop(200), count_orders(30))
    assert (days(train)[0], days(train)[-1], days(val), days(test)) == ("01-05", "10-02", ["11-01"], ["12-01"])


@pytest.mark.parametrize(("customers", "width"), [(100, 2), (60, 4), (5, 10)])
def test_splits_widen_to_200_examples_up_to_a_fifth(customers, width):
    assert [len(part) for part in cutoffs(shop(customers), count_orders())] == [52 - 2 * width, width, width]


@pytest.mark.parametrize(
    ("label", "kind", "width"),
    [
        ("id < 7", "binary", 3),
        ("CASE WHEN id < 7 THEN 2 ELSE id % 2 END", "multiclass", 1),
        ("id < 15", "multiclass", 2),
    ],
)
def test_splits_widen_to_20_of_each_frequent_class(label, kind, width):
    sql = f"SELECT id, cutoff, {label} AS label FROM customers, cutoffs"
    assert [len(part) for part in cutoffs(shop(200), own(sql, kind))[1:]] == [width, width]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"val_at": "2022-08-15", "test_at": "2022-10-20"}, ["07-16", ["08-15", "09-14"], ["10-20", "11-19"]]),
        ({"val_at": "2022-08-15"}, ["07-16", ["08-15", "09-14", "10-14"], ["11-13"]]),
        ({"test_at": "2022-10-20"}, ["08-21", ["09-20"], ["10-20", "11-19"]]),
        ({"data_end": "2022-07-01"}, ["04-02", ["05-02"], ["06-01"]]),
    ],
)
def test_the_grid_is_anchored_on_what_is_given(options, expected):
    train, val, test = cutoffs(shop(200), count_orders(30), **options)
    assert [days(train)[-1], days(val), days(test)] == expected


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize(("count", "unit"), [(10, "days"), (1, "months"), (12, "hours")])
@pytest.mark.parametrize("options", [{}, {"every": "3d"}, {"val_at": "2022-08-31"}, {"test_at": "2022-10-31"}])
def test_no_window_reaches_past_the_next_split_or_the_end(zone, count, unit, options):
    train, val, test = cutoffs(shop(5, timezone=zone), count_orders(count, unit), **options)
    horizon = pd.DateOffset(**{unit: count})
    assert train[-1] + horizon <= val[0]
    assert val[-1] + horizon <= test[0]
    assert test[-1] + horizon <= pd.Timestamp("2022-12-31 12:00")
    assert set(train.append([val, test]).hour) <= ({0, 12} if unit == "hours" else {0})


def test_months_do_not_drift():
    train, _, _ = cutoffs(shop(), count_orders(1, "months"), val_at="2022-05-31")
    assert days(train) == ["01-31", "02-28", "03-31", "04-30"]


def test_a_tasks_own_cutoffs_are_kept_a_horizon_apart_between_splits():
    sql = "SELECT DISTINCT id, CAST(placed AS DATE) AS cutoff, id % 2 AS label FROM customers, orders"
    with collecting() as notes:
        train, val, test = cutoffs(shop(200), own(sql))
    assert (days(train)[-1], days(val), days(test)) == ("12-10", ["12-17"], ["12-24"])
    assert "Left out 7 cutoff(s) from 2022-12-25 on" in notes[0]


@pytest.mark.parametrize(
    ("missing", "expected"),
    [([], None), ([3, 4, 5, 6, 7, 8], "orders has a gap, with no rows from 2022-02-28"), ([2, 5, 8], "has 3 gaps")],
)
def test_gaps_are_reported_once(missing, expected):
    events = orders()
    with collecting() as notes:
        cutoffs(shop(events=events[~events.placed.dt.month.isin(missing)]), count_orders())
    assert [expected in text for text in notes] == ([True] if expected else [])


def test_a_dated_column_is_split_by_time_with_ties_together():
    joined = pd.Timestamp("2021-01-01 09:00") + pd.to_timedelta(np.arange(3000) // 7, unit="D")
    table = label_table(bind_task(shop(3000, joined=joined, segment=["a", "b"] * 1500), SEGMENT))
    periods = table.groupby("split").cutoff.agg(["min", "max", "size"])
    assert periods["max"]["train"] < periods["min"]["val"] <= periods["max"]["val"] < periods["min"]["test"]
    assert periods["size"].to_dict() == {"train": 2394, "val": 301, "test": 305}


def test_an_undated_column_is_split_at_random_by_seed():
    task = bind_task(shop(500, segment=["a", "b"] * 250), SEGMENT)
    first, again, other = (label_table(task, seed=seed).set_index("id").split.sort_index() for seed in (0, 0, 1))
    assert first.value_counts().to_dict() == {"train": 300, "val": 100, "test": 100}
    assert first.equals(again)
    assert not first.equals(other)
    assert 200 < np.mean(first.index[first == "test"]) < 300
    with pytest.raises(TaskError, match="split at random"):
        make_splits(task, val_at="2022-01-01")


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (400, {}, "The horizon, 400 days, is longer than the data, which runs from 2022-01-01"),
        (200, {}, "validation split is empty"),
        (150, {}, "training split is empty"),
        (30, {"val_at": "2022-06-01", "test_at": "2022-06-01"}, "must be before --test-at"),
        (30, {"val_at": "2022-06-01", "test_at": "2022-06-10"}, "validation split is empty"),
        (30, {"val_at": "2021-01-01"}, "training split is empty"),
        (30, {"test_at": "2022-12-15"}, "past the end of the data"),
        (30, {"every": "1 minute"}, "the limit is 50,000"),
        (30, {"data_end": "2200-01-01"}, "in the future"),
        (30, {"data_end": "2001-01-01"}, "longer than the data"),
    ],
)
def test_refusals(count, options, message):
    with pytest.raises(TaskError, match=message):
        cutoffs(shop(), count_orders(count), **options)


def test_too_many_examples_are_refused(monkeypatch):
    monkeypatch.setattr(splitting, "MAX_EXAMPLES", 1000)
    with pytest.raises(TaskError, match="52 cutoffs would make about 1,040 examples"):
        cutoffs(shop(), count_orders())


def test_a_split_with_one_class_is_built_but_not_trained_on():
    sql = "SELECT id, cutoff, id < 5 AND cutoff < '2022-11-01' AS label FROM customers, cutoffs"
    task = bind_task(shop(), own(sql))
    check_trainable(task, make_splits(task, data_end="2022-10-01"))
    splits = make_splits(task, test_at="2022-11-01")
    with pytest.raises(TaskError, match=r"test split has only one class.*--test-at"):
        check_trainable(task, splits)


def test_a_window_may_end_with_the_data_but_not_after_it():
    task = bind_task(shop(), count_orders())
    assert len(labelled_at(task, ["2022-12-24T12:00", "2022-06-01", "2022-06-01"])) == 40
    with pytest.raises(TaskError, match="past the end of the data"):
        labelled_at(task, "2022-12-24T12:00:01")
    assert len(labelled_at(task, "2022-12-25", data_end="2023-01-01")) == 20


def test_later_cutoffs_are_the_complete_ones():
    task = bind_task(shop(), count_orders())
    assert later_cutoffs(task, micros("2022-12-12")).tolist() == [micros("2022-12-12"), micros("2022-12-19")]
    assert len(later_cutoffs(task, micros("2022-12-12"), every="1d")) == 13
    assert len(later_cutoffs(task, micros("2024-01-01"))) == 0

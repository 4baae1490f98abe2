import pandas as pd
import pytest

import reldl
from tests.database.inference.shop import infer
from tests.database.inference.test_keys import suggested
from tests.support import micros

SECONDS = micros("2021-03-04 05:06:07") // 10**6
CASES = [
    ("date", 19970131, "%Y%m%d", "1997-02-01"),
    ("date", "19970131", "%Y%m%d", "1997-02-01"),
    ("date", 970131, "%y%m%d", "1997-02-01"),
    ("year", 1997, "%Y", "1998-01-01"),
    ("year", 1997.0, "%Y", "1998-01-01"),
    ("month", 199712, "%Y%m", "1998-01-01"),
    ("timestamp", SECONDS, "epoch_seconds", "2021-03-04 05:06:07"),
    ("created", SECONDS * 1000, "epoch_milliseconds", "2021-03-04 05:06:07"),
]


@pytest.mark.parametrize(("column", "value", "spelling", "known"), CASES)
def test_a_number_is_suggested_as_the_time_and_is_known_when_its_period_ends(column, value, spelling, known):
    tables = {"readings": pd.DataFrame({"level": [0.5, 1.5], column: [value] * 2})}
    schema, suggestions = suggested(tables)
    assert schema.tables["readings"].may_hold_future
    assert suggestions["readings"] == [
        {"time_column": column, "columns": {column: {"type": "date", "format": spelling}}}
    ]
    for given in (suggestions["readings"][0], {"time_column": column}):
        assert (
            list(reldl.connect(tables, schema={"tables": {"readings": given}}).times("readings")) == [micros(known)] * 2
        )


def test_an_unread_date_is_no_quantity():
    schema, suggestions = suggested({"users": {"id": [1, 2], "last_seen_at": [SECONDS, 0]}})
    assert schema.tables["users"].columns["last_seen_at"].type == "identifier"
    assert suggestions["users"] == [{"columns": {"last_seen_at": {"type": "date", "format": "epoch_seconds"}}}]


@pytest.mark.parametrize(("column", "value"), [("revenue", SECONDS), ("rooms", 1997), ("date", 19971345)])
def test_other_numbers_stay_numbers(column, value):
    schema, suggestions = suggested({"t": {column: [value] * 3}})
    assert (schema.tables["t"].columns[column].type, suggestions["t"]) == ("number", [])


@pytest.mark.parametrize("column", ["customer", "userid", "created_by", "Unnamed: 0", "kundennr", "l_suppkey"])
def test_ids_are_no_quantities(column):
    assert infer({"sales": {"x": [0.5] * 60, column: range(60)}}).tables["sales"].columns[column].type == "identifier"

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from reldl import ReldlError, connect
from reldl.notes import collecting
from tests.connectors.sources import raw

NOON = datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.array([2**53 + 1, None], "Int64"), [2**53 + 1, None]),
        (pd.Categorical(["b", None, "a"]), ["b", None, "a"]),
        (pd.Categorical([1, "a"]), ["1", "a"]),
        ([1, "a", 2.5, np.nan, pd.NA, True], ["1", "a", "2.5", None, None, "true"]),
        ([1.5, np.nan], [1.5, None]),
        ([2**70, 1], [str(2**70), "1"]),
        ([date(2024, 1, 1), NOON], ["2024-01-01", "2024-01-02 12:00:00"]),
        ([NOON, NOON.replace(tzinfo=UTC)], ["2024-01-02 12:00:00", "2024-01-02 12:00:00+00:00"]),
        (pd.to_datetime(["2024-01-02 21:00", None]).tz_localize("Asia/Tokyo"), [NOON.replace(tzinfo=UTC), None]),
        (pd.to_datetime(["2024-01-02 12:00:00.000000001"]), [NOON.replace(microsecond=1)]),
        (pd.PeriodIndex(["2024-02"], freq="M"), [datetime(2024, 2, 29)]),
        (pd.to_timedelta(["90s", None]), [90.0, None]),
        ([time(8, 30)], ["08:30:00"]),
        ([Decimal("1.10"), None], [Decimal("1.10"), None]),
        ([UUID(int=1)], ["00000000-0000-0000-0000-000000000001"]),
        ([["a"], [], None, ("b", 1)], [["a"], [], None, ["b", "1"]]),
        ([np.array([0.5, 1], "float32"), None], [[0.5, 1.0], None]),
        ([{"a": 1}], ['{"a": 1}']),
        ([None, None], [None, None]),
    ],
)
def test_values(values, expected):
    assert raw(connect({"t": pd.DataFrame({"x": values})}, threads=1), "t") == {"x": expected}


def test_a_named_index_becomes_columns_and_the_frame_is_untouched():
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], 3: [0.5, 1.5]}).set_index(["a", "b"])
    db = connect({"named": frame, "plain": frame.reset_index(drop=True)[1:]})
    assert raw(db, "named") == {"a": [1, 2], "b": ["x", "y"], "3": [0.5, 1.5]}
    assert raw(db, "plain") == {"3": [1.5]}
    assert list(frame.columns) == [3]


def test_unusable_columns_are_named():
    with collecting() as notes:
        db = connect({"t": pd.DataFrame({"x": [1], "grid": [[[1], [2]]], "blob": [b"a"]})})
    assert raw(db, "t") == {"x": [1]}
    assert sum("Skipped t.grid" in text or "Skipped t.blob" in text for text in notes) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "no tables"),
        ({"t": [1]}, "'t' is a list"),
        ({1: pd.DataFrame({"x": [1]})}, "must be text"),
        ({"t": pd.DataFrame()}, "No column of 't'"),
        ({"t": pd.DataFrame([[1, 2]], columns=["x", "x"])}, "same name"),
        (pd.DataFrame({"x": [1]}), "data frames by name"),
    ],
)
def test_bad_frames(source, message):
    with pytest.raises(ReldlError, match=message):
        connect(source)

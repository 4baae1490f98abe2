import pandas as pd
import pytest

from reldl.database import clock, values
from reldl.database.store import Store
from reldl.schemas.schema import Column


@pytest.fixture(scope="module")
def store():
    return Store(threads=1)


@pytest.mark.parametrize(
    ("text", "spelling", "expected"),
    [
        ("2024-07-01 12:00:00", None, "2024-07-01 10:00"),
        ("2024-07-01T12:00:00Z", None, "2024-07-01 12:00"),
        ("2024-07-01 12:00:00-05:00", None, "2024-07-01 17:00"),
        ("2024-07-01", None, "2024-06-30 22:00"),
        ("02/01/2024", "%d/%m/%Y", "2024-01-01 23:00"),
        ("86400", "epoch_seconds", "1970-01-02"),
        ("01/02/24", None, None),
        ("infinity", None, None),
    ],
)
def test_dates_in_paris(store, text, spelling, expected):
    sql = values.typed("v", "VARCHAR", Column(type="date", format=spelling), "Europe/Paris")
    assert store.row(f"SELECT {sql} FROM (SELECT ? AS v)", [text])[0] == (expected and pd.Timestamp(expected))


def test_a_repeated_hour_is_read_as_the_clock_reads_it(store):
    sql = values.instant("'2024-10-27 02:30:00'", "VARCHAR", None, "Europe/Paris")
    assert store.row(f"SELECT epoch_us({sql})")[0] == clock.parse_time("2024-10-27 02:30", "Europe/Paris")


@pytest.mark.parametrize(
    ("value", "storage", "wanted", "expected"),
    [
        (7.0, "DOUBLE", "BIGINT", 7),
        (7.4, "DOUBLE", "BIGINT", None),
        ("7", "VARCHAR", "BIGINT", 7),
        ("007", "VARCHAR", "BIGINT", None),
        (7.0, "DOUBLE", "VARCHAR", "7"),
        (2**53 + 1, "BIGINT", "VARCHAR", "9007199254740993"),
    ],
)
def test_keys_match_across_types(store, value, storage, wanted, expected):
    assert store.row(f"SELECT {values.as_key('v', storage, wanted)} FROM (SELECT ? AS v)", [value])[0] == expected

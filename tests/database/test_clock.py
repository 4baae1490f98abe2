import pytest

from reldl.database import clock
from reldl.database.clock import Duration
from reldl.errors import TaskError
from tests.support import micros

YORK = "America/New_York"


@pytest.mark.parametrize(
    ("start", "by", "zone", "end"),
    [
        ("2024-01-31", Duration(1, "months"), "UTC", "2024-02-29"),
        ("2024-03-31", Duration(-1, "months"), "UTC", "2024-02-29"),
        ("2024-03-10 05:00", Duration(1), YORK, "2024-03-11 04:00"),
        ("2024-03-10 05:00", Duration(24, "hours"), YORK, "2024-03-11 05:00"),
        ("2024-11-01 04:00", Duration(1, "weeks"), YORK, "2024-11-08 05:00"),
    ],
)
def test_shift_follows_the_calendar(start, by, zone, end):
    assert clock.shift(micros(start), by, zone).tolist() == [micros(end)]


def test_times_without_a_zone_are_local():
    assert clock.parse_time("2024-07-01", YORK) == micros("2024-07-01 04:00")
    assert clock.parse_time("2024-07-01T00:00+02:00", YORK) == micros("2024-06-30 22:00")
    assert clock.midnight(micros("2024-07-01 03:00"), YORK).tolist() == [micros("2024-06-30 04:00")]
    assert clock.show(micros("2024-07-01 04:00"), YORK) == "2024-07-01"


@pytest.mark.parametrize(("text", "expected"), [("30", (30, "days")), ("1 week", (1, "weeks")), ("2mo", (2, "months"))])
def test_durations(text, expected):
    assert Duration.parse(text) == Duration(*expected)


@pytest.mark.parametrize("text", ["0d", "-1", "3m", "soon", "999999 days"])
def test_bad_durations(text):
    with pytest.raises(TaskError):
        Duration.parse(text)


@pytest.mark.parametrize("value", ["01/02/2024", "", 20240101])
def test_bad_times(value):
    with pytest.raises(TaskError, match="Write it as"):
        clock.parse_time(value, "UTC")

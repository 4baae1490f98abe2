"""Instants and durations. Inside reldl an instant is an int64 of UTC microseconds."""

import re
import time
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from reldl.errors import TaskError

Times = NDArray[np.int64]
TimeLike = str | date | np.datetime64

ALWAYS = -(2**62)
"""The time of a row that always exists."""
NEVER = 2**62
"""The time of something that has not happened."""

MINUTE = 60_000_000
DAY = 24 * 60 * MINUTE
UNITS = {"minutes": MINUTE, "hours": 60 * MINUTE, "days": DAY, "weeks": 7 * DAY, "months": DAY * 487 // 16}
LONGEST = 1000 * 365 * DAY


@dataclass(frozen=True)
class Duration:
    """Days, weeks and months follow the calendar of a time zone; minutes and hours are elapsed time."""

    count: int
    unit: str = "days"

    def __post_init__(self) -> None:
        if abs(self.micros) > LONGEST:
            raise TaskError(f"{self} is too long: the limit is 1,000 years.")

    @classmethod
    def parse(cls, text: str | int) -> "Duration":
        """Read `30 days`, `30d`, `1 week` or `30` (days)."""
        match = re.fullmatch(r"\s*(\d{1,15})\s*([a-z]*)\s*", str(text).lower())
        units = [unit for unit in UNITS if match and unit.startswith(match[2] or "d")]
        if not match or len(units) != 1 or int(match[1]) == 0:
            raise TaskError(
                f"Cannot read {text!r} as a duration. Write a positive whole number and one of "
                f"{', '.join(UNITS)}, such as '7 days'."
            )
        return cls(int(match[1]), units[0])

    @property
    def micros(self) -> int:
        """The usual length. Use `shift` for exact arithmetic."""
        return self.count * UNITS[self.unit]

    def __mul__(self, factor: int) -> "Duration":
        return Duration(self.count * factor, self.unit)

    def __str__(self) -> str:
        return f"{self.count} {self.unit[:-1] if abs(self.count) == 1 else self.unit}"


def now() -> int:
    return time.time_ns() // 1000


def parse_time(value: TimeLike, zone: str) -> int:
    """Read ISO 8601 text, `now` or a date object. One without a zone is read in `zone`."""
    if isinstance(value, str) and value.strip().lower() == "now":
        return now()
    try:
        if not isinstance(value, TimeLike):
            raise ValueError(value)
        stamp = pd.Timestamp(datetime.fromisoformat(value.strip()) if isinstance(value, str) else value)
        if stamp is pd.NaT:
            raise ValueError(value)
    except ValueError:
        raise TaskError(f"Cannot read {value!r} as a time. Write it as 2024-12-31 or 2024-12-31T08:30.") from None
    index = pd.DatetimeIndex([stamp]).as_unit("us")
    return int((index.asi8 if stamp.tzinfo else from_wall_clock(index, zone))[0])


def shift(times: ArrayLike, by: Duration, zone: str) -> Times:
    """Each time plus a duration. A month after 31 January is the last day of February."""
    times = np.atleast_1d(np.asarray(times, dtype=np.int64))
    if by.count == 0 or by.unit in ("minutes", "hours") or (zone == "UTC" and by.unit != "months"):
        return times + by.micros
    return from_wall_clock(wall_clock(times, zone) + pd.DateOffset(**{by.unit: by.count}), zone)


def midnight(times: ArrayLike, zone: str) -> Times:
    """The start of each time's day."""
    return from_wall_clock(wall_clock(times, zone).normalize(), zone)


def timestamps(times: ArrayLike, zone: str) -> pd.DatetimeIndex:
    """Times as users get them: without a zone when it is UTC, else in the zone."""
    utc = pd.DatetimeIndex(np.atleast_1d(np.asarray(times, dtype=np.int64)).view("datetime64[us]"))
    return utc if zone == "UTC" else utc.tz_localize("UTC").tz_convert(zone)


def show(instant: int | np.integer[Any], zone: str) -> str:
    """A time for a message: the day alone if it is a midnight."""
    return str(wall_clock(instant, zone)[0]).removesuffix(" 00:00:00")


def wall_clock(times: ArrayLike, zone: str) -> pd.DatetimeIndex:
    return timestamps(times, zone).tz_localize(None)


def from_wall_clock(local: pd.DatetimeIndex, zone: str) -> Times:
    # Of an hour that occurs twice this takes the second, as DuckDB does for the data itself.
    later = np.zeros(len(local), dtype=bool)
    return np.asarray(local.tz_localize(zone, ambiguous=later, nonexistent="shift_forward").as_unit("us").asi8)

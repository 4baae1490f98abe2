import numpy as np

from reldl.database.clock import DAY
from reldl.database.span import Span, span_of
from tests.support import micros

YEAR = micros("2015-01-01") + DAY * np.arange(365)


def test_strays_and_future_rows_are_counted_apart():
    times = np.array([0, *YEAR, micros("2021-01-01"), micros("2099-01-01")])
    assert span_of(times) == Span(YEAR[0], YEAR[-1], strays=2, upcoming=1)


def test_a_second_season_is_no_stray():
    assert span_of(np.concatenate([YEAR, YEAR[:30] + 900 * DAY])) == Span(YEAR[0], YEAR[29] + 900 * DAY)


def test_few_rows():
    assert span_of(YEAR[:0]) is None
    assert span_of(np.array([micros("2099-01-01")])) is None
    assert span_of(YEAR[:1]) == Span(YEAR[0], YEAR[0])

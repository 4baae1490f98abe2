import math

import numpy as np
import pyarrow as pa
import pytest

from reldl.database.clock import DAY
from reldl.graph.graph import TemporalGraph
from reldl.inputs.rows import EncodedTable, TableEncoder
from reldl.inputs.values import column_values
from tests.support import database

ROWS = np.arange(20)
VALUES = {
    "number": pa.array(ROWS * 1.5),
    "boolean": pa.array(ROWS % 2 == 0),
    "category": pa.array(["a", "b"] * 10),
    "list": pa.array([["a", "b"], ["b"]] * 10),
    "text": pa.array(["very good", "not good"] * 10),
    "vector": pa.array([[1.0 * row**2, 2] for row in ROWS]),
    "date": pa.array(ROWS * 3 * DAY + 5, pa.timestamp("us")),
}


def events(values, kind, known_at=None, hidden=()):
    """Row i is dated day i and closes three days later."""
    data = {"id": np.arange(len(values)), "value": values, "plain": ["x"] * len(values)}
    for name, lag in (("at", 0), ("closed", 3)):
        data[name] = pa.array((data["id"] + lag) * DAY, pa.timestamp("us"))
    value = {"type": kind, "known_at": known_at} if known_at else {"type": kind, "known": "in_advance"}
    closed = {"type": "date", "known": "when_reached"}
    columns = {"id": "identifier", "at": "date", "closed": closed, "plain": "category", "value": value}
    return TemporalGraph(
        database({"t": data}, {"t": {"primary_key": "id", "time_column": "at", "columns": columns}}), hidden
    )


def matrix(graph, encoder, rows, days):
    inputs = EncodedTable(graph.db, "t", encoder).at(rows, np.broadcast_to(days, len(rows)) * DAY)
    assert inputs.dense.shape == (len(rows), encoder.width)
    assert inputs.bags.shape[1] == encoder.tokens
    return np.hstack([inputs.dense, inputs.bags.toarray()[inputs.bag_of_row]])


def up_to(values, last):
    return values.take(pa.array(ROWS, mask=last < ROWS))


@pytest.mark.parametrize("kind", VALUES)
def test_a_value_not_known_yet_is_exactly_a_null(kind):
    whole, erased = events(VALUES[kind], kind, "closed"), events(up_to(VALUES[kind], 9), kind, "closed")
    encoder = TableEncoder.fit(whole, "t", 12 * DAY)
    assert set(encoder.columns) == {"closed", "plain", "value"}
    assert encoder == TableEncoder.fit(erased, "t", 12 * DAY)
    assert encoder == TableEncoder.model_validate_json(encoder.model_dump_json())

    rows, days = np.array([9, 10, 10, 11, 12]), np.array([12, 12, 13, 13, 12])
    differs = (matrix(whole, encoder, rows, days) != matrix(erased, encoder, rows, days)).any(axis=1)
    assert differs.tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("kind", VALUES)
def test_later_rows_do_not_shape_an_encoder(kind):
    whole, early = events(VALUES[kind], kind), events(VALUES[kind][:11], kind)
    encoder = TableEncoder.fit(whole, "t", 10 * DAY)
    assert encoder == TableEncoder.fit(early, "t", 10 * DAY)
    assert TableEncoder.fit(whole, "t", -1).columns == {}
    assert len(matrix(events(VALUES[kind][:0], kind), encoder, ROWS[:0], 30)) == 0

    blank = matrix(events(up_to(VALUES[kind], -1), kind), encoder, ROWS, 30)
    assert np.isfinite(blank).all()
    assert (blank != matrix(whole, encoder, ROWS, 30)).any(axis=1).all()


def test_keys_times_and_hidden_columns_are_no_inputs():
    graph = events(VALUES["number"], "number", hidden=[("t", "value")])
    assert set(TableEncoder.fit(graph, "t", 30 * DAY).columns) == {"closed", "plain"}


def test_numbers_that_are_not_finite_are_null():
    graph = events(pa.array([1, math.nan, math.inf, -math.inf, 2]), "number")
    assert column_values(graph.db, "t", "value").to_pylist() == [1, None, None, None, 2]


@pytest.mark.parametrize("stored", [[7, None], [7.0, None], ["7", None]])
def test_a_category_is_the_same_however_it_is_stored(stored):
    assert column_values(events(pa.array(stored), "category").db, "t", "value").to_pylist() == ["7", None]

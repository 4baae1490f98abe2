from reldl.database import rules
from reldl.database.clock import NEVER
from tests.support import database, micros


def test_a_day_is_known_when_it_ends_in_the_zone():
    schema = {"t": {"time_column": "on", "columns": {"on": {"type": "date", "day_only": True}}}}
    db = database({"t": {"on": ["2024-03-09", "2024-03-10"]}}, schema, "America/New_York")
    assert db.times("t").tolist() == [micros("2024-03-10 05:00"), micros("2024-03-11 04:00")]


def test_a_later_date_is_null_until_it_is_reached():
    columns = {"at": "date", "shipped": {"type": "date", "known": "when_reached"}, "seen": "date"}
    rows = {"at": ["2024-01-01", "2024-01-02", "2024-01-03"], "shipped": ["2024-01-05", "2024-01-06", None]}
    db = database({"t": rows | {"seen": rows["at"]}}, {"t": {"time_column": "at", "columns": columns}})
    seen = db.select("t", rules.value_at(db.schema, "t", "t", "shipped", "TIMESTAMP '2024-01-05'"))
    assert seen.column(0).is_valid().to_pylist() == [True, False, False]
    assert db.reveals("t", "shipped").tolist() == [micros("2024-01-05"), micros("2024-01-06"), NEVER]
    assert [rules.is_overwritten(db.schema, "t", column) for column in columns] == [False, False, True]


def test_a_row_is_seen_from_its_start_until_its_end():
    rows = {"a": ["2024-01-01", "2024-01-05", "2024-01-06"], "b": ["2024-01-05", None, None]}
    db = database({"t": rows}, {"t": {"valid_from": "a", "valid_to": "b", "columns": {"a": "date", "b": "date"}}})
    seen = db.select("t", rules.visible_at(db.schema, "t", "t", "TIMESTAMP '2024-01-05'"))
    assert seen.column(0).to_pylist() == [False, True, False]

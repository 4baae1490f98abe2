import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from reldl import ReldlError, connect
from reldl.connectors import batches, cells
from reldl.notes import collecting
from tests.connectors.sources import links, raw, sqlite_script
from tests.support import public_data


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    ("declared", "values", "expected"),
    [
        ("", "(1), (NULL), (2.5)", [1.0, None, 2.5]),
        ("", "(1), (2.5), ('007')", ["1", "2.5", "007"]),
        ("", "(9007199254740993), (0.5)", ["9007199254740993", "0.5"]),
        ("INTEGER", "(NULL), (9007199254740993), ('')", [None, 9007199254740993, None]),
        ("INTEGER", "(1), (''), (2)", [1, None, 2]),
        ("REAL", "(0.5), (''), (2)", [0.5, None, 2.0]),
        ("DATE", "('2024-01-01'), (''), (NULL)", ["2024-01-01", None, None]),
        ("", "(1), ('')", ["1", ""]),
        ("TEXT", "(''), (NULL), (7)", ["", None, "7"]),
        ("BOOLEAN", "(1), ('FALSE'), (NULL), ('t')", [True, False, None, True]),
        ("BOOLEAN", "(1), (2)", [1, 2]),
    ],
)
def test_loose_types_lose_nothing(tmp_path, monkeypatch, batch, declared, values, expected):
    monkeypatch.setattr(cells, "BATCH_ROWS", batch)
    monkeypatch.setattr(batches, "HELD_BYTES", 10 * batch)
    loaded = raw(connect(sqlite_script(tmp_path, f"CREATE TABLE t (x {declared}); INSERT INTO t VALUES {values}")), "t")
    assert [(value, type(value)) for value in loaded["x"]] == [(value, type(value)) for value in expected]


@pytest.mark.parametrize("clause", ["", "WITHOUT ROWID"])
@pytest.mark.parametrize(
    "values",
    [
        [2**63 - 1, None, -(2**63), 0, None, None, None, 5],
        [0.1 + 0.2, 1e-320, None, 1 / 3, float("inf")],
        ["a", "b", ",", "", "null", None, '","', "\\", "a\0b", "é😀\n", "[1]", "{", "7", "2024-01-01"],
        ["a", "b", "c", 7, "d", "e"],
        [1, 2, 3, "4,5", 6, "null"],
    ],
)
def test_later_batches_are_as_exact_as_the_first(tmp_path, monkeypatch, clause, values):
    monkeypatch.setattr(cells, "BATCH_ROWS", 2)
    path = sqlite_script(tmp_path, f"CREATE TABLE t (id INTEGER PRIMARY KEY, rowid) {clause}")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("INSERT INTO t VALUES (?, ?)", [((i - 7) * 2**60, v) for i, v in enumerate(values)])
    is_mixed = {int, str} <= set(map(type, values))
    assert raw(connect(path), "t")["rowid"] == (list(map(str, values)) if is_mixed else values)


def test_declared_keys_in_every_form(tmp_path):
    script = """
    CREATE TABLE Lines (No INT, Doc INT, Code TEXT UNIQUE, Kind TEXT, PRIMARY KEY (Doc, No));
    CREATE TABLE notes (d INT, n INT, c REFERENCES LINES (code), k REFERENCES lines (kind), g REFERENCES gone (id),
        w REFERENCES lines (lost), FOREIGN KEY (D, N) REFERENCES lines);
    INSERT INTO Lines VALUES (1, 1, 'a', 'x'), (2, 1, 'b', 'x');
    INSERT INTO notes VALUES (1, 2, 'a', 'x', 1, 1);
    """
    with collecting() as notes:
        db = connect(sqlite_script(tmp_path, script))
    assert db.schema.tables["Lines"].primary_key == ("Doc", "No")
    keys = {key.columns: (key.table, db.schema.referenced(key)) for key in db.schema.tables["notes"].foreign_keys}
    assert keys == {("c",): ("Lines", ("Code",)), ("d", "n"): ("Lines", ("Doc", "No"))}
    for fault in ("notes.k: Lines.Kind is not unique", "notes.g: there is no table 'gone'", "no column Lines.lost"):
        assert any(fault in text for text in notes)


def test_blobs_are_skipped_and_named_unless_they_are_keys(tmp_path):
    script = """CREATE TABLE t (id BLOB PRIMARY KEY, photo BLOB, late TEXT); CREATE TABLE only (b BLOB);
    INSERT INTO t VALUES (x'00ff', x'01', 'a'), (x'0100', NULL, x'ff')"""
    with collecting() as notes:
        db = connect(sqlite_script(tmp_path, script))
    assert list(db.schema.tables) == ["t"]
    assert raw(db, "t") == {"id": ["00ff", "0100"]}
    assert all(any(f"Skipped {name}" in text for text in notes) for name in ("t.photo", "t.late", "only.b"))


def test_an_empty_table_keeps_its_declared_types(tmp_path):
    db = connect(sqlite_script(tmp_path, "CREATE TABLE t (a INT, b VARCHAR(9), c DATETIME, d BOOLEAN, e NUMERIC)"))
    assert list(db.store.types["t"].values()) == ["BIGINT", "VARCHAR", "TIMESTAMP", "BOOLEAN", "DOUBLE"]
    assert db.size("t") == 0


def test_a_view_is_read_only_by_name(tmp_path):
    script = "CREATE TABLE t (x INT); INSERT INTO t VALUES (2), (3); CREATE VIEW v AS SELECT sum(x) AS s FROM t"
    path = sqlite_script(tmp_path, script)
    with collecting() as notes:
        assert list(connect(path).schema.tables) == ["t"]
    assert any("view(s) v" in text for text in notes)
    assert raw(connect(path, tables="t,v"), "v") == {"s": [5]}


def test_a_bad_value_in_a_declared_date_is_an_error(tmp_path):
    script = "CREATE TABLE t (created_at DATETIME); INSERT INTO t VALUES ('2024-01-01 08:00'), ('soon')"
    with pytest.raises(ReldlError, match="soon"):
        connect(sqlite_script(tmp_path, script)).size("t")


def test_an_engine_in_memory_stays_usable():
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t AS SELECT 7 AS x")
    assert raw(connect(engine), "t") == raw(connect(engine), "t") == {"x": [7]}
    engine.dispose()


def test_chinook():
    db = connect(public_data("samples/chinook/Chinook_Sqlite.sqlite"))
    assert (len(db.schema.tables), len(links(db)), db.size("InvoiceLine")) == (11, 11, 2240)
    assert db.schema.tables["PlaylistTrack"].primary_key == ("PlaylistId", "TrackId")
    assert ("Employee", ("ReportsTo",), "Employee") in links(db)

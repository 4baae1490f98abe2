from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from reldl import ReldlError, connect
from reldl.connectors import cells
from reldl.notes import collecting
from tests.connectors.sources import raw
from tests.servers import run

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = {
    "bigint unsigned": ("1", str(2**64 - 1), [1, 2**64 - 1]),
    "decimal(30, 10)": ("1", "12345678901234567890.0123456789", [1, Decimal("12345678901234567890.0123456789")]),
    "decimal(65, 0)": ("1", str(10**45 + 1), ["1", str(10**45 + 1)]),
    "decimal(65, 30)": ("0.25", "2", [0.25, 2.0]),
    "float": ("16777216", "0.5", [16777216.0, 0.5]),
    "double": ("0.30000000000000004e0", "NULL", [0.1 + 0.2, None]),
    "boolean": ("1", "0", [True, False]),
    "tinyint(1)": ("1", "2", [1, 2]),
    "bit(1)": ("1", "0", [True, False]),
    "bit(9)": ("257", "0", [257, 0]),
    "date": ("'0000-00-00'", "'2024-02-01'", [None, date(2024, 2, 1)]),
    "datetime(6)": ("'2024-00-10'", "'2024-02-01 08:00:00.000001'", [None, datetime(2024, 2, 1, 8, 0, 0, 1)]),
    "timestamp(6) null": ("0", "'2024-02-01 05:30:00.25'", [None, datetime(2024, 2, 1, 0, 0, 0, 250_000, UTC)]),
    "time": ("'-25:00:00'", "NULL", [-90000.0, None]),
    "year": ("2024", "NULL", [2024, None]),
    "uuid": (f"'{UUID}'", "NULL", [UUID, None]),
    "enum('a', 'b')": ("'b'", "NULL", ["b", None]),
    "set('a', 'b')": ("'a,b'", "''", ["a,b", ""]),
    "json": ("'[9007199254740993]'", "NULL", ["[9007199254740993]", None]),
    "text": ("'😀 007'", "''", ["😀 007", ""]),
    "text collate utf8mb4_bin": ("'é'", "NULL", ["é", None]),
}


def test_values_arrive_unharmed(mariadb_url, monkeypatch):
    monkeypatch.setattr(cells, "BATCH_ROWS", 1)
    first, second, expected = zip(*VALUES.values(), strict=True)
    run(
        mariadb_url,
        "SET sql_mode = '', time_zone = '+05:30'",
        f"CREATE TABLE t ({', '.join(f'`{kind}` {kind}' for kind in VALUES)})",
        f"INSERT INTO t VALUES ({', '.join(first)}), ({', '.join(second)})",
    )
    with collecting() as notes:
        loaded = raw(connect(f"{mariadb_url}?init_command=SET time_zone='-08:00'", threads=1), "t")
    assert loaded == dict(zip(VALUES, expected, strict=True))
    assert [text.split()[0] for text in notes if "impossible" in text] == ["t.datetime(6)"]
    assert (type(loaded["boolean"][0]), type(loaded["tinyint(1)"][0])) == (bool, int)


def test_what_cannot_be_used_or_held_still_is_named(mariadb_url):
    run(
        mariadb_url,
        "CREATE TABLE t (id binary(2) PRIMARY KEY, photo blob, spot point) ENGINE MyISAM",
        "INSERT INTO t VALUES (x'00ff', x'01', point(1, 2))",
        "CREATE VIEW v AS SELECT count(*) AS n FROM t",
    )
    with collecting() as notes:
        assert raw(connect(mariadb_url), "t") == {"id": ["00ff"]}
    for words in ("Skipped t.photo", "Skipped t.spot", "engine of t has no snapshots", "view(s) v"):
        assert any(words in text for text in notes)
    assert raw(connect(mariadb_url, tables="v"), "v") == {"n": [1]}


def test_a_url_must_name_its_database(mariadb):
    with pytest.raises(ReldlError, match="names no database"):
        connect(mariadb.url(""))

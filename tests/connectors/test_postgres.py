from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from reldl import ReldlError, connect
from reldl.connectors import postgres
from reldl.notes import collecting
from tests.connectors.sources import links, raw
from tests.servers import run

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
TEXTS = ["\ufeffa", "", 'x,"y"\r\n\\.', "NULL"]
VALUES = {
    "bigint": [2**63 - 1, -(2**63), 2**53 + 1],
    "numeric(30, 10)": [Decimal("12345678901234567890.0123456789"), ("NaN", None)],
    "numeric": [Decimal("9007199254740993.25"), Decimal("-0.001"), ("Infinity", None)],
    "numeric(50, 0)": [(10**45 + 1, str(10**45 + 1)), (7, "7")],
    "numeric(60, 50)": [(Decimal(1) / 4, 0.25), ("1e-50", 1e-50)],
    "money": [Decimal("-1234.56")],
    "float8": [0.1 + 0.2, 1e-300, float("inf")],
    "real": [0.1],
    "boolean": [True, False],
    "timestamptz": [("2024-03-01 05:30:00.000001+05:30", datetime(2024, 3, 1, 0, 0, 0, 1, UTC))],
    "timestamp(0) with time zone": [("1850-01-01 00:00+00", datetime(1850, 1, 1, tzinfo=UTC))],
    "date": [date(2024, 2, 1)],
    "interval": [("1 day 1.5 seconds", 86401.5)],
    "time": ["08:30:00"],
    "uuid": [UUID],
    "mood": ["sad", "so so"],
    "price": [Decimal("1.50")],
    "text": TEXTS,
    "char(5)": ["ab"],
    "jsonb": ['{"a": [1, 9007199254740993]}'],
    "json": ['"x"', "null"],
    "bigint[]": [("{9007199254740993,NULL}", [2**53 + 1, None]), ("{}", [])],
    "text[]": [('{"a,b","NULL",""}', ["a,b", "NULL", ""])],
    "mood[]": [("{sad}", ["sad"])],
    "boolean[]": [("{t,f}", [True, False])],
    "inet": ["10.0.0.1"],
}


@pytest.mark.parametrize("way", ["copy", "copy, a row a batch", "cursor"])
def test_values_arrive_unharmed_whatever_the_session_settings(postgres_url, monkeypatch, way):
    if way == "cursor":
        monkeypatch.setattr(postgres.Postgres, "_copy", postgres.Postgres._fetch)
    monkeypatch.setattr(postgres, "BATCH_BYTES", 1 if "row" in way else 10**6)
    pairs = {kind: [v if isinstance(v, tuple) else (v, v) for v in values] for kind, values in VALUES.items()}
    pairs = {kind: found + [(None, None)] * (5 - len(found)) for kind, found in pairs.items()}
    rows = [", ".join("NULL" if v is None else f"'{v}'" for v, _ in row) for row in zip(*pairs.values(), strict=True)]
    odd = ["DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kolkata'", "extra_float_digits = -5"]
    run(
        postgres_url,
        "CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE DOMAIN price AS numeric(5, 2)",
        "CREATE TABLE t (" + ", ".join(f'"{kind}" {kind}' for kind in VALUES) + ")",
        f"INSERT INTO t VALUES ({'), ('.join(rows)})",
        *(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {setting}" for setting in odd),
    )
    assert raw(connect(postgres_url, threads=1), "t") == {kind: [v for _, v in found] for kind, found in pairs.items()}


def test_a_lone_column_keeps_its_null_rows(postgres_url):
    run(postgres_url, r"CREATE TABLE t AS VALUES (NULL), ('\.'), (''), (NULL)")
    assert raw(connect(postgres_url), "t") == {"column1": [None, "\\.", "", None]}


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_never_becomes_a_date(postgres_url, kind):
    values = "('infinity'), ('-infinity'), ('2024-01-02'), ('12024-01-02'), ('0044-03-15 BC')"
    run(postgres_url, f"CREATE TABLE t (ends {kind})", f"INSERT INTO t VALUES {values}")
    found = connect(postgres_url).store.rows("SELECT CAST(CAST(ends AS DATE) AS VARCHAR) FROM raw.t")
    assert [text for (text,) in found] == ["infinity", "-infinity", "2024-01-02", "12024-01-02", "0044-03-15 (BC)"]


def test_unusable_columns_are_skipped_and_named(postgres_url):
    run(
        postgres_url,
        "CREATE TABLE t (id bytea PRIMARY KEY, photo bytea, words tsvector, spot point, stay tsrange, grid int[][])",
        r"INSERT INTO t VALUES ('\x00ff', '\x01', 'a', '(1,2)', 'empty', '{{1},{2}}')",
    )
    with collecting() as notes:
        assert raw(connect(postgres_url), "t") == {"id": ["00ff"]}
    for name in ("photo", "words", "spot", "stay", "grid"):
        assert any(f"Skipped t.{name}" in text for text in notes)


def test_schemas_and_views(postgres_url):
    run(
        postgres_url,
        """CREATE SCHEMA "Sales"; CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1), (2);
        CREATE TABLE "Sales".people (id int PRIMARY KEY, boss int REFERENCES people);
        CREATE VIEW "Sales".v AS SELECT sum(id) AS n FROM people; CREATE MATERIALIZED VIEW m AS SELECT 7 AS n""",
    )
    db = connect(postgres_url)
    assert (set(db.schema.tables), links(db)) == ({"people", "Sales.people"}, {("Sales.people", ("boss",), "people")})
    assert list(connect(postgres_url, tables="sales.*").schema.tables) == ["Sales.people"]
    assert list(connect(postgres_url, exclude="Sales.*").schema.tables) == ["people"]
    db = connect(postgres_url, tables="Sales.v,m")
    assert (raw(db, "Sales.v"), raw(db, "m")) == ({"n": [3]}, {"n": [7]})
    assert set(connect(f'{postgres_url}?options=-csearch_path="Sales"').schema.tables) == {"people", "public.people"}


@pytest.mark.parametrize(("second", "key"), [(2, ("code",)), (1, ())])
def test_partitions_are_one_table_with_their_keys(postgres_url, second, key):
    run(
        postgres_url,
        f"""CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1);
        CREATE TABLE pay (code int, payer int, n int) PARTITION BY LIST (n);
        CREATE TABLE a PARTITION OF pay (PRIMARY KEY (code), FOREIGN KEY (payer) REFERENCES people) FOR VALUES IN (7);
        CREATE TABLE b PARTITION OF pay DEFAULT PARTITION BY LIST (n); CREATE TABLE c PARTITION OF b DEFAULT;
        INSERT INTO pay VALUES (1, 1, 7), ({second}, 1, 8)""",
    )
    db = connect(postgres_url)
    assert (set(db.schema.tables), links(db)) == ({"people", "pay"}, {("pay", ("payer",), "people")})
    assert (raw(db, "pay")["n"], db.schema.tables["pay"].primary_key) == ([7, 8], key)


@pytest.mark.parametrize("failure", ["1 / (i - 30000)", "pg_terminate_backend(pg_backend_pid())::int"])
def test_a_failure_halfway_is_no_shorter_table(postgres_url, failure):
    value = f"CASE WHEN i = 30000 THEN {failure} ELSE i END"
    run(postgres_url, f"CREATE VIEW v AS SELECT {value} AS x FROM generate_series(1, 40000) AS i")
    with pytest.raises(ReldlError, match=r"division by zero|connection was lost"):
        connect(postgres_url)


def test_nothing_can_be_written(postgres_url):
    run(postgres_url, "CREATE SEQUENCE s; CREATE VIEW v AS SELECT nextval('s')")
    with pytest.raises(ReldlError, match="read-only"):
        connect(postgres_url)

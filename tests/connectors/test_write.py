"""Tables of predictions, on every database that takes them. Each is read back with the database's own driver."""

import json
import sqlite3
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import reldl
from reldl.connectors.write import TableWriter
from reldl.errors import SourceError
from reldl.notes import collecting
from reldl.tasks.target import Target
from tests import servers

MONDAY, TUESDAY = pd.Timestamp("2025-03-03 08:00:00.000123"), pd.Timestamp("2025-03-04")


def run(address, *statements):
    if "://" in address:
        return servers.run(address, *statements)
    is_sqlite = address.endswith(".db")
    with closing(sqlite3.connect(address, isolation_level=None) if is_sqlite else duckdb.connect(address)) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def with_customers(address):
    run(address, "CREATE TABLE customers (id INTEGER PRIMARY KEY)", "INSERT INTO customers VALUES (1), (2)")
    return address


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb"])
def db(request, tmp_path):
    files = {"sqlite": "shop.db", "duckdb": "shop.duckdb"}
    kind = request.param
    return with_customers(str(tmp_path / files[kind]) if kind in files else request.getfixturevalue(f"{kind}_url"))


def scores(ids, value=0.5, cutoff=MONDAY, **more):
    return pd.DataFrame({"id": ids, "cutoff": cutoff, "prediction": value, **more})


def write(db, *batches, mode="fail", table="churn", model="reldl-a", **options):
    return TableWriter.checked(table, db, None, mode).write(batches, model, **options)


def stored(db, columns="id, prediction"):
    return sorted(run(db, f"SELECT {columns} FROM churn"))


def test_each_mode(db):
    assert write(db, scores([1, 2]), scores([2**62 + 1], 1 / 3)) == 3
    assert stored(db) == [(1, 0.5), (2, 0.5), (2**62 + 1, 1 / 3)]
    assert {(pd.Timestamp(t), model) for t, model in stored(db, "cutoff, model_id")} == {(MONDAY, "reldl-a")}
    with pytest.raises(SourceError, match=r"it exists.*--if-exists"):
        TableWriter.checked("churn", db)
    write(db, scores([1], 0.1), mode="replace")
    write(db, scores([1, 3], 0.2, TUESDAY), mode="append")
    assert stored(db) == [(1, 0.1), (1, 0.2), (3, 0.2)]
    for _ in range(2):
        write(db, scores([1], 0.3, TUESDAY), scores([2], 0.4, TUESDAY), mode="replace-cutoff", model="reldl-b")
        assert stored(db, "id, prediction, model_id") == [(1, 0.1, "reldl-a"), (1, 0.3, "reldl-b"), (2, 0.4, "reldl-b")]
    write(db, scores([2], 0.9, TUESDAY), mode="replace-cutoff", within=["id"])
    assert stored(db) == [(1, 0.1), (1, 0.3), (2, 0.9)]


@pytest.mark.parametrize(
    "cutoffs",
    [
        pd.date_range("2025-10-26", periods=700, freq="17min", tz="Europe/Berlin", unit="us"),
        pd.DatetimeIndex([None] * 700, dtype="datetime64[us]"),
    ],
    ids=["zoned", "null"],
)
def test_a_retry_with_a_cutoff_for_each_row(db, cutoffs):
    for value in (0.1, 0.2):
        write(db, scores(range(700), value, cutoffs), mode="replace-cutoff")
    assert stored(db) == [(i, 0.2) for i in range(700)]


def test_rankings_lists_and_odd_text(db):
    odd = 'o\'Neil "x" 100% ? \\N\t\n😀; DROP TABLE customers'
    ranked = pd.DataFrame({"id": "007", "cutoff": MONDAY, "model_id": [5, 6, 7], "rank": [1, 2, 3], "score": np.nan})
    ranked = ranked.assign(reasons=odd, prediction_set=[np.array([1, 2]), [odd], None], **{"p_5% `a`?": True})
    batches = ranked[:0], ranked[:2], ranked[2:]
    for _ in range(2):
        write(db, *batches, mode="replace-cutoff", keys={"model_id": ("cars", "model_id")})
    rows = run(db, "SELECT * FROM churn ORDER BY cars_model_id")
    assert [(row[0], *row[2:6]) for row in rows] == [("007", 4 + rank, rank, None, odd) for rank in (1, 2, 3)]
    assert [json.loads(row[6]) if isinstance(row[6], str) else row[6] for row in rows] == [[1, 2], [odd], None]
    assert {row[7:] for row in rows} == {(True, "reldl-a")}


def test_nothing_to_predict_still_makes_the_table(db):
    assert write(db, scores([1])[:0]) == 0
    write(db, scores([1]), mode="append")
    assert stored(db) == [(1, 0.5)]


def test_keys_keep_their_declared_types_and_join_back(db):
    key = uuid.UUID(int=7)
    declared = {
        "sqlite": ("TEXT", "BLOB", "x'00ff'"),
        "duckdb": ("UUID", "BLOB", r"'\x00\xff'"),
        "postgresql": ("UUID", "BYTEA", r"'\x00ff'"),
        "mariadb": ("CHAR(36) COLLATE utf8mb4_unicode_ci", "BINARY(2)", "x'00ff'"),
    }
    text, binary, literal = declared[TableWriter.checked("churn", db).target.kind]
    run(
        db,
        f"CREATE TABLE things (id {text}, tag {binary}, code DECIMAL(9, 2), day DATE)",
        f"INSERT INTO things VALUES ('{key}', {literal}, 1.25, '2025-03-03')",
    )
    keys = pd.DataFrame({"id": [str(key)], "tag": "00ff", "code": Decimal("1.25"), "day": MONDAY.date()})
    for mode in ("fail", "replace-cutoff"):
        frame = keys.assign(cutoff=MONDAY, prediction=0.5)
        write(db, frame, mode=mode, keys={name: ("things", name) for name in keys}, within=list(keys))
    assert run(db, "SELECT prediction FROM churn JOIN things USING (id, tag, code, day)") == [(0.5,)]


def test_a_uuid_stays_one_in_another_database(postgres_url, tmp_path):
    run(postgres_url, "CREATE TABLE things (id UUID)")
    writer = TableWriter.checked("churn", postgres_url, other := str(tmp_path / "new.duckdb"))
    assert not list(tmp_path.iterdir())
    writer.write([scores([str(uuid.UUID(int=7))])], "reldl-a", {"id": ("things", "id")})
    assert stored(other) == [(uuid.UUID(int=7), 0.5)]


@pytest.mark.parametrize("mode", ["fail", "append", "replace", "replace-cutoff"])
def test_a_users_table_is_never_touched(db, mode):
    with pytest.raises(SourceError, match="leaves it alone"):
        TableWriter.checked("customers", db, None, mode)
    assert run(db, "SELECT count(*) FROM customers") == [(2,)]


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        (["UPDATE churn SET model_id = 'by hand' WHERE id = 1"], "not one of reldl's"),
        (["ALTER TABLE churn ADD called TEXT", "UPDATE churn SET called = 'yes' WHERE id = 1"], "column 'called'"),
    ],
)
def test_what_a_user_added_is_never_deleted(db, changes, lost):
    write(db, scores([1, 2]))
    before = run(db, *changes, "SELECT * FROM churn ORDER BY id")
    for mode in ("replace", "replace-cutoff"):
        with pytest.raises(SourceError, match=lost):
            write(db, scores([3]), mode=mode)
    write(db, scores([3], cutoff=TUESDAY), mode="replace-cutoff")
    assert run(db, "SELECT * FROM churn ORDER BY id")[:-1] == before


@pytest.mark.parametrize("server", ["postgres_url", "mariadb_url"])
def test_a_delete_never_cascades_to_a_users_table(server, request):
    write(db := request.getfixturevalue(server), scores([1]))
    run(
        db,
        "ALTER TABLE churn ADD PRIMARY KEY (id)",
        "CREATE TABLE calls (id BIGINT, FOREIGN KEY (id) REFERENCES churn (id) ON DELETE CASCADE)",
    )
    with pytest.raises(SourceError, match="rows of calls refer"):
        write(db, scores([1]), mode="replace")


def test_replace_keeps_a_table_that_fits_and_remakes_one_that_does_not(db):
    write(db, scores([1]))
    run(db, "CREATE VIEW risky AS SELECT * FROM churn")
    write(db, scores([2]), mode="replace")
    assert run(db, "SELECT id FROM risky") == [(2,)]
    with pytest.raises(SourceError, match="is a view"):
        write(db, scores([2]), mode="replace", table="risky")
    run(db, "DROP VIEW risky")
    for other, cause in ((scores(["007"]), "column 'id' is"), (scores([3], lower=0.1), "lacks the column")):
        with pytest.raises(SourceError, match=cause):
            write(db, other, mode="append")
    write(db, scores(["007"], lower=0.1), mode="replace")
    assert stored(db, "id, lower") == [("007", 0.1)]
    write(db, scores(["008"]), mode="replace")
    assert len(run(db, "SELECT * FROM churn")[0]) == 4


def test_what_reldl_wrote_is_no_input(db):
    write(db, scores([1]))
    with collecting() as notes:
        assert list(reldl.connect(db).schema.tables) == ["customers"]
    assert any(note.startswith("Left out churn") for note in notes)
    with pytest.raises(SourceError, match="never an input"):
        reldl.connect(db, tables="customers,churn")


KILLED = """
import os, signal, sys
import pandas as pd
from reldl.connectors.write import TableWriter

def batches(**more):
    yield pd.DataFrame({"id": range(30_000), "cutoff": pd.Timestamp("2025-03-04"), "prediction": 0.9, **more})
    os.kill(os.getpid(), signal.SIGKILL)

for table, mode, more in [("new", "fail", {}), ("churn", "replace-cutoff", {}), ("churn", "replace", {"lower": 0})]:
    if not os.fork():
        TableWriter.checked(table, sys.argv[1], None, mode).write(batches(**more), "reldl-b")
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL
"""


def test_killed_halfway(db):
    write(db, scores([1, 2], cutoff=TUESDAY))
    subprocess.run([sys.executable, "-W", "ignore", "-c", KILLED, db], check=True, timeout=120)
    assert stored(db) == [(1, 0.5), (2, 0.5)]
    assert list(reldl.connect(db).schema.tables) == ["customers"]
    write(db, scores([3]), table="new")
    write(db, scores([3], lower=0), mode="replace")
    assert stored(db) == [(3, 0.5)]
    if "://" in db:
        assert sorted(sa.inspect(servers.engine(db)).get_table_names()) == ["churn", "customers", "new"]


@pytest.mark.parametrize("kind", [servers.Postgres, servers.MariaDB])
def test_the_server_is_lost_halfway(kind):
    with kind() as server:
        write(db := server.new_database(), scores([1, 2]))
        if kind is servers.MariaDB:
            run(db, "FLUSH ENGINE LOGS")

        def batches(**more):
            yield scores(range(1000), 0.9, **more)
            server.kill()
            yield scores([1000], 0.9, **more)

        for mode, more in (("replace-cutoff", {}), ("replace", {"lower": 0})):
            with pytest.raises(SourceError, match="a retry is safe") as failure:
                TableWriter.checked("churn", db, None, mode).write(batches(**more), "reldl-b")
            assert servers.PASSWORD not in str(failure.value)
            server.start()
            assert stored(db) == [(1, 0.5), (2, 0.5)]
        write(db, scores([3], lower=0), mode="replace")
        assert stored(db) == [(3, 0.5)]


@pytest.mark.parametrize("server", ["postgres_url", "mariadb_url"])
def test_messages_hold_no_password(server, request):
    url = request.getfixturevalue(server)
    wrong = url.replace(servers.PASSWORD, "wrong-secret")
    for table, address in [
        ("churn", wrong),
        ("churn", f"{url}?password=wrong-secret&no_such_option=1"),
        ("churn", wrong.replace("://", ":")),
        ("churn", f"env:{wrong}"),
        ("absent.churn", url),
        ("x" * 70, url),
        (url, url),
    ]:
        with pytest.raises(SourceError) as failure:
            TableWriter.checked(table, url, address)
        assert "wrong-secret" not in str(failure.value)
        assert servers.PASSWORD not in str(failure.value)


def test_a_user_who_may_only_read_is_told_before_the_work(postgres_url):
    with pytest.raises(SourceError, match="read-only"):
        TableWriter.checked("churn", f"{postgres_url}?options=-c default_transaction_read_only%3Don")


def test_a_table_that_cannot_roll_back_is_refused(mariadb_url):
    write(mariadb_url, scores([1]))
    run(mariadb_url, "ALTER TABLE churn ENGINE = MyISAM")
    with pytest.raises(SourceError, match="without transactions"):
        write(mariadb_url, scores([2]), mode="append")


def test_a_table_in_another_schema(postgres_url):
    run(postgres_url, "CREATE SCHEMA ml")
    write(postgres_url, scores([1]), table="ml.Churn")
    assert run(postgres_url, 'SELECT id FROM ml."Churn"') == [(1,)]


@pytest.mark.parametrize("classes", [["gold", "none"], [1, 2], [1, "other"]])
def test_classes_fit_a_table_that_began_empty(tmp_path, classes):
    db, target = with_customers(str(tmp_path / "shop.duckdb")), Target(kind="multiclass", classes=classes)
    for shares in (np.empty((0, 2)), np.eye(2)):
        frame = pd.DataFrame({"id": np.arange(len(shares)), "cutoff": MONDAY, **target.columns(shares)})
        write(db, frame, mode="append")
    assert stored(db) == list(enumerate(["1", "other"] if "other" in classes else classes))


@pytest.mark.parametrize("server", ["postgres_url", "mariadb_url"])
def test_two_runs_at_once_take_turns(server, request):
    writer = TableWriter.checked("churn", db := request.getfixturevalue(server), None, "replace-cutoff")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: writer.write([scores(range(500))], "reldl-a"), range(3)))
    assert stored(db) == [(i, 0.5) for i in range(500)]

"""What holds for every live database: one snapshot, no more read than asked, and no password shown."""

import logging
import socket
import sqlite3
import sys
import traceback
from contextlib import closing

import pytest
import sqlalchemy as sa

from reldl import ReldlError, connect
from reldl.database.store import Store
from tests.connectors.sources import raw
from tests.servers import PASSWORD, USER, engine, run
from tests.support import cli_error

TWO_TABLES = [
    "CREATE TABLE a (x int)",
    "CREATE TABLE b (x int)",
    "INSERT INTO a VALUES (1)",
    "INSERT INTO b VALUES (1)",
]


@pytest.fixture(params=["postgres", "mariadb"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def check_snapshot(source, write, monkeypatch):
    """Another connection commits a row to both tables after each one has been read."""
    write(*TWO_TABLES)
    add = Store.add

    def add_and_write(*arguments):
        add(*arguments)
        write("INSERT INTO a VALUES (2)", "INSERT INTO b VALUES (2)")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", add_and_write)
        db = connect(source)
    assert raw(db, "a") == raw(db, "b") == {"x": [1]}
    assert raw(connect(source), "b") == {"x": [1, 2, 2]}


@pytest.mark.parametrize("form", [str, lambda url: engine(url, isolation_level="AUTOCOMMIT")], ids=["url", "engine"])
def test_tables_agree_while_another_program_writes(url, form, monkeypatch):
    check_snapshot(form(url), lambda *statements: run(url, *statements), monkeypatch)


@pytest.mark.parametrize("form", [str, lambda path: sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool)])
def test_sqlite_tables_agree_while_another_program_writes(tmp_path, form, monkeypatch):
    def write(*statements):
        with closing(sqlite3.connect(tmp_path / "live.db")) as writer:
            writer.executescript(";".join(["PRAGMA journal_mode = WAL", *statements]))

    check_snapshot(form(tmp_path / "live.db"), write, monkeypatch)


def test_a_table_cannot_be_emptied_before_its_turn(postgres_url, monkeypatch):
    run(postgres_url, *TWO_TABLES)
    add = Store.add

    def add_and_truncate(*arguments):
        add(*arguments)
        with pytest.raises(sa.exc.OperationalError, match="lock timeout"):
            run(postgres_url, "SET lock_timeout = 10", "TRUNCATE b")

    monkeypatch.setattr(Store, "add", add_and_truncate)
    assert raw(connect(postgres_url), "b") == {"x": [1]}


def test_a_pooled_engine_is_given_back_as_it_was(url):
    run(url, *TWO_TABLES)
    pooled = sa.create_engine(engine(url).url, pool_size=1)
    connect(pooled)
    with pooled.begin() as connection:
        connection.exec_driver_sql("INSERT INTO a VALUES (2)")
    assert raw(connect(pooled), "a") == {"x": [1, 2]}
    pooled.dispose()


def test_a_login_needs_only_the_columns_asked_for(url):
    name = f"reader_{sa.make_url(url).database}"
    login = f"{name} PASSWORD" if url.startswith("postgres") else f"{name} IDENTIFIED BY"
    grants = [f"CREATE USER {login} '{PASSWORD}'", f"GRANT SELECT (x) ON a TO {name}", f"GRANT INSERT ON a TO {name}"]
    run(url, *TWO_TABLES, "ALTER TABLE a ADD salary int", *grants)
    limited = url.replace(f"//{USER}:", f"//{name}:")
    assert raw(connect(limited, tables="a", exclude="a.salary"), "a") == {"x": [1]}
    with pytest.raises(ReldlError, match="--exclude"):
        connect(limited, tables="a")


def test_failures_give_advice_and_no_password(url, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    good = sa.make_url(url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = [
            (good.set(port=closed.getsockname()[1]), "that the server is running"),
            (good.set(password=f"{PASSWORD}@/?"), "Check the user name and the password"),
            (good.set(database="gone"), "Check the database's name"),
            (good.set(query={"no_such_option": "1"}), "no_such_option"),
            (good.set(query={"connect_timeout": "soon"}), "soon"),
        ]
        for bad, advice in cases:
            text = bad.render_as_string(hide_password=False)
            as_option = bad._replace(password=None).update_query_dict({"password": bad.password})
            monkeypatch.setenv("SHOP", text)
            for source in (text, "env:SHOP", as_option.render_as_string(hide_password=False)):
                with pytest.raises(ReldlError, match=advice) as caught:
                    connect(source)
                shown = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
                assert PASSWORD not in shown + caplog.text
    assert PASSWORD not in cli_error("inspect", f"env:{url}")
    assert PASSWORD not in cli_error("inspect", url.replace(PASSWORD, f"x@127.0.0.1?{PASSWORD}"))


def test_a_missing_driver_is_named(mariadb_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    assert "pip install pymysql" in cli_error("inspect", mariadb_url)

import sqlite3
import sys
import traceback

import pytest
import sqlalchemy as sa

from reldl import ReldlError, connect
from tests.connectors.sources import SHOP, duckdb_file, sqlite_file

PASSWORD = "hunter2"


def refusal(source):
    """All that a script's traceback would show."""
    with pytest.raises(ReldlError) as caught:
        connect(source)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("form", [str, "sqlite:///{}".format, "duckdb:///{}".format])
def test_a_missing_file_is_not_created(tmp_path, form):
    assert "no file or folder" in refusal(form(tmp_path / "gone.db"))
    assert "no file or folder" in refusal(sa.create_engine(f"sqlite:///{tmp_path / 'gone.db'}"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("make", [sqlite_file, duckdb_file])
def test_a_file_named_in_the_environment_is_read_and_left_as_it_was(tmp_path, monkeypatch, make):
    path = make(tmp_path)
    before = path.read_bytes()
    monkeypatch.setenv("SHOP", str(path))
    assert set(connect("env:SHOP").schema.tables) == set(SHOP)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    monkeypatch.delenv("SHOP")
    assert "'SHOP' is not set" in refusal("env:SHOP")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"postgresql+psycopg2://ann:{PASSWORD}@db.invalid/shop", "pip install psycopg2-binary"),
        (f"nosuch://ann:{PASSWORD}@db.invalid/shop", "no dialect 'nosuch'"),
        (f"nosuch://ann:x@{PASSWORD}@db.invalid/shop", "%40"),
        (f"nosuch://ann:{PASSWORD}/shop", "malformed"),
        (f"nosuch:/ann:{PASSWORD}@db.invalid/shop", "URL"),
        (f"user=ann password={PASSWORD}", "URL"),
    ],
)
def test_bad_urls_keep_their_password(monkeypatch, text, message):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("SHOP", text)
    for source in (text, "env:SHOP"):
        shown = refusal(source)
        assert message in shown
        assert PASSWORD not in shown


def test_a_password_that_the_driver_repeats_is_masked():
    def refuse():
        raise sqlite3.OperationalError(f"access denied for {PASSWORD}")

    engine = sa.create_engine("sqlite://", creator=refuse)
    engine.url = engine.url.set(username="ann", password=PASSWORD)
    shown = refusal(engine)
    assert "access denied for ***" in shown
    assert PASSWORD not in shown

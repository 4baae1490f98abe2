import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from reldl.demo import sqlite as sqlite_module
from reldl.demo.shop import generate_shop
from reldl.demo.sqlite import write_shop
from reldl.errors import SourceError


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return pd.read_sql(sql, connection)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new folder" / "shop.db"
    write_shop(path, 2_000, seed=3)
    return path


def test_the_file_holds_the_generated_rows(path):
    for name, table in generate_shop(2_000, seed=3).items():
        expected = table.to_pandas(date_as_object=False)
        stored = query(path, f"SELECT * FROM {name}")
        pd.testing.assert_frame_equal(stored.astype(expected.dtypes), expected)


def test_types_and_keys_are_declared(path):
    columns = query(path, "SELECT m.name AS owner, c.* FROM sqlite_schema m, pragma_table_info(m.name) c")
    assert columns.name[columns.pk == 1].tolist() == ["id"] * 5
    types = columns.set_index("name").type
    assert types[["ordered_at", "birth_date", "newsletter"]].tolist() == ["TIMESTAMP", "DATE", "BOOLEAN"]
    keys = query(path, "SELECT m.name, k.* FROM sqlite_schema m, pragma_foreign_key_list(m.name) k")
    assert set(keys[["name", "from", "table"]].itertuples(index=False)) == {
        ("orders", "customer_id", "customers"),
        ("order_items", "order_id", "orders"),
        ("order_items", "product_id", "products"),
        ("support_tickets", "customer_id", "customers"),
    }
    assert query(path, "PRAGMA foreign_key_check").empty


def test_an_earlier_demo_is_replaced(path):
    write_shop(path, 4_000, seed=0)
    assert len(query(path, "SELECT id FROM orders")) == len(generate_shop(4_000, seed=0)["orders"])
    assert list(path.parent.iterdir()) == [path]


def test_a_demo_with_changes_in_its_log_is_refused(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; DELETE FROM support_tickets;")
        with pytest.raises(SourceError, match="Close the program"):
            write_shop(path, 2_000)
    write_shop(path, 2_000)
    assert not query(path, "SELECT id FROM support_tickets").empty


def make_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (id)")


@pytest.mark.parametrize("make", [make_database, lambda path: path.write_text("notes"), lambda path: path.touch()])
def test_any_other_file_is_left_alone(tmp_path, make):
    path = tmp_path / "shop.db"
    make(path)
    before = path.read_bytes()
    with pytest.raises(SourceError, match="is not a reldl demo"):
        write_shop(path, 2_000)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_or_a_path_under_a_file_is_refused(path):
    for target in (path.parent, path / "shop.db"):
        with pytest.raises(SourceError, match="Cannot write"):
            write_shop(target, 2_000)


def test_a_bad_size_creates_nothing(tmp_path):
    with pytest.raises(SourceError, match="events must be"):
        write_shop(tmp_path / "demo" / "shop.db", 5)
    assert not list(tmp_path.iterdir())


def test_running_out_of_space_keeps_the_earlier_demo(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(sqlite_module, "_SCHEMA", "PRAGMA max_page_count = 12;" + sqlite_module._SCHEMA)
    with pytest.raises(SourceError, match="disk is full"):
        write_shop(path, 4_000)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]

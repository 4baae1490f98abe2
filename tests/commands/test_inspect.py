import sqlite3
from contextlib import closing

import pytest

from tests.support import cli, cli_error, cli_json, public_data

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, last_order_at TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, placed_at TEXT, total REAL);
CREATE TABLE wishlist (customer_id INTEGER REFERENCES customers, wish TEXT);
INSERT INTO customers VALUES (1, '2024-02-01 09:00:00'), (2, NULL);
INSERT INTO orders VALUES (1, 1, '2024-01-01 08:00:00', 2.5), (2, 1, '2024-02-01 09:00:00', 4), (3, 99, NULL, 1);
INSERT INTO wishlist VALUES (1, 'a kite'), (1, 'a drum');
"""


@pytest.fixture
def shop(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(SHOP)
    return tmp_path / "shop.db"


def test_json_holds_keys_times_types_and_counts(shop):
    tables = cli_json("inspect", shop)["tables"]
    orders = tables["orders"]
    assert [orders[k] for k in ("rows", "primary_key", "time_column", "null_times")] == [3, ["id"], "placed_at", 1]
    assert orders["foreign_keys"] == [
        {"columns": ["customer_id"], "table": "customers", "references": ["id"], "orphans": 1}
    ]
    assert orders["columns"]["total"] == "number"
    assert (tables["customers"]["time_column"], tables["customers"]["overwritten"]) == (None, ["last_order_at"])


def test_text_says_what_is_no_input_and_the_fix_works(shop, tmp_path):
    path = tmp_path / "schema.yaml"
    text = cli("inspect", shop, "-o", path).stdout
    assert "rows appeared: wishlist" in text
    assert "`static: true`" in text
    path.write_text(path.read_text().replace("  wishlist:\n", "  wishlist:\n    static: true\n"))
    assert "rows appeared" not in cli("inspect", shop, "--schema", path).stdout


def test_tables_and_exclude(shop):
    tables = cli_json("inspect", shop, "--tables", "orders", "--exclude", "orders.total")["tables"]
    assert {name: list(table["columns"]) for name, table in tables.items()} == {
        "orders": ["id", "customer_id", "placed_at"]
    }


def test_the_source_is_never_the_output(shop):
    before = shop.read_bytes()
    assert "must end in .yaml" in cli_error("inspect", shop, "-o", shop)
    assert shop.read_bytes() == before


def test_chinook():
    tables = cli_json("inspect", public_data("samples/chinook/Chinook_Sqlite.sqlite"))["tables"]
    assert (tables["Invoice"]["time_column"], tables["InvoiceLine"]["time_from"]) == ("InvoiceDate", ["InvoiceId"])
    assert [name for name, table in tables.items() if table["may_hold_future"]] == ["PlaylistTrack"]
    assert tables["InvoiceLine"]["columns"]["Quantity"] == "number"


def test_a_suggestions_line_can_be_pasted(tmp_path):
    (tmp_path / "odd: log.csv").write_text("day,level\n19970101,2.5\n19970102,3.5\n")
    source, path = tmp_path / "odd: log.csv", tmp_path / "schema.yaml"
    (suggestion,) = cli_json("inspect", source)["tables"]["odd: log"]["suggestions"]
    assert f"\n    {suggestion['line']}\n" in cli("inspect", source).stdout
    path.write_text(f"tables:\n  {suggestion['line']}\n")
    accepted = cli_json("inspect", source, "--schema", path)["tables"]["odd: log"]
    assert (accepted["time_column"], accepted["suggestions"]) == ("day", [])


def test_mermaid(shop):
    with closing(sqlite3.connect(shop)) as connection:
        connection.execute('CREATE TABLE "a ""<b>" ("2 x" REAL, "2-x" REAL)')
    lines = [line.strip() for line in cli("inspect", shop, "--mermaid").stdout.splitlines()]
    assert lines[0] == "erDiagram"
    assert {
        "identifier id PK",
        'date placed_at "time"',
        't_customers ||--o{ t_orders : "customer_id"',
        't_a___b_["a #34;#60;b#62;"] {',
        'number _2_x "2 x"',
        'number _2_x_ "2-x"',
    } <= set(lines)

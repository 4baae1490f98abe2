import sqlite3
import uuid
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import reldl
from reldl.database.inference.draft import Suggestion
from reldl.database.inference.infer import infer_schema
from reldl.demo.shop import generate_shop
from reldl.demo.sqlite import write_shop
from reldl.errors import SchemaError
from reldl.schemas.schema import Schema
from tests.database.inference.shop import days, infer, keys, shop, store_of
from tests.support import public_data


def links(schema):
    return {f"{name}.{key.name}>{key.table}" for name, table in schema.tables.items() for key in table.foreign_keys}


def suggested(tables):
    """The schema, and the settings that are suggested for each table."""
    schema, reasons = infer_schema(store_of(tables), Schema())
    return schema, {name: [r.settings for r in found if isinstance(r, Suggestion)] for name, found in reasons.items()}


def pick(values, count=300, seed=0):
    return np.random.default_rng(seed).choice(np.asarray(values), count)


def pair(parent, key, child, column, ids=range(1, 41), own="id"):
    """A parent, a child that points at it, and a decoy table whose ids cover the same small numbers."""
    return {
        parent: {key: ids, "label": ["x"] * len(ids)},
        child: {own: range(1, 301), column: pick(ids), "quantity": pick(range(1, 41), seed=1)},
        "widgets": {"id": range(1, 41), "size": pick(range(1, 41), 40)},
    }


@pytest.mark.parametrize(
    ("parent", "key", "child", "column"),
    [
        ("customers", "id", "orders", "customer_id"),
        ("Customer", "CustomerID", "Order", "CustomerID"),
        ("CATEGORIES", "ID", "POSTS", "CATEGORYID"),
        ("tbl_addresses", "id", "tbl_parcels", "billing_address_id"),
        ("tblClient", "pkClient", "tblVisit", "fkClient"),
        ("dim_store", "store_key", "fact_sales", "store_key"),
        ("shop_customer", "id", "shop_order", "customer_id"),
        ("customers", "id", "orders", "cust_no"),
        ("customers", "id", "orders", "customer"),
        ("people", "id", "calls", "person_id"),
        ("order_statuses", "id", "orders", "status_id"),
        ("users", "id", "messages", "sender_id"),
        ("users", "id", "documents", "created_by"),
        ("kunden", "kundennummer", "belege", "kundennummer"),
        ("kunden", "nr", "belege", "kunde_nr"),
        ("clienti", "id", "ordini", "id_cliente"),
        ("顧客", "顧客番号", "注文", "顧客番号"),
    ],
)
def test_naming_styles(parent, key, child, column):
    schema = infer(pair(parent, key, child, column))
    assert links(schema) == {f"{child}.{column}>{parent}"}
    assert (schema.tables[parent].primary_key, schema.tables[child].primary_key) == ((key,), ("id",))


def test_column_prefixes_and_composite_keys():
    order, line = np.arange(600) // 3, np.arange(600) % 3
    schema = infer(
        {
            "customer": {"c_custkey": range(40), "c_acctbal": np.arange(40) / 3},
            "orders": {"o_orderkey": range(200), "o_custkey": pick(range(40), 200), "o_priority": pick(range(5), 200)},
            "lineitem": {"l_orderkey": order, "l_partkey": pick(range(9), 600), "l_linenumber": line},
            "claims": {"id": range(50), "order_key": order[::12], "line_number": line[:50]},
        }
    )
    assert schema.tables["lineitem"].primary_key == ("l_orderkey", "l_linenumber")
    assert schema.tables["lineitem"].columns["l_partkey"].type == "category"
    assert links(schema) == {
        "orders.o_custkey>customer",
        "lineitem.l_orderkey>orders",
        "claims.order_key>orders",
        "claims.order_key+line_number>lineitem",
    }


@pytest.mark.parametrize(
    "ids",
    [
        [str(uuid.UUID(int=7**40 * i % 2**128)) for i in range(40)],
        [f"K-{i:03}" for i in range(40)],
        [1000 + 37 * i * i for i in range(40)],
    ],
)
def test_distinctive_values_need_no_name(ids):
    assert links(infer(pair("asiakkaat", "tunnus", "tilaukset", "ostaja", ids))) == {"tilaukset.ostaja>asiakkaat"}


@pytest.mark.parametrize(
    "column", ["rating", "age", "customers", "num_customers", "customer_count", "store_id", "kind"]
)
def test_small_integers_that_overlap_by_chance_are_no_key(column):
    assert not links(infer(pair("customers", "id", "orders", column)))


@pytest.mark.parametrize("stored", [float, str, lambda i: f"{i}.0"])
def test_ids_match_across_storage_types(stored):
    tables = pair("customers", "id", "orders", "customer_id")
    tables["orders"]["customer_id"] = [None, *map(stored, tables["orders"]["customer_id"][1:])]
    assert links(infer(tables)) == {"orders.customer_id>customers"}


def test_a_name_without_the_values_is_no_key():
    tables = pair("customers", "id", "orders", "customer_id")
    tables["orders"]["customer_id"] += 500
    assert not links(infer(tables))


def test_a_placeholder_does_not_hide_a_key():
    tables = pair("customers", "id", "orders", "customer_id")
    tables["orders"]["customer_id"][:150] = -1
    assert links(infer(tables)) == {"orders.customer_id>customers"}


@pytest.mark.parametrize(("table", "column"), [("employees", "manager_id"), ("folders", "parent_id")])
def test_self_references(table, column):
    tables = {table: {"id": range(1, 31), column: [None, *(i // 2 for i in range(2, 31))]}, "users": {"id": range(99)}}
    assert links(infer(tables)) == {f"{table}.{column}>{table}"}


def test_a_key_to_another_unique_column():
    skus = [f"A{i}" for i in range(40)]
    schema = infer({"products": {"id": range(40), "sku": skus}, "sales": {"sku": pick(skus)}})
    assert [(key.table, key.references) for key in schema.tables["sales"].foreign_keys] == [("products", ("sku",))]


def test_one_to_one_points_one_way():
    ids = np.arange(0, 80, 2)
    tables = {name: {"customer_id": ids} for name in ("addresses", "customers")} | {
        "orders": {"customer_id": pick(ids)}
    }
    assert links(infer(tables)) == {"addresses.customer_id>customers", "orders.customer_id>customers"}


def test_a_tables_own_numbering_is_no_key_to_its_namesake():
    tables = {
        "scores": {"score_id": range(1, 301), "game_id": pick(range(20))},
        "bonus_scores": {"score_id": range(1, 51), "game_id": pick(range(20), 50, seed=2)},
    }
    schema = infer(tables)
    assert (links(schema), schema.tables["bonus_scores"].primary_key) == (set(), ("score_id",))


def test_a_tie_is_suggested_and_each_suggestion_works():
    tables = pair("users", "id", "messages", "sender_id") | {"accounts": {"id": range(1, 41)}}
    schema, suggestions = suggested(tables)
    assert (links(schema), schema.tables["messages"].columns["sender_id"].type) == (set(), "identifier")
    accepted = [links(infer(tables, given={"tables": {"messages": s}})) for s in suggestions["messages"]]
    assert accepted == [{"messages.sender_id>accounts"}, {"messages.sender_id>users"}]


def test_a_parent_that_covers_some_keys_is_only_suggested():
    tables = {
        "surveys": {"member_id": range(0, 90, 3)},
        "visits": {"member_id": pick(range(90)), "at": days(np.arange(300))},
        "prizes": {"member_id": pick(range(0, 90, 3))},
    }
    schema, suggestions = suggested(tables)
    assert not links(schema)
    assert schema.tables["visits"].columns["member_id"].type == "identifier"
    assert suggestions["visits"] == [{"foreign_keys": [{"columns": ["member_id"], "table": "surveys"}]}]
    assert schema.tables["prizes"].may_hold_future


def test_what_is_unique_by_chance_or_repeats_is_no_primary_key():
    tables = {
        "sales": {"amount": range(50), "customer_id": range(50), "sold_at": days(np.arange(50))},
        "users": {"id": [1, 2, 2]},
        "teams": {"id": [1, 2, None]},
    }
    assert not any(table.primary_key for table in infer(tables).tables.values())


def test_stated_keys_win_and_declared_ones_are_completed():
    tables, declared = shop()
    full = links(infer(tables, declared))
    assert links(infer(tables, {"order_items": keys("id", order_id="orders")})) == full
    schema = infer(tables, given={"tables": {"order_items": {"primary_key": [], "foreign_keys": []}}})
    assert (links(schema), schema.tables["order_items"].primary_key) == ({"orders.customer_id>customers"}, ())
    with pytest.raises(SchemaError, match="Did you mean 'orders'"):
        infer(tables, given={"tables": {"order_items": keys(order_id="order")}})


def test_a_key_to_the_latest_row_is_no_input():
    tables, _ = shop()
    tables["customers"]["last_order_id"] = tables["orders"].groupby("customer_id").id.max()
    schema = infer(tables)
    assert "customers.last_order_id>orders" in links(schema)
    assert schema.tables["customers"].columns["last_order_id"].known == "overwritten"
    assert schema.tables["order_items"].time_from == ("order_id",)


def test_a_header_dates_its_rows():
    tables = {
        "mailing_headers": {"mailing_id": range(9), "start_date": days(np.arange(9))},
        "mailings": {"mailing_id": pick(range(9))},
        "answers": {"mailing_id": pick(range(9))},
    }
    schema = infer(tables)
    assert (schema.tables["mailings"].time_from, schema.tables["answers"].may_hold_future) == (("mailing_id",), True)


@pytest.mark.parametrize("stored", [Decimal, float, str, lambda i: uuid.UUID(int=i), lambda i: 2**63 + i])
def test_keys_of_any_storage_beside_awkward_columns(stored):
    ids = [stored(i) for i in range(30)]
    awkward = {"n": 1, "v": "a", "found": 1e300, 'x"_id': b"\xff", "tag_ids": [1], "none_id": None, "year": np.inf}
    extras = {name: [value] * 30 for name, value in awkward.items()}
    tables = {"users": pd.DataFrame({"id": ids} | extras), "logins": pd.DataFrame({"user_id": ids[:15] * 2} | extras)}
    assert links(reldl.connect(tables).schema) == {"logins.user_id>users"}


def test_row_order_plays_no_part():
    tables, declared = shop()
    shuffled = {name: frame.sample(frac=1, random_state=3) for name, frame in tables.items()}
    assert suggested(shuffled) == suggested(tables)
    assert links(infer(shuffled)) == links(infer(tables, declared))


def test_details_of_a_missing_event_may_hold_the_future():
    tables, _ = shop()
    del tables["orders"]
    tables["item_options"] = {"id": range(50), "order_item_id": np.arange(50) // 2}
    assert infer(tables).tables["order_items"].may_hold_future


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_the_demo_in_files_has_the_schema_that_sqlite_declares(tmp_path, extension):
    write_shop(tmp_path / "shop.db", events=4000)
    (tmp_path / "files").mkdir()
    for name, table in generate_shop(4000).items():
        getattr(table.to_pandas(), f"to_{extension}")(tmp_path / "files" / f"{name}.{extension}", index=False)
    assert reldl.connect(tmp_path / "files").schema == reldl.connect(tmp_path / "shop.db").schema


def test_chinook_without_its_keys():
    path = public_data("samples/chinook/Chinook_Sqlite.sqlite")
    declared = reldl.connect(path).schema
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        schema, suggestions = suggested(
            {name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in declared.tables}
        )
    assert links(schema) == links(declared) - {"Customer.SupportRepId>Employee"}
    assert suggestions["Customer"] == [{"foreign_keys": [{"columns": ["SupportRepId"], "table": "Employee"}]}]
    assert all(schema.tables[name].primary_key == table.primary_key for name, table in declared.tables.items())


def test_formula_one():
    schema = reldl.connect(public_data("f1/raw")).schema
    parents = {f"{name}Id": f"{name}s" for name in ("race", "driver", "constructor", "circuit")} | {
        "statusId": "status"
    }
    expected = {
        f"{name}.{column}>{parents[column]}"
        for name, table in schema.tables.items()
        for column in table.columns
        if parents.get(column, name) != name
    }
    assert links(schema) == expected | {"races.year>seasons"}
    assert schema.tables["results"].time_from == ("raceId",)


@pytest.mark.parametrize(
    "tables",
    [
        {"pay": {"code": [1, 2], "n": [1, 2]}},
        {"boxes": {"size": [1, 2, 3], "label": list("abc")}, "rooms": {"id": range(6), "size": [1, 2, 3] * 2}},
    ],
)
def test_a_few_small_integers_are_no_key(tables):
    assert links(suggested(tables)[0]) == set()

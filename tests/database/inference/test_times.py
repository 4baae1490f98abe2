import numpy as np
import pandas as pd
import pytest

import reldl
from tests.database.inference.shop import days, infer, keys, shop


def latest_order(tables):
    return tables["orders"].groupby("customer_id").created_at.max().to_numpy()


def test_the_shop_is_dated():
    tables = infer(*shop()).tables
    assert [table.time_column for table in tables.values()] == ["signup_date", "created_at", "created_at", None]
    assert tables["order_items"].time_from == ("order_id",)


def test_text_dates_and_shuffled_rows_give_the_same_schema():
    tables, declared = shop()
    as_sqlite = {
        name: frame.sample(frac=1, random_state=1).apply(
            lambda c: c.astype({"M": str, "b": int}.get(c.dtype.kind, c.dtype))
        )
        for name, frame in tables.items()
    }
    assert infer(as_sqlite, declared) == infer(tables, declared)


@pytest.mark.parametrize("name", ["last_order_at", "updated_at", "touched", "date"])
def test_a_date_that_tracks_the_latest_child_is_no_time_and_no_input(name):
    tables, declared = shop()
    tables["customers"] = {"id": range(20), name: latest_order(tables)}
    customers = infer(tables, declared).tables["customers"]
    assert (customers.time_column, customers.static, customers.columns[name].known) == (None, True, "overwritten")


def test_the_data_exposes_an_overwritten_date_whatever_the_table_is_called():
    tables, _ = shop()
    tables = {"patrons": {"id": range(20), "purchase_date": latest_order(tables)}, "orders": tables["orders"]}
    patrons = infer(tables, {"patrons": keys("id"), "orders": keys("id", customer_id="patrons")}).tables["patrons"]
    assert (patrons.time_column, patrons.columns["purchase_date"].known) == (None, "overwritten")


def test_a_creation_date_after_the_children_is_no_time():
    tables, declared = shop()
    tables["customers"] = {"id": range(20), "create_date": days([900] * 20), "birth_date": days(np.arange(20) - 9000)}
    customers = infer(tables, declared).tables["customers"]
    assert (customers.time_column, customers.static) == (None, True)
    assert [customers.columns[c].known for c in ("create_date", "birth_date")] == ["when_reached", "in_advance"]


def test_the_other_dates_of_an_event():
    tables, declared = shop()
    placed, day = tables["orders"].created_at, pd.Timedelta(days=1)
    cases = {
        "shipped_at": ((placed + 2 * day).where(np.arange(200) % 5 > 0), "when_reached"),
        "packed_at": (placed + day, "when_reached"),
        "delivery_date": (placed.dt.normalize(), "when_reached"),
        "due_date": (placed + 30 * day, "in_advance"),
        "quote_date": (placed - day, "in_advance"),
        "last_update": (placed, "overwritten"),
        "mystery": (placed + 3 * day, "overwritten"),
    }
    tables["orders"] = tables["orders"].assign(**{name: case[0] for name, case in cases.items()})
    tables["order_items"]["shipped_at"] = days([400] * 400)
    schema = infer(tables, declared)
    orders, items = schema.tables["orders"], schema.tables["order_items"]
    assert orders.time_column == "created_at"
    assert {name: orders.columns[name].known for name in cases} == {name: case[1] for name, case in cases.items()}
    assert (items.time_from, items.columns["shipped_at"].known) == (("order_id",), "when_reached")


@pytest.mark.parametrize(
    ("table", "column"), [("returns", "returned_at"), ("shipments", "shipped_at"), ("payments", "paid_at")]
)
def test_a_later_date_is_the_time_of_its_own_table(table, column):
    tables, declared = shop()
    tables[table] = {"order_id": range(9), column: days(400 + np.arange(9))}
    assert infer(tables, declared | {table: keys(order_id="orders")}).tables[table].time_column == column


@pytest.mark.parametrize(
    ("name", "primary_key", "parents", "expected"),
    [
        ("wishlist", (), {"a": "customers", "b": "products"}, "neither"),
        ("interests", "id", {"a": "customers", "b": "products"}, "neither"),
        ("customer_products", ("id", "a"), {"a": "customers", "b": "products"}, "neither"),
        ("notes", "id", {"a": "customers"}, "neither"),
        ("refunds", "id", {"a": "orders"}, "neither"),
        ("preferences", "id", {"id": "customers"}, "static"),
        ("preferences", "id", {"id": "customers", "a": "orders"}, "neither"),
        ("preferences", (), {"id": "customers"}, "static"),
        ("suppliers", "id", {"a": "products"}, "static"),
        ("regions", "id", {}, "static"),
        ("item_options", "id", {"a": "order_items"}, "a"),
        ("item_options", "id", {"a": "orders", "b": "order_items"}, "b"),
    ],
)
def test_undated_tables(name, primary_key, parents, expected):
    tables, declared = shop()
    tables[name] = {"id": range(18), "a": np.arange(18) % 6, "b": np.arange(18) % 5}
    table = infer(tables, declared | {name: keys(primary_key, **parents)}).tables[name]
    assert ("+".join(table.time_from) or ("static" if table.static else "neither")) == expected


def test_details_keep_their_own_event_beside_a_later_one():
    tables, declared = shop()
    tables["shipments"] = {"id": range(200), "order_id": range(200), "shipped_at": days(400 + np.arange(200))}
    tables["order_items"]["shipment_id"] = tables["order_items"].order_id
    declared["shipments"] = keys("id", order_id="orders")
    declared["order_items"] = keys("id", order_id="orders", shipment_id="shipments")
    assert infer(tables, declared).tables["order_items"].time_from == ("order_id",)


def test_things_with_unfamiliar_names_lend_no_time():
    tables, _ = shop()
    tables = {"kunden": tables["customers"], "belege": tables["orders"], "merkliste": {"a": [1, 1, 2]}}
    tables["kunden"] = tables["kunden"].rename(columns={"signup_date": "date"})
    declared = {"kunden": keys("id"), "belege": keys("id", customer_id="kunden"), "merkliste": keys(a="kunden")}
    assert infer(tables, declared).tables["merkliste"].may_hold_future


@pytest.mark.parametrize(("strays", "expected"), [(0, True), (1, True), (30, False)])
def test_day_only_bears_a_stray(strays, expected):
    times = days(np.arange(100)) + pd.to_timedelta((np.arange(100) < strays) * 5, unit="h")
    assert infer({"t": {"at": times}}).tables["t"].columns["at"].day_only is expected


@pytest.mark.parametrize(("zone", "expected"), [("UTC", False), ("Asia/Tokyo", True)])
def test_midnight_is_in_the_schemas_zone(zone, expected):
    tables = {"t": {"at": days(np.arange(9)).tz_localize("Asia/Tokyo")}}
    assert infer(tables, given={"timezone": zone}).tables["t"].columns["at"].day_only is expected


def test_empty_tables():
    tables, declared = shop()
    schema = infer({name: frame.head(0) for name, frame in tables.items()}, declared)
    assert (schema.tables["orders"].time_column, schema.tables["order_items"].time_from) == (
        "created_at",
        ("order_id",),
    )


def test_a_date_that_may_be_backdated_gives_way_to_the_time_of_posting():
    posted = days(np.arange(200) + 0.4)
    entries = {"id": range(200), "posted_at": posted, "value_date": days(np.arange(200) - 3)}
    assert infer({"entries": entries}).tables["entries"].time_column == "posted_at"


def test_lab_results_do_not_take_the_time_of_their_order():
    tables, declared = shop()
    tables["lab_results"], declared["lab_results"] = tables.pop("order_items"), declared.pop("order_items")
    assert infer(tables, declared).tables["lab_results"].may_hold_future


def test_a_doubtful_date_that_is_never_null_is_suggested_as_known_in_advance():
    visits = pd.DataFrame({"booked_on": days(range(30)), "slot": days([i + 5 + i % 7 for i in range(30)])})
    db = reldl.connect({"visits": visits.assign(recall=visits.slot.where(visits.index < 20))})
    assert db.schema.tables["visits"].columns["slot"].known == "overwritten"
    offered = [reason.settings for reason in db.reasons["visits"] if hasattr(reason, "settings")]
    assert offered == [{"columns": {"slot": {"known": "in_advance"}}}]


@pytest.mark.parametrize(("not_yet", "known"), [("1900-01-01", "overwritten"), ("2199-12-31", "when_reached")])
def test_a_past_day_that_means_not_yet_would_show_who_leaves(not_yet, known, caplog):
    ended = [days(i + 60) if i % 2 else pd.Timestamp(not_yet) for i in range(30)]
    table = infer({"plans": {"started_on": days(range(30)), "canceled_on": ended}}).tables["plans"]
    assert table.columns["canceled_on"].known == known
    assert ("1900-01-01 in 15 row(s)" in caplog.text) == (known == "overwritten")


def test_a_diary_with_only_a_planned_date_is_not_static():
    diary = {"id": range(30), "mrn": [f"p{i % 9}" for i in range(30)], "scheduled_for": days(range(30))}
    assert infer({"diary": diary}).tables["diary"].may_hold_future

import pytest

from reldl import ReldlError, connect
from reldl.notes import collecting
from reldl.schemas.file import schema_to_dict
from tests.connectors import sources
from tests.connectors.sources import ODD, links, sqlite_script


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return sources.sqlite_file(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def complete(shop):
    return schema_to_dict(connect(shop).schema)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": "customer"}, "Did you mean 'customers'"),
        ({"tables": []}, "No table is left"),
        ({"exclude": "order"}, "Did you mean 'orders'"),
        ({"exclude": ["order.total"]}, "Did you mean 'orders'"),
        ({"exclude": "orders.totl"}, "Did you mean 'total'"),
        ({"schema": {"tables": {"order": {}}}}, "Did you mean 'orders'"),
        ({"schema": {"tables": {"orders": {"columns": {"totl": "number"}}}}}, "Did you mean 'total'"),
        ({"schema": {"tables": {"orders": {"foreign_keys": [{"columns": "id", "table": "custmers"}]}}}}, "'customers'"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_mistakes_are_refused_with_a_suggestion(shop, options, message):
    with pytest.raises(ReldlError, match=message):
        connect(shop, **options)


def test_a_column_whose_name_holds_a_dot_can_be_excluded(shop):
    assert list(connect(shop, exclude=f"customers.{ODD}").store.types["customers"]) == ["id", "zip", "select"]


@pytest.mark.parametrize("exclude", ["customers", "customers.id", "orders.customer_id"])
def test_excluding_either_end_drops_a_key(shop, complete, exclude):
    for schema in (None, complete):
        assert links(connect(shop, schema=schema, exclude=exclude)) == {("order items", ("order_id",), "orders")}


def test_a_complete_schema_leaves_out_what_it_does_not_list_and_says_so(shop, complete):
    del complete["tables"]["customers"], complete["tables"]["orders"]["columns"]["total"]
    with collecting() as notes:
        db = connect(shop, schema=complete)
    assert set(db.store.types) == {"orders", "order items"}
    assert "total" not in db.store.types["orders"]
    assert "Left out customers, orders.total, which the schema does not list." in notes


@pytest.mark.parametrize("exclude", ["orders.placed_at", "orders", "orders.id", "order items.order_id"])
def test_excluding_a_stated_time_is_refused(shop, complete, exclude):
    complete["tables"]["order items"] |= {"time_from": "order_id", "static": False}
    with pytest.raises(ReldlError, match="left out"):
        connect(shop, schema=complete, exclude=exclude)


def test_excluding_the_date_that_hides_a_column_is_refused(shop):
    schema = {"tables": {"orders": {"columns": {"total": {"known_at": "placed_at"}}}}}
    with pytest.raises(ReldlError, match=r"known_at of orders\.total"):
        connect(shop, schema=schema, exclude="orders.placed_at")


@pytest.mark.parametrize("make", [sources.sqlite_file, sources.duckdb_file, sources.frames, sources.csv_folder])
def test_excluding_an_inferred_time_leaves_the_table_undated(make, tmp_path):
    key = {"columns": "order_id", "table": "orders", "references": "id"}
    schema = {"tables": {"order items": {"foreign_keys": [key]}}}
    tables = connect(make(tmp_path), schema=schema, exclude=["orders.placed_at", "customers.zip"]).schema.tables
    assert tables["orders"].may_hold_future
    assert tables["order items"].may_hold_future


THINGS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, created_at DATETIME);
CREATE TABLE refunds (order_id INTEGER PRIMARY KEY REFERENCES orders, amount REAL);
CREATE TABLE brands (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, brand_id REFERENCES brands, name TEXT, updated_at DATETIME);
CREATE TABLE views (product_id REFERENCES products, refund_id REFERENCES refunds, created_at DATETIME);
INSERT INTO orders VALUES (1, '2024-01-01 08:00'), (2, '2024-01-02 09:00');
INSERT INTO refunds VALUES (1, 2.5);
INSERT INTO brands VALUES (1, 'a');
INSERT INTO products VALUES (1, 1, 'b', '2024-02-01 08:00'), (2, 1, 'c', '2024-02-02 08:00');
INSERT INTO views VALUES (1, 1, '2024-01-05 08:00'), (1, 1, '2024-01-06 08:00');
"""


def test_leaving_out_a_dated_parent_leaves_its_details_undated_and_things_static(tmp_path):
    with collecting() as notes:
        db = connect(sqlite_script(tmp_path, THINGS), exclude="orders,brands,products.updated_at")
    assert db.schema.tables["refunds"].may_hold_future
    assert db.schema.tables["products"].static
    assert [reason[:16] for reason in db.reasons["refunds"][-2:]] == ["Its rows always ", "Even so, its row"]
    assert any("refunds" in text and "static: true" in text for text in notes)


def test_a_database_is_reused_or_narrowed_in_its_own_zone(shop):
    db = connect(shop, schema={"timezone": "Asia/Tokyo"})
    assert connect(db) is db
    narrowed = connect(db, exclude="orders.total")
    assert list(narrowed.times("orders")) == list(db.times("orders"))
    assert "total" in db.schema.tables["orders"].columns
    assert "total" not in narrowed.schema.tables["orders"].columns

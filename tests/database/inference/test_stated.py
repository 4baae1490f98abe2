import pytest

from reldl.database.inference.infer import infer_schema
from reldl.errors import SchemaError
from reldl.schemas.file import read_schema, schema_to_dict
from reldl.schemas.schema import Schema
from tests.database.inference.shop import infer, shop, store_of


def test_given_wins_over_declared_and_replaces_its_time():
    tables, declared = shop()
    declared["customers"] |= {"time_column": "signup_date", "columns": {"vip": "number"}}
    declared["products"] |= {"static": True}
    schema = infer(tables, declared, {"tables": {"customers": {"static": True, "columns": {"vip": "category"}}}})
    customers = schema.tables["customers"]
    assert (customers.time_column, customers.static, customers.columns["vip"].type) == (None, True, "category")
    assert customers.primary_key == ("id",)
    assert schema.tables["products"].time_column is None


def test_null_means_none():
    schema = infer(*shop(), {"tables": {"products": {"time_column": None}, "order_items": {"time_from": None}}})
    assert (schema.tables["products"].time_column, schema.tables["products"].static) == (None, True)
    assert schema.tables["order_items"].may_hold_future


def test_a_saved_schema_passes_through_without_a_query():
    tables, declared = shop()
    schema, store = infer(tables, declared), store_of(tables)
    store.connection.close()
    assert infer_schema(store, Schema(), read_schema(schema_to_dict(schema)))[0] == schema


def test_a_complete_schema_leaves_out_the_rest():
    schema = infer(*shop(), {"complete": True, "tables": {"orders": {"columns": {"created_at": {}}}}})
    assert schema_to_dict(schema)["tables"] == {
        "orders": {"columns": {"created_at": {"type": "date", "day_only": False, "known": "when_reached"}}}
    }


def test_keys_to_tables_that_were_not_read_are_dropped():
    tables, declared = shop()
    del tables["products"]
    assert [key.table for key in infer(tables, declared).tables["order_items"].foreign_keys] == ["orders"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"order": {}}, "Did you mean 'orders'"),
        ({"orders": {"columns": {"create_at": "date"}}}, "Did you mean 'created_at'"),
        ({"orders": {"time_column": "create_at"}}, "Did you mean 'created_at'"),
        ({"orders": {"foreign_keys": [{"columns": "customer_id", "table": "customer"}]}}, "Did you mean 'customers'"),
        ({"order_items": {"time_from": "orderid"}}, "Did you mean 'order_id'"),
        ({"orders": {"static": True, "time_column": "created_at"}}, "Keep one"),
        ({"customers": {"columns": {"vip": {"format": "%Q"}}}}, "customers.vip cannot be read as a date"),
    ],
)
def test_mistakes(given, message):
    with pytest.raises(SchemaError, match=message):
        infer(*shop(), {"tables": given})

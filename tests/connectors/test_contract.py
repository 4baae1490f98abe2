"""What holds for every connector: the same database in, the same tables, values and keys out."""

import pyarrow as pa
import pytest

from reldl import ReldlError, connect
from reldl.connectors.batches import batches
from reldl.connectors.connect import connect_for_model
from reldl.connectors.general import Server
from reldl.connectors.sqlite import open_sqlite
from reldl.notes import collecting
from reldl.schemas.file import read_schema, write_schema
from tests.connectors.sources import DECLARING, EVERY, SERVERS, SHOP, links, raw, sqlite_engine

LINKS = {("orders", ("customer_id",), "customers"), ("order items", ("order_id",), "orders")}
KEYS = {
    "tables": {
        "customers": {"primary_key": "id"},
        "orders": {"primary_key": "id", "foreign_keys": [{"columns": "customer_id", "table": "customers"}]},
        "order items": {"primary_key": "id", "foreign_keys": [{"columns": "order_id", "table": "orders"}]},
    }
}


@pytest.fixture(scope="module", params=EVERY, ids=lambda make: make.__name__)
def make(request):
    return request.param


@pytest.fixture(scope="module")
def source(make, tmp_path_factory, request):
    if make in SERVERS:
        return make(request.getfixturevalue(SERVERS[make]).new_database())
    return make(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def db(make, source):
    return connect(source, schema=None if make in DECLARING else KEYS, threads=1)


def test_values_arrive_unharmed(db):
    assert set(db.schema.tables) == set(SHOP)
    for name, columns in SHOP.items():
        assert list(db.schema.tables[name].columns) == list(columns)
        loaded = raw(db, name)
        if name == "orders":
            loaded["placed_at"] = db.select(name, "placed_at").column(0).to_pylist()
        assert loaded == columns


def test_keys_and_time(db):
    assert links(db) == LINKS
    assert {table.primary_key for table in db.schema.tables.values()} == {("id",)}
    assert db.schema.tables["orders"].time_column == "placed_at"


def test_what_is_left_out_is_not_loaded_and_takes_its_keys_along(source):
    db = connect(source, schema=KEYS, tables="orders, order items", exclude=["ORDERS.total"], threads=1)
    assert {name: list(columns) for name, columns in db.store.types.items()} == {
        "orders": ["id", "customer_id", "placed_at"],
        "order items": ["id", "order_id", "quantity"],
    }
    assert links(db) == {("order items", ("order_id",), "orders")}


def test_a_written_schema_reads_back_the_same(db, source, tmp_path):
    write_schema(db.schema, tmp_path / "schema.yaml")
    assert connect(source, schema=tmp_path / "schema.yaml", threads=1).schema == db.schema


def test_a_model_gets_what_it_needs_and_hears_nothing_of_the_rest(source):
    schema = read_schema({"complete": True, "tables": {"orders": {"columns": {"total": "number"}}}})
    with collecting() as notes:
        db = connect_for_model(source, schema, 1)
    assert (db.schema, notes) == (schema, [])
    assert raw(db, "orders")["total"] == SHOP["orders"]["total"]
    for tables, missing in [({"order": {}}, "the table 'order'"), ({"orders": {"columns": {"tax": {}}}}, "orders.tax")]:
        with pytest.raises(ReldlError, match=f"The model needs {missing}"):
            connect_for_model(source, read_schema({"complete": True, "tables": tables}), 1)


def test_the_general_sqlalchemy_path_agrees_with_the_sqlite_connector(tmp_path):
    engine = sqlite_engine(tmp_path)
    with engine.connect() as connection, open_sqlite(tmp_path / "shop.data") as native:
        general = Server(connection)
        assert general.tables == native.tables == sorted(SHOP)
        for name, columns in SHOP.items():
            assert general.describe(name) == native.describe(name)
            one, other = (pa.concat_tables(batches(each.read(name, list(columns)))) for each in (general, native))
            assert one.to_pydict() == other.to_pydict()

from datetime import date, datetime

import pytest

from tests.support import database

KEY = "identifier"


def day(number):
    return datetime(2024, 1, number)


def keys(**parents):
    return [{"columns": column, "table": table} for column, table in parents.items()]


@pytest.fixture(scope="session")
def db():
    """Three users, small enough to work out each label by eye."""
    tables = {
        "users": {
            "id": [1, 2, 3],
            "boss": [None, 1, 2],
            "segment": ["a", None, "b"],
            "vip": [True, False, None],
            "tags": [["x", "y"], [], None],
            "seen": [day(9)] * 3,
            "born": [date(1990, 1, 1), date(2000, 1, 1), None],
            "blank": [None] * 3,
            "in": [1, 2, 3],
            'it\'s "odd"; --': ["'); DROP TABLE users; --", "100%", "1000"],
        },
        "products": {"id": [7, 8]},
        "orders": {
            "id": [1, 2, 3, 4],
            "user_id": [1, 1, 2, 3],
            "product_id": [7.0, 8.0, None, 7.0],
            "at": [day(1), day(3), day(4), day(20)],
            "total": [10.0, None, 5.0, 1.0],
            "status": ["new", "paid", "paid", "new"],
        },
        "public.transfers": {"sender": [1, 1], "receiver": [2, 3], "at": [day(2), day(3)]},
        "wishes": {"user_id": [1]},
    }
    schema = {
        "users": {
            "primary_key": "id",
            "static": True,
            "foreign_keys": keys(boss="users"),
            "columns": {"id": KEY, "boss": KEY, "segment": "category", "vip": "boolean", "tags": "list"}
            | {"seen": "date", "born": "category", "blank": "category", "in": "number", 'it\'s "odd"; --': "text"},
        },
        "products": {"primary_key": "id", "static": True, "columns": {"id": KEY}},
        "orders": {
            "primary_key": "id",
            "time_column": "at",
            "foreign_keys": keys(user_id="users", product_id="products"),
            "columns": {"id": KEY, "user_id": KEY, "product_id": KEY, "at": "date", "total": "number"}
            | {"status": {"type": "category", "known": "overwritten"}},
        },
        "public.transfers": {
            "time_column": "at",
            "foreign_keys": keys(sender="users", receiver="users"),
            "columns": {"sender": KEY, "receiver": KEY, "at": "date"},
        },
        "wishes": {"foreign_keys": keys(user_id="users"), "columns": {"user_id": KEY}},
    }
    return database(tables, schema)

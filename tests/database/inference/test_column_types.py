import json
import uuid

import pytest

from tests.database.inference.shop import days, infer

N = range(60)
CASES = [
    ("price", [i / 7 for i in N], "number"),
    ("rank", [i % 3 + 1 for i in N], "number"),
    ("quantity", [i % 2 for i in N], "number"),
    ("paid", [i % 7 for i in N], "number"),
    ("weight", [f"{i}.5" for i in N], "number"),
    ("gift", [i % 2 for i in N], "boolean"),
    ("gift", ["true", "False"] * 30, "boolean"),
    ("is_open", [1] * 60, "boolean"),
    ("branch", [f"{i:03}" for i in N], "identifier"),
    ("ref", [f"{i + 10}e3" for i in N], "identifier"),
    ("storeId", [i % 4 for i in N], "category"),
    ("store_id", [float(i % 4) if i else None for i in N], "category"),
    ("basket_id", list(N), "identifier"),
    ("order_no", list(N), "identifier"),
    ("Invoice", [536_000 + i for i in N], "identifier"),
    ("invoices", list(N), "number"),
    ("zip", [90000 + i for i in N], "identifier"),
    ("contact", [f"person{i}@example.com" for i in N], "identifier"),
    ("token", [str(uuid.UUID(int=i)) for i in N], "identifier"),
    ("channel", ["web", "in store", None] * 20, "category"),
    ("remark", [f"parcel {i} came late and wet" for i in N], "text"),
    ("seen", [str(days(i)) for i in N], "date"),
    ("seen", [f"{i % 28 + 1}/01/2024" for i in N], "date"),
    ("tags", [["a", "b"][: i % 3] for i in N], "list"),
    ("tags", [json.dumps(["a", "b"][: i % 3]) for i in N], "list"),
    ("related", [[i, i + 1] for i in N], "list"),
    ("embedding", [[i / 3, 1.0] for i in N], "vector"),
    ("embedding", [json.dumps([i / 3, 1.0]) for i in N], "vector"),
    ("words", [[i % 2, 0, 1] for i in N], "vector"),
    ("words", [json.dumps([i % 2, 0, 1]) for i in N], "vector"),
    ("flags", [[i % 2 == 0, True] for i in N], "vector"),
    ("counts", [[i % 4, 0, 0, 2, 0, 0, 1, 0] for i in N], "vector"),
    ("flags", [[1] * (i % 3) for i in N], "list"),
    ("tags", ["[]"] * 60, "list"),
    ("readings", [[0.5] * (i % 3) for i in N], "list"),
    ('odd "name', [float("nan")] * 60, "number"),
    ("raw", ["a", "b"] * 30, "category"),
]


@pytest.mark.parametrize(("name", "column", "kind"), CASES)
def test_type(name, column, kind):
    assert infer({"t": {name: column}}).tables["t"].columns[name].type == kind

import numpy as np
import pytest

from reldl.tasks.query.task import query_task
from tests.support import micros


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        ("SUM(orders.total * 2 + users.in, 0, 30)", {1: 21, 2: 12, 3: 5}),
        ("SUM(2*(orders.total -1), 0, 30)", {1: 18, 2: 8, 3: 0}),
        ("LAST(orders.total / 4 WHERE total * total > 20, 0, 30)", {1: 2.5, 2: 1.25}),
        ("SUM(orders.total, 0, 30) / COUNT(orders.*, 0, 7)", {1: 5, 2: 5}),
        ("SUM(orders.total, 0, 30) - 1 - -2 * COUNT(orders.*, 0, 30)", {1: 13, 2: 6, 3: 2}),
        ("6 / (1 / (users.in - 1))", {2: 6, 3: 12}),
        ("users.in + users.vip > 1.5", {1: 1, 2: 1}),
    ],
)
def test_arithmetic(db, target, wanted):
    task = query_task(db, f"PREDICT {target} FOR EACH users.id")
    examples = task.labelled(np.array([micros("2023-12-31")]))
    assert task.kind == ("binary" if "1.5" in target else "regression")
    assert dict(zip(db.keys("users", examples.rows)["id"], examples.labels, strict=True)) == wanted


def test_every_column_of_a_formula_is_hidden_when_it_is_the_target(db):
    task = query_task(db, "PREDICT users.in * users.vip FOR EACH users.id")
    assert task.hidden == {("users", "in"), ("users", "vip")}

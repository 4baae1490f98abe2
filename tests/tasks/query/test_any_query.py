"""Every mix of types either runs or is refused with a message. None reaches DuckDB and fails there."""

from random import Random

import numpy as np

from reldl.errors import TaskError
from reldl.tasks.query.parse import FUNCTIONS
from reldl.tasks.query.task import query_task
from tests.support import micros

OWN = [f"users.{name}" for name in ("id", "boss", "segment", "vip", "tags", "seen", "born", "blank", "in")]
CHILD = [f"orders.{name}" for name in ("*", "product_id", "at", "total", "status")]
CONSTANTS = ["1", "-2.5", "1e300", "9" * 20, "0.000123456789012345678", "'1'", "'a\0\\'", "'0001-01-01'", "TRUE"]
ENDINGS = ["", " IS NULL", " = {}", " < {}", " IN ({}, {})", " LIKE {}", " CONTAINS {}", " ENDS WITH {}"]


def random_query(random):
    def value():
        aggregate = f"{random.choice(FUNCTIONS)}({random.choice(CHILD)}, 0, 30)"
        return random.choice([aggregate, aggregate, random.choice(OWN), random.choice(CONSTANTS)])

    others = [random.choice([*CONSTANTS, value(), value()]) for _ in range(2)]
    return f"PREDICT {value()}{random.choice(ENDINGS).format(*others)} FOR EACH users.id"


def test_a_query_runs_or_is_refused(db):
    random, cutoffs, ran = Random(0), np.array([micros("2023-12-31")]), 0
    for _ in range(500):
        try:
            task = query_task(db, random_query(random))
        except TaskError:
            continue
        assert all(label is not None for label in task.labelled(cutoffs).labels)
        ran += 1
    assert ran > 100

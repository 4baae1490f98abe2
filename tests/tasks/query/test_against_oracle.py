from random import Random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from reldl.tasks.query.task import query_task
from tests.tasks.query.oracle import REDUCERS, Shop


def as_dict(db, examples):
    assert list(np.lexsort((examples.rows, examples.cutoffs))) == list(range(len(examples)))
    keys = db.keys("customers", examples.rows)
    labels = examples.labels if len(examples.labels) else [True] * len(examples)
    found = dict(zip(zip(examples.cutoffs, keys["land"], keys["id"], strict=True), labels, strict=True))
    assert len(found) == len(examples)
    return found


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_random_queries_on_random_shops(seed):
    random = Random(seed)
    shop = Shop(random)
    db, cutoffs = shop.database(), np.array(shop.cutoffs) * 10**6
    for _ in range(3):
        target, label = shop.condition(True) if random.random() < 0.25 else shop.aggregate(True, list(REDUCERS))
        where, passes = shop.condition(False) if random.random() < 0.6 else ("TRUE", lambda *_: True)
        assuming, assumed = shop.comparison(True) if random.random() < 0.25 else ("TRUE", lambda *_: True)
        text = f"PREDICT {target} FOR EACH customers.(land, id) WHERE {where} ASSUMING {assuming}"
        task = query_task(db, text)

        assert as_dict(db, task.labelled(cutoffs)) == shop.examples(label, passes, assumed), text
        rows, times = (grid.ravel() for grid in np.meshgrid(np.arange(db.size("customers"))[::-1], cutoffs))
        assert as_dict(db, task.labels_for(rows, times)) == shop.examples(label, assumed), text
        wanted = {key: True for key in shop.examples(lambda *_: True, passes) if key[0] == cutoffs[-1]}
        assert as_dict(db, task.to_predict(cutoffs[-1])) == wanted, text

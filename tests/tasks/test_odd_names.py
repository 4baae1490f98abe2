"""Tables and columns may be called anything that reldl's own SQL calls something."""

import numpy as np
import pandas as pd
import pytest

import reldl

NAMES = "n t c p v w k0 v0 c0 value cutoff entity position found raw place wanted label given".split()  # noqa: SIM905


@pytest.mark.parametrize(("key", "amount"), [("n", "v"), ("v0", "n"), ("cutoff", "entity"), ("position", "value")])
def test_names_that_are_also_aliases(key, amount):
    others = {name: np.arange(24) % 5 + 0.5 for name in NAMES}
    ids, start = [f"k{i}" for i in range(12)], pd.Timestamp("2024-01-01 08:00")
    parents = pd.DataFrame({key: ids, "created_at": start} | {n: v[:12] for n, v in others.items() if n != key})
    times = start + pd.to_timedelta(np.arange(24) * 2, unit="D")
    events = pd.DataFrame(others | {key: ids * 2, amount: np.arange(24.0), "happened_at": times})
    db = reldl.connect({"p": parents, "c": events}, threads=1)
    assert [(found.columns, found.table) for found in db.schema.tables["c"].foreign_keys] == [((key,), "p")]
    for table in ("p", "c"):
        found = reldl.labels(db, f'PREDICT SUM(c."{amount}", 0, 20) FOR EACH {table}."{key}"', at="2024-01-25")
        assert dict(zip(found.iloc[:, 0], found.iloc[:, 2], strict=True)) == {
            name: (12 + i) * (i < 10) for i, name in enumerate(ids)
        }

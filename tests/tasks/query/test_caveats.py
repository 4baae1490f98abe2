import pandas as pd
import pytest

import reldl
from reldl.notes import collecting


@pytest.fixture(scope="module")
def plans():
    started = pd.date_range("2024-01-01 09:00", periods=40, freq="3D")
    ended = pd.Series(started + pd.Timedelta(days=45)).where(lambda times: times < started[-1])
    columns = {"started_at": started, "canceled_at": ended, "tier": ["Basic", "Team"] * 20}
    return reldl.connect({"plans": pd.DataFrame({"customer_id": [1, 2, 3, None] * 10, **columns})})


def told(db, target):
    with collecting() as notes:
        reldl.labels(db, f"PREDICT {target} FOR EACH plans.customer_id", at="2024-02-01")
    return "\n".join(notes)


def test_a_class_that_no_row_has(plans):
    notes = told(plans, "COUNT(plans.* WHERE tier IN ('team', 'Basic'), 0, 30)")
    assert "No row has plans.tier = 'team'. Did you mean 'Team'?" in notes
    assert "Basic" not in notes


def test_a_window_that_does_not_follow_the_date_that_is_counted(plans):
    assert "by started_at, not by canceled_at" in told(plans, "COUNT(plans.canceled_at, 0, 30) > 0")
    assert "window" not in told(plans, "COUNT(plans.started_at, 0, 30) > 0")


def test_rows_without_an_entity_are_counted(plans):
    assert "10 row(s) of plans have no customer_id" in told(plans, "COUNT(plans.*, 0, 30)")

import numpy as np
import pandas as pd
import pytest
import yaml

import reldl
from reldl.notes import collecting
from tests.auditing.planted import CHURN, END, TEST_AT, VISITS, days, gym, keys, leaks, leaky_shop, shop
from tests.support import public_data


def audit(tables, task=CHURN, schema=None, **options):
    """Findings by (table, column). No check may have failed."""
    db = reldl.connect(tables, schema=schema or (keys(tables) if isinstance(tables, dict) else None), threads=1)
    with collecting() as notes:
        findings = reldl.audit(db, task, **options)
    assert not [text for text in notes if "audit failed" in text]
    assert all(list(f) == ["table", "column", "severity", "reason", "fix"] for f in findings)
    return {(f["table"], f["column"]): f for f in findings}


def errors(findings):
    return {subject for subject, finding in findings.items() if finding["severity"] == "error"}


def merged(one, other):
    both = {k: merged(one[k], other[k]) for k in one.keys() & other.keys() if isinstance(one[k], dict)}
    return one | other | both


def found_then_fixed(tables, expected, task=CHURN, schema=None):
    """The audit finds exactly these, and nothing once its fixes are in the schema."""
    schema = schema or keys(tables)
    findings = audit(tables, task, schema)
    assert set(findings) == expected
    for finding in findings.values():
        schema = merged(schema, yaml.safe_load(finding["fix"]))
    assert audit(tables, task, schema) == {}
    return findings


def planted(tables):
    return {(table, column) for table, columns in leaks(tables).items() for column in columns}


@pytest.mark.parametrize(("events", "seed"), [(1000, 1), (6000, 2), (30_000, 0)])
def test_the_clean_demo_raises_no_alarm(events, seed):
    assert audit(shop(events, seed)) == {}


def test_columns_computed_from_the_whole_history_are_proven():
    assert errors(found_then_fixed(leaky_shop(), planted(shop()))) == planted(shop())


def test_a_churn_flag_is_proven_under_any_name():
    tables = shop()
    churned = leaks(tables)["customers"]["is_churned"]
    tables["customers"] = tables["customers"].assign(q=churned, why=np.where(churned, "price", None))
    assert errors(audit(tables)) == {("customers", "q"), ("customers", "why")}


def test_the_test_period_does_not_change_the_errors():
    tables = leaky_shop()
    before = {k: f for k, f in audit(tables, test_at=TEST_AT).items() if f["severity"] == "error"}
    orders, rng = tables["orders"], np.random.default_rng(0)
    late = orders.ordered_at > TEST_AT
    orders.loc[late, "customer_id"] = rng.integers(1, 200, late.sum())
    orders.loc[late, "total"] = 1e6
    tables["orders"] = orders[~late | (rng.random(len(orders)) < 0.7)]
    after = audit(tables, test_at=TEST_AT)
    assert len(before) >= 10
    assert {k: f for k, f in after.items() if f["severity"] == "error"} == before


def test_a_copy_of_the_test_label_is_only_a_warning():
    tables, task = gym(0, rates=(1, 1), staggered=False), "PREDICT COUNT(visits.*, 0, 30) > 0 FOR EACH members.id"
    test = reldl.labels(reldl.connect(tables, schema=keys(tables)), task).query("split == 'test'")
    tables["members"]["outcome"] = tables["members"].id.map(test.set_index("id").label)
    assert found_then_fixed(tables, {("members", "outcome")}, task)["members", "outcome"]["severity"] == "warning"


@pytest.mark.parametrize("staggered", [True, False])
@pytest.mark.parametrize(
    "cause", [{"rates": (1, 8)}, {"rates": (3, 3), "jitter": 1.2}, {"rates": (4, 4), "stays": (90, 1e6)}]
)
def test_a_fixed_trait_that_drives_behaviour_is_no_leak(cause, staggered):
    assert audit(gym(1, staggered=staggered, **cause), VISITS) == {}


def test_an_amount_that_later_events_pay_off_is_no_leak():
    tables = gym(2, rates=(4, 4), stays=(150, 150))
    members, visits = tables["members"], tables["visits"]
    members["quota"] = members.id.map(visits.groupby("member_id").size())
    tables["visits"] = visits[visits.visited_at < pd.Timestamp("2025-01-01")]
    assert audit(tables, VISITS) == {}


def test_an_order_paid_in_parts_keeps_its_total():
    tables = shop(6000, 2)
    orders = tables["orders"]
    parts = [
        pd.DataFrame({"order_id": orders.id, "paid_at": orders.ordered_at + days(wait), "amount": orders.total / 2})
        for wait in (0, 10)
    ]
    tables["payments"] = pd.concat(parts).query("paid_at < @END")
    tables["customers"]["total_amount"] = leaks(tables)["customers"]["lifetime_spend"]
    assert errors(audit(tables)) == {("customers", "total_amount")}


def test_overwritten_dates():
    tables = shop(6000, 2)
    last = tables["customers"].id.map(tables["orders"].groupby("customer_id").ordered_at.max())
    tables["customers"] = tables["customers"].assign(last_order_at=last, expires_at=last + days(365))
    findings = found_then_fixed(tables, {("customers", "last_order_at"), ("customers", "expires_at")})
    assert findings["customers", "last_order_at"]["severity"] == "info"


def test_event_columns_that_have_not_settled():
    tables, rng = shop(), np.random.default_rng(0)
    orders = tables["orders"]
    age, refunded = (END - orders.ordered_at).dt.days, rng.random(len(orders)) < 0.12
    orders["status"] = np.where(age < 4, "placed", np.where(refunded & (age > 14), "returned", "delivered"))
    orders["refund_amount"] = np.where(refunded & (age > 20), orders.total, 0)
    orders["x9"] = np.where(age > rng.uniform(3, 12, len(age)), rng.integers(1, 6, len(age)), np.nan)
    orders["week"] = orders.ordered_at.dt.strftime("W%G-%V")
    orders["month"] = orders.ordered_at.dt.month
    findings = found_then_fixed(tables, {("orders", "status"), ("orders", "refund_amount"), ("orders", "x9")})
    assert not errors(findings)


def test_tables_without_time():
    tables = shop(15_000)
    customers, computed = tables["customers"], leaks(tables)["customers"]
    tables["profiles"] = pd.DataFrame({"customer_id": customers.id, "worth": computed["lifetime_spend"]})
    tables["exits"] = pd.DataFrame({"customer_id": customers.id[computed["is_churned"]]})
    tables["wishlist"] = pd.DataFrame({"customer_id": [1, 1, 2], "product_id": [1, 2, 1]})
    schema = keys(tables, profiles={"static": True}, exits={"static": True})
    findings = found_then_fixed(tables, {("profiles", "worth"), ("exits", None), ("wishlist", None)}, schema=schema)
    assert [finding["severity"] for finding in findings.values()] == ["error", "warning", "info"]


def test_children_older_than_their_parents():
    tables = shop(6000, 2)
    tables["customers"].loc[::3, "signed_up_at"] += days(60)
    schema = keys(tables, customers={"time_column": "signed_up_at"})
    found_then_fixed(tables, {("customers", "signed_up_at")}, schema=schema)


def test_a_key_that_points_at_a_later_row():
    tables = shop(6000, 2)
    tables["customers"]["order_id"] = tables["customers"].id.map(tables["orders"].groupby("customer_id").id.max())
    found_then_fixed(tables, {("customers", "order_id")})


def test_entities_listed_before_they_turn_up():
    tables, task = shop(6000, 2), "PREDICT COUNT(orders.*, 0, 30, days) > 0 FOR EACH customers.id"
    schema = keys(tables, customers={"time_column": None})
    findings = found_then_fixed(tables, {("customers", None)}, task, schema)
    assert yaml.safe_load(findings["customers", None]["fix"])["tables"]["customers"]["time_column"] == "signed_up_at"

    del tables["customers"]["signed_up_at"]
    where = audit(tables, task)["customers", None]["fix"].partition("WHERE")[2]
    assert audit(tables, f"{task} WHERE {where}") == {}


@pytest.mark.parametrize(("events", "seed", "thin_days"), [(30_000, 0, 5), (6000, 2, 25)])
def test_a_partly_loaded_last_period(events, seed, thin_days):
    tables = shop(events, seed)
    orders, start = tables["orders"], END - days(thin_days)
    tables["orders"] = orders[(orders.ordered_at < start) | (orders.id % 5 == 0)]
    end = audit(tables)["orders", "ordered_at"]["fix"].split("--data-end ")[1]
    assert abs(pd.Timestamp(end) - start) <= days(3)
    assert audit(tables, data_end=end) == {}


def test_every_kind_of_task(tmp_path):
    tables, spend = shop(6000, 2), ("customers", "lifetime_spend")
    tables["customers"]["lifetime_spend"] = leaks(tables)["customers"]["lifetime_spend"]
    reldl.labels(reldl.connect(tables, schema=keys(tables)), CHURN).to_csv(tmp_path / "labels.csv")
    for task in (
        "PREDICT LIST_DISTINCT(order_items.product_id, 0, 14, days) RANK TOP 5 FOR EACH customers.id",
        "PREDICT customers.segment FOR EACH customers.id",
        {"labels": str(tmp_path / "labels.csv"), "entity": "customers", "kind": "binary", "horizon": "30 days"},
    ):
        assert errors(audit(tables, task)) == {spend}
    assert audit(tables, "PREDICT products.category FOR EACH products.id").get(spend) is None


def test_odd_data():
    tables = gym(0, members=80)
    odd = {"empty": np.nan, "same": 1.0, 'a "b"': np.inf, "huge": 1e308, "tags": [["a"]] * 80, "text": None}
    tables["members"] = tables["members"].assign(**odd)
    tables["visits"] = tables["visits"].assign(minutes=1e308, member_id=lambda t: t.member_id.where(t.id % 9 > 0))
    tables["notes"] = tables["visits"][:0]
    tables["profiles"] = pd.DataFrame({"member_id": [], "size": []})
    schema = keys(tables, notes={"time_column": "visited_at"}, profiles={"static": True})
    assert audit(tables, VISITS, schema) == {}


@pytest.mark.parametrize(
    ("source", "task"),
    [
        ("f1/relbench", "PREDICT AVG(results.positionOrder, 0, 60) FOR EACH drivers.driverId"),
        ("samples/chinook/Chinook_Sqlite.sqlite", "PREDICT SUM(Invoice.Total, 0, 90) FOR EACH Customer.CustomerId"),
    ],
)
def test_public_data_loses_no_column(source, task):
    assert not errors(audit(public_data(source), task))


def test_columns_that_are_filled_in_with_a_bare_label():
    rng = np.random.default_rng(0)
    missed, past = rng.random(600) < 0.3, np.arange(600) < 560
    paid = past & ~missed & (rng.random(600) < 0.85)
    slots = {
        "id": np.arange(600),
        "created_at": END - days(np.arange(600)[::-1] * 0.9),
        "missed": pd.array(np.where(past, missed, None), dtype="boolean"),
        "status": np.select([~past, missed], ["booked", "absent"], "seen"),
        "fee": np.where(paid, 45.5, np.nan),
        "distance": missed * 2 + rng.normal(size=600),
    }
    found = audit({"slots": pd.DataFrame(slots)}, "PREDICT slots.missed FOR EACH slots.id")
    assert {column: f["severity"] for (_, column), f in found.items()} == {"status": "error", "fee": "warning"}
    assert "null in 100% of the rows to predict" in found["slots", "fee"]["reason"]


def test_a_score_that_drops_for_those_who_left():
    tables = gym(0, rates=(4.0,), stays=(300,))
    members = tables["members"]
    left = members.id.map(tables["visits"].groupby("member_id").visited_at.max()) < END - days(45)
    members["health"] = np.random.default_rng(0).uniform(0, 50, len(members)) + 50 * ~left
    assert {subject: f["severity"] for subject, f in audit(tables, VISITS).items()} == {
        ("members", "health"): "warning"
    }

"""Entities with no table of their own, and totals other than sums."""

import numpy as np
import pandas as pd

from tests.auditing.planted import gym, keys
from tests.auditing.test_checks import audit, errors, found_then_fixed

FLAT = "PREDICT COUNT(visits.*, 0, 30) FOR EACH visits.member_id WHERE COUNT(visits.*, -90, 0) > 0"
NO_KEYS = {"tables": {}}


def flat():
    tables = gym(3, rates=(2, 4), stays=(150, 150), members=300)
    return tables["visits"].merge(tables["members"][["id", "group"]].rename(columns={"id": "member_id"}))


def test_rows_of_other_tables_may_be_older_than_the_first_sale():
    visits = flat()
    emails = pd.DataFrame({"member_id": visits.member_id, "sent_at": visits.visited_at - pd.Timedelta(days=40)})
    assert audit({"visits": visits, "emails": emails}, FLAT, NO_KEYS) == {}


def test_a_customers_totals_on_every_row_of_a_flat_file_are_proven():
    visits = flat()
    own = visits.groupby("member_id")
    visits = visits.assign(x=own.minutes.transform("sum"), churned=own.visited_at.transform("max") < "2025-05-01")
    expected = {("visits", "x"), ("visits", "churned")}
    assert errors(found_then_fixed({"visits": visits}, expected, FLAT, NO_KEYS)) == expected


def test_a_later_row_may_tell_what_has_happened():
    visits = flat()
    last = visits.groupby("member_id").agg(cancelled_at=("visited_at", "max"), visits=("id", "size")).reset_index()
    assert audit({"visits": visits, "cancellations": last[last.cancelled_at < "2025-05-01"]}, FLAT, NO_KEYS) == {}


def test_career_wins_best_finish_and_last_year():
    tables = gym(4, rates=(3, 3), stays=(120, 120), members=300)
    members, visits, start = tables["members"], tables["visits"], pd.Timestamp("2024-01-01")
    for frame, column in ((members, "joined_at"), (visits, "visited_at")):
        frame[column] = pd.Timestamp("2005-01-01") + (frame[column] - start) * 10
    visits["place"] = np.random.default_rng(0).integers(1, 12, len(visits))
    own = visits.assign(won=visits.place == 1, year=visits.visited_at.dt.year).groupby("member_id")
    planted = {"a": own.won.sum(), "best_finish": own.place.min(), "b": own.year.max()}
    tables["members"] = members.assign(**{name: members.id.map(values) for name, values in planted.items()})
    found = audit(tables, "PREDICT COUNT(visits.*, 0, 300) FOR EACH members.id", keys(tables))
    assert {column: finding["severity"] for (_, column), finding in found.items()} == {
        "a": "error",
        "b": "error",
        "best_finish": "error",
    }

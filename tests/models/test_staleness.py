"""`evaluate` on newer data, with decay and drift planted in it, and without."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import reldl
from reldl.commands.evaluate import _staleness_text
from tests.models import meters

FRAMES = meters.tables()
READINGS = FRAMES["readings"]
LATE = READINGS["at"] > meters.day(70)


@pytest.fixture(scope="module")
def model():
    return meters.fit(FRAMES, meters.YES_NO)


def evaluate(model, readings, **options):
    return model.evaluate(meters.connect(FRAMES | {"readings": readings}), **{"data_end": meters.day(100)} | options)


def drifted(card):
    return {entry["column"]: entry["change"] for entry in card["drift"] if entry["drifted"]}


def test_more_of_the_same_raises_no_alarm(model):
    card, db = evaluate(model, READINGS), meters.connect(FRAMES)
    assert card["staleness"]["status"] == "holds"
    assert not drifted(card)
    assert {entry["column"] for entry in card["drift"]} == {"size", "steady", "usage", "band", "voltage", "route"}
    assert [period["cutoff"] for period in card["by_cutoff"]] == [str(meters.day(d).date()) for d in range(50, 100, 10)]
    found = model.predict(db, meters.day(70)).merge(reldl.labels(db, meters.YES_NO, at=meters.day(70)))
    assert card["by_cutoff"][2]["metrics"]["roc_auc"] == pytest.approx(
        roc_auc_score(found["label"], found["prediction"])
    )


def test_a_broken_relation_is_stale_though_no_column_moved(model):
    usage = READINGS["usage"].mask(LATE, np.random.default_rng(1).permutation(READINGS["usage"]))
    card = evaluate(model, READINGS.assign(usage=usage))
    assert card["staleness"]["status"] == "stale"
    assert not drifted(card)
    assert [period["metrics"]["roc_auc"] > 0.7 for period in card["by_cutoff"]] == [True, True, False, False, False]
    assert _staleness_text(card)[-1].startswith("The model is stale")


def test_drifted_columns_are_named_with_their_change(model):
    changed = READINGS.assign(voltage=READINGS["voltage"] + 5 * LATE, route=READINGS["route"].mask(LATE, "z"))
    card = evaluate(model, changed)
    assert list(drifted(card)) == ["route", "voltage"]
    assert drifted(card)["route"] == "rare or new values in 0% of rows, now 100%"
    assert "readings.voltage" in _staleness_text(card)[-2]


def test_a_column_that_empties_and_a_feed_that_thins(model):
    thinned = READINGS.assign(voltage=READINGS["voltage"].mask(LATE))[~LATE | (READINGS["id"] % 4 == 0)]
    found = drifted(evaluate(model, thinned))
    assert found["voltage"] == "empty in 0% of rows, now 100%"
    assert found[None].endswith("rows a day, now 12.5")


def test_there_is_no_verdict_without_newer_labels(model):
    assert evaluate(model, READINGS, data_end=meters.day(60))["staleness"]["status"] == "unknown"
    assert evaluate(model, READINGS, at=meters.day(20))["staleness"]["status"] == "unknown"

"""Intervals and sets, on noise whose size is planted."""

import json

import pandas as pd
import pytest

import reldl
from tests.models import meters
from tests.ranking import market
from tests.support import cli, cli_error

FRAMES = meters.tables()


@pytest.fixture(scope="module")
def db():
    return meters.connect(FRAMES)


@pytest.fixture(scope="module")
def model():
    return meters.fit(FRAMES, meters.NUMBER)


def with_labels(model, db, query, coverage, day=50):
    labels = reldl.labels(db, query, at=meters.day(day))
    return model.predict(db, meters.day(day), coverage=coverage).merge(labels, on=["id", "cutoff"])


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_hold_the_share_asked_for_and_follow_the_entity(model, db, coverage):
    found = pd.concat([with_labels(model, db, meters.NUMBER, coverage, day) for day in (50, 60, 70)])
    excess = found["label"].between(found["lower"], found["upper"]).mean() - coverage
    assert -0.04 < excess < 0.1  # the saved fit has more data than the one that was calibrated, so it errs less
    widths = (found["upper"] - found["lower"]).groupby(found["id"].map(FRAMES["meters"]["steady"])).mean()
    assert widths[False] > 2.5 * widths[True]


def test_the_scorecard_says_what_predict_reaches_on_test(model, db):
    found, said = with_labels(model, db, meters.NUMBER, 0.9), model.metrics["uncertainty"]
    assert said["covered"] == found["label"].between(found["lower"], found["upper"]).mean()
    assert said["mean_width"] == pytest.approx((found["upper"] - found["lower"]).mean())
    assert said["mean_width"] < said["constant_width"]
    assert model.evaluate(db, meters.day(50))["uncertainty"] == pytest.approx(said)


def test_an_interval_changes_no_prediction_and_depends_on_no_other_entity(model, db, tmp_path):
    whole = model.predict(db, coverage=0.8)
    pd.testing.assert_frame_equal(whole.drop(columns=["lower", "upper"]), model.predict(db))
    model.save(tmp_path / "m")
    alone = reldl.load(tmp_path / "m").predict(db, entities=[7], coverage=0.8)
    pd.testing.assert_frame_equal(alone, whole[whole["id"] == 7].reset_index(drop=True), check_exact=True)


def test_test_labels_reach_the_calibration_only_with_refit(model, db, tmp_path):
    readings = FRAMES["readings"]
    late = readings.assign(usage=readings["usage"].mask(readings["at"] > meters.day(50), 9999))
    fits = {"same": model, "late": meters.fit(FRAMES | {"readings": late}, meters.NUMBER)}
    for name, fit in (fits | {"refit": meters.fit(FRAMES, meters.NUMBER, refit=True)}).items():
        fit.save(tmp_path / name)
    for file in ("calibration.json", "profile.json"):
        assert (tmp_path / "same" / file).read_bytes() == (tmp_path / "late" / file).read_bytes()
    counts = [
        len(json.loads((tmp_path / name / "calibration.json").read_text())["scores"]) for name in ("same", "refit")
    ]
    assert counts == [500, 1000]


@pytest.mark.parametrize(("query", "classes"), [(meters.YES_NO, {0, 1}), (meters.CLASS, {"low", "mid", "high"})])
def test_sets_hold_the_true_class(db, query, classes):
    model = meters.fit(FRAMES, query)
    found, said = with_labels(model, db, query, 0.9), model.metrics["uncertainty"]
    held = [label in members for label, members in zip(found["label"], found["prediction_set"], strict=True)]
    assert said["covered"] == sum(held) / len(held) == pytest.approx(0.9, abs=0.05)
    assert said["mean_set_size"] == found["prediction_set"].map(len).mean() < 0.75 * len(classes)
    assert set(found["prediction_set"].explode()) == classes


def test_the_command_line(model, tmp_path):
    model.save(saved := tmp_path / "m")
    (source := tmp_path / "data").mkdir()
    for name, frame in FRAMES.items():
        frame.to_parquet(source / f"{name}.parquet")
    cli("predict", saved, source, "--coverage", 0.9, "-o", tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["id", "cutoff", "prediction", "lower", "upper"]
    assert "At --coverage 0.8, intervals held" in cli("evaluate", saved, source, "--coverage", 0.8).stdout
    assert "such as 0.9 for 90%" in cli_error("predict", saved, source, "--coverage", 90)
    assert "takes 999 calibration examples, and this model has 500" in cli_error(
        "predict", saved, source, "--coverage", 0.999
    )


def test_a_ranking_has_no_coverage():
    frames = market.tables()
    with pytest.raises(reldl.ReldlError, match="this task is a ranking"):
        market.fit(frames, "popular").predict(frames, coverage=0.9)

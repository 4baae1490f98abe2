"""How `auto` chooses: backtests, the blend, calibration, the statistic and the budget."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import reldl
from reldl.database.clock import DAY
from reldl.errors import TaskError
from reldl.models import blend
from reldl.models.backtests import backtests
from reldl.models.budget import deadline_after
from reldl.tasks.bind import bind_task
from reldl.tasks.splits import make_splits
from reldl.tasks.target import Target
from reldl.tasks.task import Kind
from tests.models import clubs

BINARY = Target(kind=Kind.BINARY)


def test_backtests_learn_only_from_labels_that_were_known():
    task = bind_task(clubs.connect(clubs.tables(months=14)), clubs.QUERY)
    splits = make_splits(task, every="10 days")
    folds = backtests(task, splits.train, splits.val)
    assert len(folds) == 3
    assert all(learned.cutoffs.max() + 30 * DAY <= held.cutoffs.min() for learned, held in folds)
    assert all(earlier.cutoffs.max() < later.cutoffs.min() for (_, later), (_, earlier) in itertools.pairwise(folds))
    assert len(backtests(task, splits.train, splits.train)) == 1


def truth(size=20_000):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 1.5, size)
    return log_odds, (rng.random(size) < expit(log_odds)).astype(float), rng


def test_a_blend_follows_the_evidence():
    log_odds, labels, rng = truth()
    one, other = (expit(log_odds + rng.normal(0, 1, len(labels))) for _ in range(2))
    assert blend.choose_share(BINARY, labels, one, other, default=0) == pytest.approx(0.5, abs=0.11)
    assert blend.choose_share(BINARY, labels, expit(log_odds), rng.permutation(one), default=0.5) == 0


@pytest.mark.parametrize("distortion", [0.5, 1, 2])
def test_calibration_undoes_too_much_or_too_little_confidence(distortion):
    log_odds, labels, _ = truth()
    given = expit(distortion * log_odds)
    calibrated = blend.sharpened(given, *blend.choose_slope(BINARY, labels, given))
    assert np.abs(calibrated - expit(log_odds)).mean() < 0.02


def skewed():
    """Each value is exponential, so its median is ln 2 times its mean."""
    rng = np.random.default_rng(0)
    size = rng.choice([10.0, 100.0], 4000)
    cost = np.where(np.arange(4000) < 3800, rng.exponential(size), np.nan)
    return {"jobs": pd.DataFrame({"id": range(4000), "size": size, "cost": cost})}


@pytest.mark.parametrize("model", ["trees", "gnn"])
@pytest.mark.parametrize(("statistic", "factor"), [(None, np.log(2)), ("mean", 1)])
def test_regression_gives_the_statistic_that_was_asked_for(model, statistic, factor):
    fitted = reldl.fit(skewed(), "PREDICT jobs.cost FOR EACH jobs.id", model, statistic=statistic, threads=1)
    found = fitted.predict(skewed())
    assert found["prediction"].sum() == pytest.approx(factor * skewed()["jobs"]["size"][found["id"]].sum(), rel=0.1)
    assert fitted.metrics["prediction"] == found.attrs["prediction"] == (statistic or "median")


def test_a_statistic_needs_a_number():
    with pytest.raises(TaskError, match="Only a number has a mean"):
        clubs.fit(clubs.tables(), statistic="mean")


def test_a_spent_budget_still_gives_a_model(monkeypatch):
    """The clock is a fake one, on which every look at it takes a second."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: float(next(ticks)))
    model = clubs.fit(clubs.tables(), model="auto", budget=1)
    assert model.metrics["blend"] == {"trees": 1, "gnn": 0}
    assert model.predict(clubs.tables())["prediction"].between(0, 1).all()


@pytest.mark.parametrize("model", ["trees", "auto"])
def test_with_nothing_to_learn_from_it_predicts_the_base_rate(model):
    frame = pd.DataFrame({"id": range(400), "won": pd.array([True, False, False, False] * 99 + [None] * 4)})
    found = reldl.fit({"t": frame}, "PREDICT t.won FOR EACH t.id", model, threads=1).predict({"t": frame})
    assert found["prediction"].tolist() == pytest.approx([0.25] * 4, abs=0.05)


@pytest.mark.parametrize(("budget", "left"), [("5s", 4.5), ("10m", 598), (30, 28)])
def test_a_budget_keeps_time_back_for_closing(monkeypatch, budget, left):
    monkeypatch.setattr("reldl.models.budget.time", SimpleNamespace(monotonic=lambda: 100.0))
    assert deadline_after(budget) == 100 + left

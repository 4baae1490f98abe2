from types import SimpleNamespace

import numpy as np
import pytest

from reldl.database.clock import DAY, Duration
from reldl.evaluation.baselines import baselines, constant
from reldl.evaluation.metrics import score
from reldl.evaluation.scorecard import Scorecard
from reldl.notes import collecting
from reldl.tasks.target import Target
from reldl.tasks.task import Examples, Kind

TASK = SimpleNamespace(horizon=Duration(10), db=SimpleNamespace(schema=SimpleNamespace(timezone="UTC")))


def examples(rows, days, labels):
    return Examples(np.array(rows), np.array(days) * DAY, np.array(labels))


def test_an_entitys_label_counts_only_once_its_window_has_closed():
    history = examples([1, 1, 1, 2], [0, 10, 15, 15], [2.0, 6.0, 100.0, 50.0])
    target = Target.fit(Kind.REGRESSION, history.labels)
    found = baselines(TASK, target, constant(target, history), history, examples([1, 2, 1], [20, 20, 25], []))
    assert found["constant"].tolist() == [28, 28, 28]
    assert found["entity_last"].tolist() == [6, 28, 100]
    assert found["entity_mean"].tolist() == [4, 28, 36]


def test_class_baselines_are_shares():
    history = examples([1, 1, 2, 1], [0, 10, 10, 20], np.array(["a", "b", "b", "b"], dtype=object))
    target = Target.fit(Kind.MULTICLASS, history.labels)
    found = baselines(TASK, target, constant(target, history), history, examples([1, 3], [20, 20], []))
    assert found["entity_last"].tolist() == [[0, 1], [0.25, 0.75]]
    assert found["entity_mean"].tolist() == [[0.5, 0.5], [0.25, 0.75]]


def test_scores_by_hand():
    binary = score(Kind.BINARY, np.array([0.0, 0, 1, 1]), np.array([0.1, 0.6, 0.4, 0.9]))
    assert (binary["roc_auc"], binary["accuracy"]) == (0.75, 0.5)
    assert score(Kind.BINARY, np.ones(3), np.full(3, 0.9))["roc_auc"] is None
    errors = score(Kind.REGRESSION, np.array([0.0, 4]), np.array([1.0, 1]))
    assert errors == pytest.approx({"mae": 2, "rmse": 5**0.5, "r2": -0.25})


def test_a_class_that_training_never_met_counts_as_wrong():
    target = Target(kind=Kind.MULTICLASS, classes=["a", "b"])
    labels = target.encode(np.array(["b", "new"], dtype=object))
    assert score(Kind.MULTICLASS, labels, np.array([[0.1, 0.9], [0.1, 0.9]]))["accuracy"] == 0.5


@pytest.mark.parametrize(("ours", "said"), [([1.0, 2.0], False), ([9.0, 9.0], True)])
def test_says_when_a_baseline_does_as_well(ours, said):
    truth = examples([0, 1], [0, 0], [1.0, 2.0])
    with collecting() as notes:
        Scorecard().add("test", Target(kind=Kind.REGRESSION), truth, np.array(ours), {"constant": np.full(2, 1.5)})
    assert any("does not beat: constant" in note for note in notes) == said

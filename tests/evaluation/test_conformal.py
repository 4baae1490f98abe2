"""The conformal rank and the bootstrap, against their formulas."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from reldl.errors import ModelError
from reldl.evaluation import conformal
from reldl.evaluation.answers import Answers, interval
from reldl.tasks.task import Kind


@pytest.mark.parametrize(("count", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (100, 0.5, 51), (99, 0.07, 7)])
def test_the_reach_is_the_finite_sample_quantile(count, coverage, rank):
    assert conformal.reach(range(1, count + 1), coverage) == rank


def test_too_few_scores_are_refused_with_a_coverage_that_works():
    with pytest.raises(ModelError, match=r"takes 9 calibration examples, and this model has 8\. Ask for 0\.8888 or"):
        conformal.reach(range(8), 0.9)
    assert conformal.reach(range(8), 0.8888) == 7


def test_a_set_holds_the_likely_classes_and_is_never_empty():
    chances = np.array([[0.5, 0.4, 0.1], [0.3, 0.36, 0.34]])
    assert conformal.sets(chances, 0.6).tolist() == [[True, True, False], [False, True, False]]
    assert conformal.set_scores(np.array([2.0, -1]), chances).tolist() == [0.9, 1]


def answers(kind, metric, truth, predictions, rows):
    return Answers(kind, metric, rows, np.zeros(len(rows), dtype=np.int64), truth, {"model": predictions})


def test_the_quick_auroc_counts_ties_as_sklearn_does():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 500)
    chances = (0.3 * truth + rng.random(500)).round(1)
    found = answers(Kind.BINARY, "roc_auc", truth, chances, np.arange(500))
    assert found.main() == pytest.approx(roc_auc_score(truth, chances))


@pytest.mark.parametrize("repeats", [1, 9])
def test_an_interval_is_as_wide_as_the_number_of_entities_warrants(repeats):
    errors = np.random.default_rng(0).exponential(size=400)
    rows = np.tile(np.arange(400), repeats)
    low, high = interval(answers(Kind.REGRESSION, "mae", errors[rows], 0.0 * rows, rows).resampled()["model"])
    assert high - low == pytest.approx(2 * 1.96 * errors.std() / 20, rel=0.15)

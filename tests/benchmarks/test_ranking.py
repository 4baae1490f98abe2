"""`reldl bench` on a recommendation task, with the `relbench` package as the judge."""

import pytest
from relbench.submit import evaluate_task

from tests.support import cli_json


@pytest.mark.parametrize(("model", "history"), [("auto", "rolling"), ("history", "frozen")])
def test_relbench_gives_the_file_our_map(toy, model, history):
    file = toy.parent / "out.csv"
    result = cli_json("bench", toy, "brands", "--model", model, "--history", history, "--threads", 1, "-o", file)
    assert evaluate_task("toy/brands", file, dataset=toy) == {"map": pytest.approx(result["metrics"]["test"]["map"])}

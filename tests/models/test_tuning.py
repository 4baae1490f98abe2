import math
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from reldl.models import gnn, tuning
from reldl.models.budget import deadline_after
from reldl.models.design_search import Search
from reldl.models.learner import Resources
from reldl.nn.config import NetworkConfig, read_config
from reldl.tasks.bind import bind_task
from reldl.tasks.splits import make_splits
from tests.models import clubs
from tests.support import cli, cli_error

SPACE = {"layer": ("gcn", "gat", "gin"), "depth": (1, 2), "dropout": (0.0, 0.2), "channels": (8, 16, 32, 64)}
QUERY = "PREDICT COUNT(orders.*, 0, 30) = 0 FOR EACH customers.id"


def planted(config):
    """The width matters far more than the layer, which would hide it from an uncontrolled search. Dropout does not."""
    return 1000 / config.channels + {"gin": 0, "gcn": 0.1, "gat": math.inf}.get(config.layer, 9) - config.depth


def searched(trials, space=SPACE, loss=planted):
    search = Search(space, NetworkConfig(), loss, lambda: trials - len(search.losses))
    search.run(seed=0)
    return search


def test_ranks_recover_planted_effects():
    search = searched(30, {**SPACE, "layer": ("gcn", "gin", "pool")})
    assert len(search.losses) <= 30
    assert search.ranks() == {
        "layer": {"gin": 1, "gcn": 2, "pool": 3},
        "depth": {2: 1, 1: 2},
        "dropout": {0.0: 1.5, 0.2: 1.5},
        "channels": {64: 1, 32: 2, 16: 3, 8: 4},
    }
    assert (search.best.layer, search.best.depth, search.best.channels) == ("gin", 2, 64)


def test_a_small_space_is_exhausted_and_failures_rank_last():
    search = searched(math.inf)
    assert {choice: len(ranks) for choice, ranks in search.comparisons.items()} == {
        choice: 48 // len(values) for choice, values in SPACE.items()
    }
    assert search.ranks()["layer"] == {"gin": 1, "gcn": 2, "gat": 3}


@pytest.mark.parametrize("trials", range(1, 9))
def test_keeps_to_the_budget_and_to_the_start_unless_it_is_beaten(trials):
    search = searched(trials, loss=lambda config: 0.0)
    assert len(search.losses) <= trials
    assert search.best == NetworkConfig()
    assert all(bool(search.ranks()[choice]) == bool(ranks) for choice, ranks in search.comparisons.items())


def test_finds_that_a_signal_needs_depth_and_never_predicts_on_test(monkeypatch):
    task, predict, cutoffs = bind_task(clubs.connect(clubs.tables()), clubs.QUERY), gnn.GNN.predict, []
    splits = make_splits(task, **clubs.SPLITS)
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 2)
    monkeypatch.setattr(gnn.GNN, "predict", lambda *given: cutoffs.append(given[2].cutoffs) or predict(*given))
    monkeypatch.setattr(tuning, "SPACE", {"depth": (0, 1), "channels": (4, 8)})
    held = read_config({"channels": 16, "lookback": "30d", "learning_rate": 0.02})
    tuned = tuning.tune_network(task, splits, "gnn-plain", held, Resources(threads=1, deadline=deadline_after("1h")))
    assert list(tuned.report["choices"]) == ["depth"]
    assert tuned.report["choices"]["depth"]["comparisons"] == 1
    assert tuned.report["choices"]["depth"]["ranks"][-1] == {"value": 0, "rank": 3}
    assert tuned.report["best"]["score"] > 0.95
    assert np.concatenate(cutoffs).max() < splits.test.cutoffs.min()


def test_the_command_reports_and_writes_a_config(shop_file, tmp_path, monkeypatch):
    held, best, room = tmp_path / "held.yaml", tmp_path / "best.yaml", count(4, -0.25)
    held.write_text("depth: 1\nfanout: 2\nchannels: 4\nlayer: pool\nlookback: none\n")
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 1)
    monkeypatch.setattr(tuning, "SPACE", {"sampling": ("uniform",), "pre_layers": range(8)})
    monkeypatch.setattr(tuning._Trials, "room", lambda self: next(room))
    text = cli("tune", shop_file, QUERY, "--budget", "1h", "--config", held, "-o", best, "--model", "gnn-plain").stdout
    assert "an order may well be chance" in text
    assert "no time to compare: pre_layers." in text
    assert read_config(best).channels == 4
    assert "states every setting" in cli_error("tune", shop_file, QUERY, "--budget", "1h", "--config", best)


def test_room_leaves_time_for_the_slowest_trial(monkeypatch):
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=lambda: 90))
    trials = tuning._Trials(*[None] * 5, Resources(deadline=100), limit=3, done={1: {"seconds": 2}, 2: {"seconds": 4}})
    assert trials.room() == 1 + (10 - 4) / 3


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--model", "trees"], "Only a network"), (["-o", "shop.db"], "ends in .yaml"), (["--budget", "soon"], "budget")],
)
def test_refuses_before_the_source_is_read(options, message):
    assert message in cli_error("tune", "nowhere.db", QUERY, "--budget", "1m", *options)

"""Each design, from the config to a saved model."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import reldl
from reldl.database.clock import DAY
from reldl.errors import ModelError
from reldl.models import gnn
from reldl.nn.config import NetworkConfig, read_config, write_config
from reldl.nn.conv import LAYERS
from tests.models import clubs
from tests.support import cli_error, cli_json, micros

AT = pd.Timestamp("2023-06-30")
SMALL = {"depth": 1, "channels": 16, "learning_rate": 0.02, "lookback": "30 days"}
DESIGNS = [
    *({"layer": layer} for layer in LAYERS),
    {"skip": "concat", "norm": "rms", "pre_layers": 2, "post_layers": 0, "depth": 2, "sampling": "uniform"},
    {"skip": "none", "norm": "none", "pre_layers": 0, "post_layers": 2, "dropout": 0, "depth": 2, "layer": "hgt"},
]


@pytest.fixture(scope="module")
def db():
    return clubs.connect(clubs.tables())


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 3)


def fit(db, config):
    return reldl.fit(db, clubs.QUERY, "gnn-plain", config=config, threads=1, **clubs.SPLITS)


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: "-".join(map(str, design.values())))
def test_finds_the_cause_saves_loads_and_ignores_the_batch(db, design, tmp_path):
    model = fit(db, {**SMALL, **design})
    assert model.metrics["test"]["roc_auc"] > 0.95
    expected = model.predict(db, at=AT)
    model.save(tmp_path / "model")
    loaded = reldl.load(tmp_path / "model")
    assert design.items() <= loaded.metrics["config"].items()
    some = loaded.predict(db, at=AT, entities=[77, 3])
    assert_frame_equal(some, expected.set_index("id").loc[[77, 3]].reset_index(), check_exact=True)


def test_the_transformer_keeps_deep_rows_with_their_own_example(db, monkeypatch):
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 1)
    model = fit(db, {"layer": "transformer", "depth": 2, "fanout": 4, "channels": 8})
    expected = model.predict(db, at=AT).set_index("id").loc[[77, 3]].reset_index()
    assert expected["prediction"].is_unique
    assert_frame_equal(model.predict(db, at=AT, entities=[77, 3]), expected, check_exact=True)


def test_sampling_settings_reach_the_batches(db, monkeypatch):
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 1)

    def ages(**settings):
        model = fit(db, {"depth": 1, "channels": 4, **settings})
        batch = model._learner._batcher(model._bind(db, 1))(np.arange(120), np.full(120, micros(AT)))
        level = next(below.level for below in batch.below if below.level.table == "visits")
        return (micros(AT) - db.times("visits")[level.rows]) / DAY

    assert np.bincount(ages(lookback="60d").astype(int) // 30).tolist() == [120, 120]
    assert 70 < ages(sampling="uniform", fanout=1).mean() < 110  # one visit a month, for six months


def test_a_file_is_read_as_people_type_it_and_written_back(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("layer: SAGE_max\nlearning_rate: 1e-3\nnorm: None\nlookback: 90\ntext_model: none\n", "utf-16")
    config = read_config(path)
    assert dict(config) == dict(NetworkConfig(layer="sage-max", learning_rate=0.001, norm="none", lookback="90 days"))
    write_config(config, path)
    assert "version: 1" in path.read_text()
    assert dict(read_config(str(path))) == dict(config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"chanels": 8}, "at chanels: unknown setting. Did you mean 'channels'?"),
        ({"layer": "transfomer"}, "Did you mean 'transformer'?"),
        ({"norm": "batch"}, "Choose from: layer, rms, none."),
        ({"channels": 50}, "at channels: Input should be a multiple of 4"),
        ({"lookback": "a while"}, "at lookback: Cannot read 'a while' as a duration"),
        ({"version": 2}, "Upgrade reldl"),
        ("missing.yaml", "The config file missing.yaml cannot be read"),
        (["gat"], "must hold settings"),
    ],
)
def test_a_mistake_is_named_before_the_source_is_read(config, message):
    with pytest.raises(ModelError) as caught:
        reldl.fit("nowhere.db", clubs.QUERY, config=config)
    assert message in str(caught.value)


def test_train_takes_a_config_file(shop_file, tmp_path):
    query, path = "PREDICT COUNT(orders.*, 0, 30) = 0 FOR EACH customers.id", tmp_path / "config.yaml"
    arguments = ("train", shop_file, query, "-o", tmp_path / "model", "--model", "gnn-plain", "--config", path)
    path.write_text("layer: gatt\n")
    assert "Did you mean 'gat'?" in cli_error(*arguments)
    path.write_text("layer: gat\ndepth: 1\nfanout: 2\nchannels: 4\n")
    assert cli_json(*arguments)["config"]["layer"] == "gat"
    assert type(reldl.load(tmp_path / "model")._learner.network.entity.conv).__name__ == "GAT"

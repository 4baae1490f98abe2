import json

import numpy as np
import pandas as pd
import pytest

from reldl import kg
from tests.support import cli, cli_error, cli_json

HIDDEN = {"valid": [("00000001", "uses", "room1b")], "test": [("00000000", "uses", "room0a")]}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Person p uses the three rooms of club p % 4."""
    folder, model = tmp_path_factory.mktemp("graph"), tmp_path_factory.mktemp("kg") / "model"
    facts = {(f"{p:08}", "uses", f"room{p % 4}{room}") for p in range(20) for room in "abc"}
    train = facts - {*HIDDEN["valid"], *HIDDEN["test"], ("00000002", "uses", "room2c")}
    for split, rows in {"train": train, **HIDDEN}.items():
        (folder / f"{split}.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder, model, cli_json("kg", "train", folder, "-o", model, "--dim", 16, "--epochs", 60, "--threads", 1)


def test_a_saved_model_scores_as_it_did_in_training(trained):
    folder, model, card = trained
    assert card["metrics"]["test"]["mrr"] == 1 > card["baselines"]["frequency"]["test"]["mrr"]
    for source in ([], [folder]):
        again = cli_json("kg", "evaluate", model, *source)
        assert all(again[part] == card[part] for part in ("metrics", "baselines", "by_relation", "by_side"))
    assert "frequency_mrr" in cli("kg", "evaluate", model, "--by-relation").stdout


def test_predictions_leave_out_or_mark_known_facts(trained):
    ask = "kg", "predict", trained[1], "--relation", "uses"
    for side in (["--head", "00000002"], ["--tail", "room2c"]):
        (best,) = cli_json(*ask, *side, "-k", 1)["predictions"]
        assert (best["head"], best["tail"], best["rank"], best["known"]) == ("00000002", "room2c", 1, False)
    rows = cli_json(*ask, "--head", "00000002", "-k", 3, "--include-known")["predictions"]
    assert {row["tail"]: row["known"] for row in rows} == {"room2a": True, "room2b": True, "room2c": False}
    assert len(cli_json(*ask, "--head", "00000002", "-k", 999)["predictions"]) == 32 - 2


def test_nearest_and_embeddings(trained, tmp_path):
    nearest = cli_json("kg", "nearest", trained[1], "00000003", "-k", 4)["nearest"]
    assert {row["entity"] for row in nearest} == {f"{p:08}" for p in (7, 11, 15, 19)}
    cli("kg", "embeddings", trained[1], "-o", tmp_path / "vectors.parquet")
    vectors = pd.read_parquet(tmp_path / "vectors.parquet").set_index("entity")["embedding"]
    ours, other = vectors["00000003"], vectors[nearest[0]["entity"]]
    assert ours @ other / np.linalg.norm(ours) / np.linalg.norm(other) == pytest.approx(nearest[0]["similarity"], 1e-5)


def test_unknown_names_in_another_source_are_counted(trained):
    other = kg.Graph.from_names({"train": [], "test": [*HIDDEN["test"], ("00000000", "uses", "room0z")]})
    card = kg.load(trained[1]).evaluate(other)
    assert (card["graph"]["test"], card["test"]["mrr"]) == (1, 1)


def test_mistakes_get_clear_messages(trained, tmp_path):
    folder, model, _ = trained
    ask = "kg", "predict", model, "--relation"
    assert "no entity 'Room2c'. Did you mean 'room2c'?" in cli_error(*ask, "uses", "--tail", "Room2c")
    assert "no relation 'use'. Did you mean 'uses'?" in cli_error(*ask, "use", "--tail", "room2c")
    assert "Give a head" in cli_error(*ask, "uses")
    train = "kg", "train", folder, "-o"
    assert "Did you mean 'rotate'?" in cli_error(*train, tmp_path / "m", "--model", "rotat")
    assert "at dim" in cli_error(*train, tmp_path / "m", "--dim", 7)
    assert "saving would delete" in cli_error(*train, folder)
    assert "knowledge-graph model. Use `reldl kg predict`" in cli_error("predict", model, folder)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": "reldl-model"}))
    assert "Use `reldl predict`" in cli_error("kg", "evaluate", tmp_path)

import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import reldl
from reldl.explain import reach
from reldl.explain.trees import Contributions
from tests.explain import alarms
from tests.explain.alarms import AT
from tests.support import cli, cli_error, cli_json

FRAMES = alarms.tables()
CAUSES = alarms.causes(FRAMES)
BUSY = [int(machine) for machine, rows in CAUSES.items() if len(rows) >= 2]


@pytest.fixture(scope="module")
def db():
    return alarms.connect(FRAMES)


@pytest.fixture(scope="module")
def fitted(db):
    return cache(lambda name, query=alarms.REPAIRS: reldl.fit(db, query, name, threads=1))


def predicted(model, frames, machine):
    return model.predict(frames, AT, machine, threads=1)["prediction"][0]


def without(ids):
    return FRAMES | {"readings": FRAMES["readings"][~FRAMES["readings"]["id"].isin(ids)]}


@pytest.mark.parametrize(
    ("name", "fast"), [("trees", False), ("auto", False), ("gnn-plain", False), ("gnn-plain", True)]
)
def test_planted_rows_lead_the_list_and_carry_the_prediction(fitted, db, name, fast):
    found = [fitted(name).explain(db, m, AT, top=len(CAUSES[m]), fast=fast, threads=1) for m in BUSY[:4]]
    hits = sum(row.key.get("id") in CAUSES[one.entity["id"]] for one in found for row in one.rows)
    assert hits >= 0.8 * sum(len(CAUSES[m]) for m in BUSY[:4])
    moved = np.mean([one.prediction - one.fidelity.without_these_rows for one in found])
    assert moved > 4 * np.mean([one.fidelity.random_change for one in found])
    assert all(one.fidelity.exact for one in found)
    assert sum(one.columns[0].column == "code" for one in found) >= 3


@pytest.mark.parametrize("name", ["auto", "gnn-plain"])
def test_scoring_again_equals_editing_the_source(fitted, db, name):
    model, machine = fitted(name), BUSY[0]
    found = model.explain(db, machine, AT, top=2, threads=1)
    assert found.prediction == predicted(model, db, machine)
    first, second = (row.key["id"] for row in found.rows)
    assert found.fidelity.without_these_rows == pytest.approx(predicted(model, without([first, second]), machine))
    only = {t: FRAMES[t][FRAMES[t]["machine_id"] != machine] for t in ("repairs", "readings")}
    only["readings"] = pd.concat([only["readings"], FRAMES["readings"].query("id in (@first, @second)")])
    assert found.fidelity.only_these_rows == pytest.approx(predicted(model, FRAMES | only, machine))

    frames = {table: frame.copy() for table, frame in without([first]).items()}
    frames["readings"].loc[frames["readings"]["id"] == second, "code"] = "idle"
    frames["machines"].loc[machine, "size"] = 3
    change = {f"readings:{second}.code": "idle", "size": 3}
    answer = model.what_if(db, machine, AT, remove=f"readings:{first}", change=change, threads=1)
    assert answer.after["prediction"] == pytest.approx(predicted(model, frames, machine))
    assert "not causal" in str(answer)


def test_nothing_later_or_hidden_is_shown_and_text_stays_text(fitted, db):
    found = fitted("gnn-plain").explain(db, BUSY[1], AT, top=50, threads=1)
    everything = json.dumps(found.to_dict(), allow_nan=False)
    assert "too early" not in everything
    assert "secret" not in everything
    assert max(map(pd.Timestamp, re.findall(r"\d{4}-\d\d-\d\d[ \d:]*", everything))) == AT
    past = FRAMES | {table: FRAMES[table][FRAMES[table]["at"] <= AT] for table in ("readings", "repairs")}
    assert fitted("gnn-plain").explain(past, BUSY[1], AT, top=50, threads=1).to_dict() == found.to_dict()
    found.rows[0].values.update(dict.fromkeys(found.rows[0].values, alarms.MARKUP))
    page = found._repr_html_()
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize("method", ["sample", "fast"])
def test_contributions_add_up_to_the_raw_score(fitted, method):
    booster = fitted("trees")._learner.members[0].booster
    x = np.random.default_rng(0).random((20, booster.num_feature()), dtype=np.float32)
    found = Contributions(booster, method, 1)(x)
    assert found.sum(axis=2)[:, 0] == pytest.approx(booster.predict(x, raw_score=True))
    assert found[:, 0, -1] == pytest.approx(booster.predict(x, pred_contrib=True)[:, -1])


@pytest.mark.parametrize("name", ["auto", "gnn-plain"])
def test_importance_and_reasons_name_the_planted_column(fitted, db, name):
    found = fitted(name).explain(db, at=AT, threads=1)
    assert (found.tables[0]["name"], found.columns[0]["name"]) == ("readings", "readings.code")
    assert found.relations[0]["name"] == "machines > readings (machine_id)"
    frame = fitted(name).predict(db, AT, reasons=2, threads=1).set_index("id").loc[BUSY]
    assert (frame["reason_1"].str.startswith("readings.code") & (frame["reason_1_effect"] > 0)).mean() > 0.8
    alone = fitted(name).predict(db, AT, BUSY[2], reasons=2, threads=1).set_index("id")
    pd.testing.assert_frame_equal(alone, frame.iloc[[2]])


def test_a_history_too_long_to_copy_gives_an_estimate(fitted, db, monkeypatch):
    monkeypatch.setattr(reach, "MOST_OWN", 20)
    model, gone = fitted("trees"), min(CAUSES[BUSY[0]])
    found = model.what_if(db, BUSY[0], AT, remove=f"readings:{gone}")
    before, true = found.before["prediction"], predicted(model, without([gone]), BUSY[0])
    assert not found.exact
    assert "estimate" in str(found)
    assert max(found.after["prediction"], true) < before - 0.1


@pytest.mark.parametrize("name", ["trees", "gnn"])
def test_a_bare_column_with_classes(fitted, db, name):
    model = fitted(name, "PREDICT machines.grade FOR EACH machines.id")
    found = model.explain(db, 7, threads=1)
    assert found.meaning == f"probability of {model.predict(db, entities=7)['prediction'][0]}"
    assert "grade" not in json.dumps(found.to_dict())
    with pytest.raises(reldl.ReldlError, match="grade is no input"):
        model.what_if(db, 7, change={"grade": "low"})
    assert list(model.predict(db, reasons=1))[-2:] == ["reason_1", "reason_1_effect"]
    if name == "trees":
        assert (found.columns[0].feature, found.columns[0].value) == ("machines.size", FRAMES["machines"]["size"][7])
        assert model.what_if(db, 7, change={"size": 88}).after["prediction"] == "high"


def test_implied_entities_from_the_command_line(tmp_path):
    source, saved, gone = tmp_path / "readings.parquet", tmp_path / "model", max(CAUSES[BUSY[0]])
    FRAMES["readings"][["id", "machine_id", "at", "volts"]].to_parquet(source)
    query = "PREDICT COUNT(readings.*, 0, 30, days) > 8 FOR EACH readings.machine_id"
    reldl.fit(source, query, "trees", threads=1).save(saved)
    command = ["explain", saved, source, "--at", AT.date(), "--entity", BUSY[0]]
    found = cli_json(*command)
    assert found["entity"] == {"machine_id": BUSY[0]}
    assert found["fidelity"]["exact"]
    answer = cli_json(*command, "--remove", f"readings:{gone}")
    edited = {"readings": without([gone])["readings"]}
    assert answer["after"]["prediction"] == pytest.approx(predicted(reldl.load(saved), edited, BUSY[0]))
    assert "reason_2_effect" in cli("predict", saved, source, "--reasons", 2).stdout
    later = FRAMES["readings"].query("machine_id == @BUSY[0] and at > @AT")["id"].min()
    assert "reads no row" in cli_error(*command, "--remove", f"readings:{later}")
    assert "cannot be 'high'" in cli_error(*command, "--set", f"readings:{gone}.volts=high")
    assert "Did you mean 'volts'" in cli_error(*command, "--set", f"readings:{gone}.volt=1")


@pytest.mark.parametrize("target", ["COUNT(repairs.*, 0, 30, days)", "machines.grade"])
def test_an_entity_outside_the_where_is_pointed_out(target, caplog):
    frames = {"machines": FRAMES["machines"][:40], "repairs": FRAMES["repairs"].query("machine_id < 40")}
    db = reldl.connect(frames, schema={"tables": {name: alarms.SCHEMA[name] for name in frames}}, threads=1)
    model = reldl.fit(db, f"PREDICT {target} FOR EACH machines.id WHERE machines.size > 20", "trees", threads=1)
    sizes = frames["machines"]["size"]
    for machine, is_outside in ((int(sizes.idxmax()), False), (int(sizes.idxmin()), True)):
        caplog.clear()
        model.explain(db, machine, fast=True, threads=1)
        assert ("fails the task's WHERE" in caplog.text) == is_outside


def test_a_what_if_points_out_a_category_that_no_row_has(fitted, db, caplog):
    fitted("trees").what_if(db, 7, AT, change={"grade": "high"})
    assert "No row" not in caplog.text
    fitted("trees").what_if(db, 7, AT, change={"grade": "High"})
    assert "No row of machines has the grade 'High'" in caplog.text
    assert "Did you mean 'high'?" in caplog.text


def test_nan_is_null_and_counts_are_whole_numbers(fitted, db):
    model, nulls = fitted("trees"), {"size": None, "grade": None}
    assert model.what_if(db, 7, AT, change={"size": np.nan, "grade": pd.NA}) == model.what_if(db, 7, AT, change=nulls)
    with pytest.raises(reldl.ReldlError, match="cannot be True"):
        model.predict(db, AT, 7, reasons=True)
    with pytest.raises(reldl.ReldlError, match=r"cannot be 2\.5"):
        model.explain(db, 7, AT, top=2.5)

"""Reports of every kind, on a database whose names and cells are markup, as a parser and a browser see them."""

import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import reldl
from reldl.evaluation.answers import Answers
from reldl.graph.graph import TemporalGraph
from reldl.report import words
from reldl.report.background import audit
from reldl.report.curves import gains
from reldl.report.results import history_sizes
from reldl.tasks.bind import bind_task
from reldl.tasks.task import Kind
from tests.models import meters
from tests.ranking import market
from tests.support import cli_error, cli_json, micros

TABLE, COLUMN, CELL = "<u>meters</u>", "'><u>size</u>", "</style></svg><u>high</u> &amp;"
QUERIES = {"binary": meters.YES_NO, "multiclass": meters.CLASS, "regression": meters.NUMBER}
CHARTS = {
    "binary": {"Gains", "Calibration", "ROC curve", "Precision and recall"},
    "multiclass": {"What is taken for what", "Calibration", "Gains by class", "ROC curve by class"},
    "regression": {"Gains", "Predicted and real", "Residuals"},
    "ranking": {"Lists with a hit", "Recall", "Precision"},
}


@pytest.fixture(scope="module")
def db():
    frames = meters.tables(count=150, periods=8)
    readings = frames["readings"].replace({"band": {"high": CELL}})
    readings.loc[readings["at"] > meters.day(50), "route"] = "a"
    readings = readings.replace({"route": {"a": CELL}})[np.random.default_rng(0).random(len(readings)) < 0.9]
    keys = {"primary_key": ["id"], "foreign_keys": [{"columns": ["meter_id"], "table": TABLE}]}
    schema = {"tables": {TABLE: {"primary_key": ["id"]}, "readings": keys}}
    tables = {TABLE: frames["meters"].rename(columns={"size": COLUMN}), "readings": readings}
    return reldl.connect(tables, schema=schema, threads=1)


def fit(db, kind, **options):
    query = QUERIES[kind].replace("meters.", f'"{TABLE}".')
    return query, reldl.fit(db, query, "trees", val_at=meters.day(40), test_at=meters.day(50), threads=1, **options)


@pytest.fixture(scope="module")
def reports(db, tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("reports"), market.tables()
    models = {kind: (fit(db, kind, data_end=meters.day(60))[1], db) for kind in QUERIES}
    models["ranking"] = market.fit(frames, "history"), market.connect(frames)
    for kind, (model, source) in models.items():
        model.report(source, folder / f"{kind}.html", data_end=market.END if kind == "ranking" else None, threads=1)
    return {kind: (folder / f"{kind}.html", model) for kind, (model, _) in models.items()}


def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.mark.parametrize("kind", CHARTS)
def test_a_report_has_its_charts_and_asks_for_nothing(reports, kind):
    page = parsed(reports[kind][0])
    assert {heading.text for heading in page("h3")} >= CHARTS[kind] | {"Score by cutoff", "Score by amount of history"}
    assert "What drives it" in [heading.text for heading in page("h2")]
    assert len(page.select(".reldl-explanation")) == 2
    assert not page(["script", "link", "img", "iframe", "u"])
    assert not [name for element in page(True) for name in element.attrs if re.match("on|src|.*href", name)]
    assert not re.search(r"url\(|@import|\bnan\b", str(page))


def test_the_gains_sentence_is_true(reports, db):
    path, model = reports["binary"]
    query, cutoffs = model.metrics["task"], [meters.day(50), meters.day(60)]
    found = pd.concat([model.predict(db, at) for at in cutoffs]).merge(reldl.labels(db, query, at=cutoffs))
    share = found.nlargest(len(found) // 10, "prediction")["label"].sum() / found["label"].sum()
    assert f"The top 10% hold {share:.0%} of the yes cases" in parsed(path).text


def test_history_is_the_rows_known_by_the_cutoff():
    frames = meters.tables(40, 5)
    readings = frames["readings"].sample(frac=0.5, random_state=0)
    rows, days = np.tile(np.arange(40), 3), np.repeat([0, 25, 60], 40)
    cutoffs = np.array([micros(meters.day(day)) for day in days])
    graph = TemporalGraph(meters.connect(frames | {"readings": readings}).with_schema(meters.connect(frames).schema))
    found = history_sizes(graph, "meters", Answers(Kind.BINARY, "roc_auc", rows, cutoffs, rows, {}))
    known = [(readings["meter_id"] == r) & (readings["at"] <= meters.day(d)) for r, d in zip(rows, days, strict=True)]
    assert found.tolist() == [mask.sum() for mask in known]


def test_audit_findings_stay_text():
    finding = {"table": TABLE, "column": COLUMN, "severity": "error", "reason": CELL}
    section = BeautifulSoup(audit([finding], [CELL]), "html.parser")
    assert [cell.text for cell in section("td")] == ["Left out", f"{TABLE}.{COLUMN} {CELL}"]
    assert section.li.text == CELL


def test_ties_earn_no_gains():
    assert np.interp(0.5, *gains(np.array([1, 1, 0, 0]), np.zeros(4))) == 0.5


def test_a_browser_shows_markup_as_text(reports, tmp_path):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path}", *offline]
    command = [chromium, *flags, "--dump-dom", reports["multiclass"][0].as_uri()]
    page = BeautifulSoup(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout, "html.parser")
    assert not page("u")
    assert TABLE in page.h1.text
    assert TABLE in [name.text for name in page.select("svg.schema .name")]
    assert CELL in [cell.text for cell in page("td")]
    assert f"{TABLE}.{COLUMN}" in [name.text for name in page.select(".bars span")]
    assert page.main.footer


def test_a_refitted_model_reports_its_stored_scores(db, tmp_path):
    model = fit(db, "binary", refit=True)[1]
    model.report(db, tmp_path / "report.html")
    text = parsed(tmp_path / "report.html").text
    assert "scores stored at training" in text
    assert f"{model.metrics['test']['roc_auc']:.3f}" in text
    assert "ROC curve" not in text


def test_the_command(reports, tmp_path):
    reports["ranking"][1].save(saved := tmp_path / "m")
    (source := tmp_path / "data").mkdir()
    for name, frame in market.tables().items():
        frame.to_parquet(source / f"{name}.parquet")
    assert "ends in .html" in cli_error("report", saved, source, "-o", source / "sales.parquet")
    result = cli_json("report", saved, source, "-o", tmp_path / "r.html", "--data-end", market.END)
    assert result["output"] == str(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_bytes() == reports["ranking"][0].read_bytes()


@pytest.mark.parametrize(
    ("target", "question"),
    [
        ("COUNT(readings.*, 0, 10) = 0", "Which meters will have no readings in the next 10 days?"),
        (
            "MAX(readings.usage WHERE readings.route = 'a', 5, 10) >= 3",
            "For which meters is it true that the highest readings.usage (where readings.route is “a”) between 5 days "
            "ahead and 10 days ahead is at least 3?",
        ),
        (
            "COUNT(readings.*, 0, 10) * (2 + 1.5)",
            "For each of the meters, what will be the number of readings in the next 10 days * (2 + 1.5)?",
        ),
        ("meters.size", "For each of the meters, what is meters.size?"),
    ],
)
def test_a_task_in_plain_words(target, question):
    task = bind_task(meters.connect(meters.tables(60, 3)), f"PREDICT {target} FOR EACH meters.id")
    assert words.question(task) == question


def test_rows_of_a_random_split_are_called_unseen_only_if_they_are(tmp_path):
    frames, path = {"meters": meters.tables(90, 1)["meters"]}, tmp_path / "report.html"
    model = reldl.fit(frames, "PREDICT meters.size FOR EACH meters.id", "trees", threads=1)
    fewer = {"meters": frames["meters"][::2]}
    for source, at, is_unseen in ((frames, None, True), (frames, "2024-01-01", False), (fewer, None, False)):
        model.report(source, path, at, threads=1)
        assert ("had not learned from" in path.read_text(encoding="utf-8")) == is_unseen

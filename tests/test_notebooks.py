"""The notebooks run in a real kernel, and reldl's objects, notes and progress bars display well there."""

import os
import sys
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import reldl
from reldl.evaluation.scorecard import Scorecard
from tests.support import database

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
MARKUP = "<img src=x onerror=alert(1)>&amp;"

SHOWN_AS_HTML = {
    "churn": ["order_id → orders", "roc_auc", "Scored again", "Importance over", "prediction_set"],
    "purchases": ["popular", "product_id", "evidence"],
    "knowledge-graph": ["mrr", "similarity"],
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a notebook's cells in an empty folder and namespace. All share a kernel, since imports take seconds."""
    # With no folders of kernels to search, "python3" is this Python, whatever else is installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), ip="127.0.0.1")
    client = NotebookClient(new_notebook(), km=manager, timeout=600, startup_timeout=300)

    def run_cells(cells):
        client.nb = new_notebook(cells=cells)
        client.reset_execution_trackers()
        for index, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, index)
        return [output for cell in client.nb.cells for output in cell.get("outputs", [])]

    def run_afresh(*cells):
        run_cells([new_code_cell(f"%reset -f\n__import__('os').chdir({str(tmp_path_factory.mktemp('notebook'))!r})")])
        return run_cells(list(cells))

    paths = os.pathsep.join([str(ROOT), *sys.path])
    environment = {**os.environ, "PYTHONPATH": paths, "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    with client.setup_kernel(env=environment, cleanup_kc=True):
        run_cells([new_code_cell("import pytest, tests.examples\ntests.examples.shrink(pytest.MonkeyPatch())")])
        yield run_afresh


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def rows_of(thing):
    rows = parsed(thing._repr_html_()).find_all("tr")
    return [[cell.get_text() for cell in row.find_all(["th", "td"])] for row in rows]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, run):
    outputs = run(*nbformat.read(path, as_version=4).cells)
    # A display method that fails does not fail its cell. It leaves an error among the outputs.
    assert [output for output in outputs if output.output_type == "error"] == []
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Warning" not in printed.replace("TqdmWarning", "")  # importing PyG asks for ipywidgets
    shown = parsed("".join(output.get("data", {}).get("text/html", "") for output in outputs)).get_text()
    assert [text for text in SHOWN_AS_HTML.get(path.stem, []) if text not in shown] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_calls_its_data_synthetic(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "synthetic" in notebook.cells[0].source


def test_a_progress_bar_is_one_line_that_ends_empty_and_a_note_stays(run):
    code = """
from IPython.utils.capture import capture_output
from pytest import MonkeyPatch
from reldl import notes

def work(text):
    with MonkeyPatch.context() as patch, notes.progress("Growing", 3) as update:
        patch.setattr(notes, "REDRAW_SECONDS", 0)
        update(1, "loss 0.5")
        notes.note(text)
        update(3, "loss 0.4")

work("A gap in the data.")
with capture_output() as captured:
    work("Again.")
print(*(output.data["text/plain"] for output in captured.outputs), sep="\\n")
"""
    line, *streams = run(new_code_cell(code))
    drawn, noted = ("".join(part.text for part in streams if part.name == name) for name in ("stdout", "stderr"))
    assert line.data == {"text/plain": ""}
    assert noted.count("A gap in the data.\n") == 1
    first, last = (text.split() for text in drawn.splitlines()[:2])
    assert (first[:2], first[-1]) == (["Growing", "█" * 10 + "░" * 20], "0.5")
    assert (last[:2], last[-1]) == (["Growing", "█" * 30], "0.4")


def test_each_use_of_duckdb_works_in_a_kernel(run):
    """DuckDB behaves otherwise there: without ipywidgets, it refuses its own progress bar's setting."""
    code = """
from pathlib import Path
import duckdb, reldl
from tests.support import cli

rows = (f"{i};{'ab'[i % 2] if i > 2 else ''};{i % 7}" for i in range(300))
Path("visits.csv").write_text("\\n".join(["id;kind;size", *rows]))
with duckdb.connect("visits.duckdb") as file:
    file.execute("CREATE TABLE visits AS FROM 'visits.csv'")
cli("train", "visits.csv", "PREDICT visits.kind FOR EACH visits.id", "--model", "trees", "-o", "kind.reldl")
cli("predict", "kind.reldl", "visits.duckdb", "--to-table", "kinds")

cli("demo", ".", "--data-only")
sql = "SELECT id, cutoff, 1 AS label FROM customers, cutoffs WHERE id = 1"
Path("task.yaml").write_text(f"{{version: 1, entity: customers, kind: binary, horizon: 30 days, sql: '{sql}'}}")
len(duckdb.connect("visits.duckdb").table("kinds")), reldl.labels("shop.db", "task.yaml", "2025-05-01").shape[0]
"""
    assert run(new_code_cell(code))[-1].data["text/plain"] == "(3, 1)"


def test_a_database_shows_its_tables_and_a_schema_the_same_without_counts():
    times = ["2024-01-01 10:00"] * 1200
    db = database(
        {"people": {"id": [1, 2], "plan": ["a", "b"]}, "visits": {"who": [1] * 1200, "at": times, "left": times}},
        {
            "people": {"primary_key": "id", "static": True, "columns": {"id": "identifier", "plan": "category"}},
            "visits": {
                "foreign_keys": [{"columns": "who", "table": "people"}],
                "time_column": "at",
                "columns": {"who": "identifier", "at": "date", "left": {"type": "date", "known": "when_reached"}},
            },
        },
    )
    expected = [
        ["table", "rows", "primary key", "time", "foreign keys", "other columns"],
        ["people", "2", "id", "always there", "", "category: plan"],
        ["visits", "1,200", "", "at", "who → people", "date: left (hidden until reached)"],
    ]
    assert rows_of(db) == expected
    assert rows_of(db.schema) == [[name, *rest] for name, _, *rest in expected]


def test_scores_stand_under_their_own_names():
    card = Scorecard(
        model="trees",
        metrics={"val": {"mae": 1234.5, "r2": 0.25}, "test": {"r2": None, "mae": 2.0}},
        baselines={"constant": {"test": {"r2": -0.5, "mae": 3.0}}},
        splits={"test": {"examples": 1500}},
    )
    assert rows_of(card)[1:] == [
        ["val", "trees", "1,234.50", "0.2500"],
        ["", "constant", "", ""],
        ["test (1,500 examples)", "trees", "2.0000", ""],
        ["", "constant", "3.0000", "-0.5000"],
    ]


def test_markup_in_names_stays_text():
    rows = range(300)
    db = database(
        {MARKUP: {"id": rows, f"{MARKUP}y": [MARKUP if i % 2 else "b" for i in rows], "x": [i % 2 for i in rows]}},
        {
            MARKUP: {
                "primary_key": "id",
                "static": True,
                "columns": {"id": "identifier", f"{MARKUP}y": "category", "x": "number"},
            }
        },
    )
    model = reldl.fit(db, f'PREDICT "{MARKUP}"."{MARKUP}y" FOR EACH "{MARKUP}".id', "trees")
    card = Scorecard(left_out=[MARKUP], baselines={MARKUP: {}}, metrics={"test": {}}, staleness={"verdict": MARKUP})
    for thing in (db, db.schema, model, model.metrics, card):
        page = parsed(thing._repr_html_())
        assert page.find("img") is None
        assert MARKUP in page.get_text()

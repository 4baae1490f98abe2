"""`reldl bench` on every kind of task, with the `relbench` package as the judge."""

import json
import statistics

import numpy as np
import pandas as pd
import pytest
from relbench.submit import evaluate_task
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

import reldl
from reldl.benchmarks.frozen import FrozenGraph
from reldl.benchmarks.relbench import load_benchmark
from reldl.files import write_table
from reldl.graph.graph import Step
from reldl.graph.sampler import Branch, Sampler
from tests.benchmarks import folders
from tests.benchmarks.folders import TEST, edit_manifest, their_task
from tests.support import cli, cli_error, cli_json

MODEL = "trees"


def bench(folder, task, *options):
    """The JSON of a run, and the file that it wrote."""
    file = folder.parent / "out.csv"
    return cli_json("bench", folder, task, "--model", MODEL, "--threads", 1, "-o", file, *options), file


def judged(folder, task, file):
    return evaluate_task(f"toy/{task}", file, dataset=folder)


def load(folder, task):
    return load_benchmark(folder, task, reldl.connect(folder, threads=1))


@pytest.mark.parametrize(("task", "history"), [("spend", "frozen"), ("seconds", "rolling")])
def test_relbench_gives_the_file_our_nmae(toy, task, history):
    result, file = bench(toy, task, "--history", history)
    assert judged(toy, task, file) == {"nmae": pytest.approx(result["metrics"]["test"]["nmae"])}
    assert result["metrics"]["test"]["nmae"] < result["baselines"]["constant"]["test"]["nmae"] / 2


def test_each_seed_has_its_file_and_the_scores_are_their_mean(toy):
    result, file = bench(toy, "price", "--seed", 4, "--seeds", 2)
    files = [file, file.with_name("out-seed5.csv")]
    theirs = [judged(toy, "price", file)["nmae"] for file in files]
    assert theirs[0] != theirs[1]
    assert [(run["seed"], run["file"]) for run in result["runs"]] == [(4, str(files[0])), (5, str(files[1]))]
    assert [run["metrics"]["test"]["nmae"] for run in result["runs"]] == pytest.approx(theirs)
    assert result["metrics"]["test"]["nmae"] == pytest.approx(statistics.mean(theirs))
    assert result["spread"]["test"]["nmae"] == pytest.approx(statistics.stdev(theirs))


def test_an_external_binary_task(toy):
    edit_manifest(toy, "big", kind="external", timedelta=None, sql=None)
    result, file = bench(toy, "big")
    assert judged(toy, "big", file) == {"roc_auc": pytest.approx(result["metrics"]["test"]["roc_auc"])}
    assert result["metrics"]["test"]["roc_auc"] > 0.9


def test_an_external_task_without_time(toy):
    edit_manifest(toy, "spend", kind="external", timedelta=None, time_col=None, evaluator="upstream")
    users = folders.frames()["users"].rename(columns={"id": "who", "wealth": "y"})
    for split, rows in (("train", users[:24]), ("val", users[24:32]), ("test", users[32:])):
        rows.to_parquet(toy / "tasks" / "spend" / f"{split}.parquet")
    result, file = bench(toy, "spend")
    written = pd.read_csv(file)
    assert list(written) == ["who", "y"]
    assert result["metrics"]["test"]["mae"] == pytest.approx(np.abs(written["y"] - users["y"][32:].to_numpy()).mean())
    assert any("'upstream'" in note for note in result["notes"])
    assert "no time" in cli_error("bench", toy, "spend", "--history", "frozen")


def test_multiclass_gives_the_class_and_every_probability(toy):
    result, file = bench(toy, "tier")
    written, task, ours = pd.read_csv(file), their_task(toy, "tier"), result["metrics"]["test"]
    assert list(written) == ["who", "day", "y", "p_0", "p_1", "p_2"]
    assert task.evaluate(written["y"], metrics=[accuracy_score])["accuracy_score"] == pytest.approx(ours["accuracy"])
    theirs = task.evaluate(written.filter(like="p_").to_numpy(), metrics=[log_loss])["log_loss"]
    assert theirs == pytest.approx(ours["log_loss"], rel=1e-4)


def test_multilabel_scores_are_means_over_the_labels_that_vary(toy):
    def macro(true, predicted):
        return roc_auc_score(np.stack(true)[:, [0, 2]], predicted[:, [0, 2]])

    edit_manifest(toy, "spend", task_type="multilabel_classification")
    for file in (toy / "tasks" / "spend").glob("*.parquet"):
        rows = pd.read_parquet(file)
        rows.assign(y=[[int(y > 0), 0, int(y < -5)] for y in rows["y"]]).to_parquet(file)
    result, file = bench(toy, "spend")
    predicted = np.array([json.loads(cell) for cell in pd.read_csv(file)["y"]])
    theirs = their_task(toy, "spend").evaluate(predicted, metrics=[macro])["macro"]
    assert result["metrics"]["test"]["roc_auc"] == pytest.approx(theirs)
    assert theirs > 0.9
    assert not predicted[:, 1].any()


def test_removed_columns_are_hidden_in_every_kind_of_task(toy):
    edit_manifest(toy, "big", remove_columns=[["users", "wealth"]])
    assert load(toy, "big").task.hidden == {("users", "wealth")}
    assert load(toy, "price").task.hidden == {("sales", "price"), ("sales", "tax")}


def test_rows_without_a_key_are_known_by_their_position(toy):
    task = load(toy, "seconds").task
    train = task.splits.train
    assert task.db.select("views", "seconds")[0].to_numpy()[train.rows].tolist() == train.labels.tolist()


def test_a_frozen_row_shows_itself_and_its_parents_but_nothing_else_after_the_test_time(toy):
    result, file = bench(toy, "price", "--history", "frozen")
    before = pd.read_csv(file)
    assert judged(toy, "price", file) == {"nmae": pytest.approx(result["metrics"]["test"]["nmae"])}
    frames, rng = folders.frames(), np.random.default_rng(1)
    sales, views = frames["sales"], frames["views"]
    asked = sales.loc[before["id"]]
    beyond_wealth = before["price"].to_numpy() - frames["users"]["wealth"].to_numpy()[asked["user"]]
    assert result["metrics"]["test"]["mae"] < 3.5  # about 7 without the user
    assert np.corrcoef(beyond_wealth, asked["units"])[0, 1] > 3 / len(asked) ** 0.5  # three standard errors

    changed = (sales["sold"] > TEST) & (sales["id"] % 2 == 1)
    sales.loc[changed, ["user", "units"]] = rng.permutation(sales.loc[changed, ["user", "units"]])
    sales.loc[sales["sold"] > TEST, ["price", "tax"]] += 5
    views.loc[views["seen"] > TEST, "user"] = 0
    for name in ("sales", "views"):
        frames[name].to_parquet(toy / "db" / f"{name}.parquet")
    after = pd.read_csv(bench(toy, "price", "--history", "frozen")[1])
    same = before["id"] % 2 == 0
    pd.testing.assert_frame_equal(after[same], before[same])
    assert not np.allclose(after["price"][~same], before["price"][~same])


def test_a_frozen_sample_is_the_users_latest_sales_up_to_the_test_time(toy):
    benchmark, sales = load(toy, "price"), folders.frames()["sales"]
    graph, rows = FrozenGraph(benchmark.task, benchmark.test_time), benchmark.splits.test.rows[-20:]
    up = Step("sales", ("user",), "users", down=False)
    plan = [Branch(up, 1, (Branch(up.back, 3),))]
    (users,) = Sampler(graph).sample("sales", rows, np.full(20, benchmark.test_time), plan).below
    assert users.rows.tolist() == sales["user"][rows].tolist()
    earlier = sales[sales["sold"] <= TEST]
    assert users.below[0].rows.tolist() == [i for u in users.rows for i in earlier.index[earlier["user"] == u][:-4:-1]]


def test_a_recommendation_task_knows_its_items_and_the_way_to_them(toy):
    task = load(toy, "brands").task
    assert (task.kind, task.top_k, task.item_table, task.item_name) == ("ranking", 3, "brands", "y")
    assert [[step.end for step in path] for path in task.item_paths] == [
        ["sales", "goods", "brands"],
        ["views", "brands"],
    ]
    assert task.label_tables() == ["sales"]
    frames = folders.frames()
    sold = frames["sales"][frames["sales"]["sold"].between(TEST, TEST + pd.Timedelta(days=30), inclusive="right")]
    expected = [sorted(set(goods % 8)) for _, goods in sold.groupby("user")["good"]]
    assert task.splits.test.labels[: len(expected)].tolist() == expected


def test_relbench_scores_a_ranking_as_the_formula_does(toy):
    benchmark, file = load(toy, "brands"), toy.parent / "ranked.csv"
    labels = benchmark.splits.test.labels
    second_place = [[99, items[0], None] for items in labels]
    write_table(benchmark.submission(second_place), file)
    assert judged(toy, "brands", file) == {"map": pytest.approx(np.mean([0.5 / min(3, len(i)) for i in labels]))}
    with pytest.raises(ValueError, match="each once"):
        benchmark.submission([[1, 1, 2]] * len(labels))


def test_the_text_shows_each_seed_and_the_regime(toy):
    text = cli("bench", toy, "spend", "--model", MODEL, "--threads", 1, "--seeds", 2).stdout
    assert all(part in text for part in ("nmae", "means over 2 seeds", "standard deviation", "History: rolling"))

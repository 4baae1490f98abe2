import json
import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from pandas.testing import assert_frame_equal

import reldl
from reldl.inputs.batches import Batcher
from reldl.models import budget, gnn, trees
from reldl.training import ranks
from tests.models import clubs
from tests.support import cli
from tests.training import children

pytestmark = children.pytestmark

RANKING = "PREDICT LIST_DISTINCT(visits.venue_id, 0, 30, days) RANK TOP 3 FOR EACH members.id"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return children.write_source(tmp_path_factory.mktemp("ranks") / "clubs", clubs.tables(members=61))


@pytest.fixture(scope="module")
def trained(source):
    """A default model from two ranks, and how they ended."""
    model = source[0].with_name("model")
    return model, children.run_ranks(model.parent, *[[["train", *source, "-o", model, "--json"]]] * 2)


def record_first_steps(folder):
    """Writes the gradients of three steps, as they are before clipping, and the examples that were sampled."""
    clip, sample, gradients, rows = torch.nn.utils.clip_grad_norm_, Batcher.__call__, {}, []

    def sampling(batcher, some, cutoffs):
        rows.append(np.stack([some, cutoffs], axis=1).tolist())
        return sample(batcher, some, cutoffs)

    def clipping(weights, *arguments, **options):
        gradients[str(len(gradients))] = torch.cat([w.grad.flatten() for w in weights if w.grad is not None])
        if len(gradients) == 3:
            path = folder / f"{ranks.current().rank}-of-{ranks.current().size}"
            safetensors.torch.save_file(gradients, path, {"rows": json.dumps(rows)})
            sys.exit(0)
        return clip(weights, *arguments, **options)

    torch.nn.utils.clip_grad_norm_, Batcher.__call__ = clipping, sampling


def record_examples(folder):
    outputs = gnn._outputs

    def recording(network, batcher, examples, *others):
        with (folder / f"rows-{ranks.launched()[0]}").open("a") as file:
            file.writelines(f"{row}\n" for row in examples.rows)
        return outputs(network, batcher, examples, *others)

    gnn._outputs, reldl.models.model.BATCH = recording, 40


def die_while_waiting():
    children.before_call(ranks.Ranks, "wait_for_first", 1, lambda: os.kill(os.getpid(), signal.SIGKILL))


def exit_if_trees_are_finished():
    children.before_call(trees, "_finished", 1, lambda: sys.exit(7))


def run_out_of_time():
    """This rank's clock says that the budget is spent."""
    reldl.api.deadline_after = budget.deadline_after = lambda _: 0.0


def test_two_ranks_get_the_gradients_of_one_from_half_the_batch_each(source, tmp_path):
    (config := tmp_path / "config.yaml").write_text("dropout: 0")
    job = (
        ["train", *source, "-o", tmp_path / "model", "--model", "gnn-plain", "--config", config],
        partial(record_first_steps, tmp_path),
    )
    assert [ended.code for ended in (children.run(tmp_path, *job), *children.run_ranks(tmp_path, job, job))] == [0] * 3
    paths = [tmp_path / name for name in ("0-of-1", "0-of-2", "1-of-2")]
    one, first, second = map(safetensors.torch.load_file, paths)
    whole, *halves = (json.loads(safetensors.safe_open(path, "pt").metadata()["rows"]) for path in paths)
    assert any(len(batch) % 2 for batch in whole)  # unequal shares must be weighed
    for step in range(3):
        assert halves[0][step] + halves[1][step] == whole[step]
        assert len(halves[0][step]) == len(whole[step]) // 2
        assert torch.equal(first[str(step)], second[str(step)])
        assert one[str(step)].abs().max() > 0.01
        torch.testing.assert_close(first[str(step)], one[str(step)], rtol=1e-4, atol=1e-6)


def test_only_the_first_rank_prints_and_the_model_has_learned(trained):
    model, (first, second) = trained
    assert (first.code, second.code, second.stdout, second.stderr) == (0, 0, "", "")
    assert json.loads(first.stdout)["metrics"] == reldl.load(model).metrics["metrics"]
    assert reldl.load(model).metrics["test"]["roc_auc"] > 0.95
    assert not model.with_suffix(".checkpoint").exists()


def test_each_prediction_is_made_and_written_once_and_equals_one_process(source, trained, tmp_path):
    command = ["predict", trained[0], source[0], "--at", "2023-06-30", "--threads", 1, "--device", "cpu", "-o"]
    job = ([*command, tmp_path / "two.parquet"], partial(record_examples, tmp_path))
    first, second = children.run_ranks(tmp_path, job, job)
    assert (first.code, second.code, second.stdout, second.stderr) == (0, 0, "", "")
    assert "Wrote 61 predictions" in first.stdout
    shares = [[*range(20), *range(40, 50)], [*range(20, 40), *range(50, 61)]]  # of two batches
    assert [np.loadtxt(tmp_path / f"rows-{rank}").tolist() for rank in (0, 1)] == shares
    cli(*command, tmp_path / "one.parquet")
    assert_frame_equal(*(pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("two", "one")), check_exact=True)


def test_ranks_agree_on_now_and_one_may_have_nothing_to_predict(source, trained, tmp_path):
    extras = ["--coverage", 0.8, "--reasons", 1, "--threads", 1, "--device", "cpu", "--json"]
    job = [["predict", trained[0], source[0], "--at", "now", "--entity", 7, *extras]]
    first, second = children.run_ranks(tmp_path, job, job)
    assert (first.code, second.code) == (0, 0)
    assert [row["id"] for row in json.loads(first.stdout)["predictions"]] == [7]


def test_a_ranking_is_fitted_on_the_first_rank_and_served_by_both(source, tmp_path):
    model = tmp_path / "model"
    first, second = children.run_ranks(
        tmp_path,
        *[[["train", source[0], RANKING, *source[2:4], *source[-4:], "--model", "history", "-o", model]]] * 2,
    )
    assert (first.code, second.code) == (0, 0)
    assert "fitted on rank 0 alone" in first.stderr
    command = ["predict", model, source[0], "--device", "cpu", "-o"]
    assert [end.code for end in children.run_ranks(tmp_path, *[[[*command, tmp_path / "two.csv"]]] * 2)] == [0, 0]
    cli(*command, tmp_path / "one.csv")
    assert len(pd.read_csv(tmp_path / "two.csv")) == 3 * 61
    assert (tmp_path / "two.csv").read_text() == (tmp_path / "one.csv").read_text()


def test_a_killed_rank_ends_the_job_which_resumes_to_the_same_model(source, trained, tmp_path):
    command = ["train", *source, "-o", tmp_path / "model"]
    kill = partial(children.signal_at_step, signal.SIGKILL, 20)
    first, second = children.run_ranks(tmp_path, [command], [command, kill])
    assert (first.code, second.code) == (2, -signal.SIGKILL)
    assert "error: Rank 0 lost contact with another rank" in first.stderr
    assert "Traceback" not in first.stderr
    assert not (tmp_path / "model").exists()

    # The second rank has no checkpoint, as on another machine. Its clock is wrong too, and must not count.
    elsewhere = [*command, "--resume", "--checkpoint", tmp_path / "none"]
    first, second = children.run_ranks(tmp_path, [[*command, "--resume"]], [elsewhere, run_out_of_time])
    assert (first.code, second.code) == (0, 0)
    assert "Resuming from" in first.stderr
    assert reldl.load(tmp_path / "model").id == reldl.load(trained[0]).id


def test_a_killed_rank_is_noticed_while_the_first_grows_trees(source, tmp_path):
    command = ["train", *source, "-o", tmp_path / "model"]
    first, _ = children.run_ranks(tmp_path, [command, exit_if_trees_are_finished], [command, die_while_waiting])
    assert first.code == 2
    assert "lost contact" in first.stderr


def test_ranks_with_different_data_refuse(source, tmp_path):
    frames = clubs.tables(members=61)
    frames["members"].loc[3, "height"] += 1
    sources = (source, children.write_source(tmp_path / "edited", frames))
    for ended in children.run_ranks(tmp_path, *([["train", *own, "-o", tmp_path / "model"]] for own in sources)):
        assert ended.code == 2
        assert "Ranks 0 and 1 differ in the data." in ended.stderr


def test_torchrun_starts_the_command(source, trained, tmp_path):
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={children.free_port()}", "-m", "reldl"]
    command = ["predict", trained[0], source[0], "--at", "2023-06-30", "--device", "cpu", "-o", tmp_path / "out.csv"]
    ended = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, *map(str, command), "--json"],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout)["rows"] == 61
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == [*range(61)]

import json
import shutil
import signal
from functools import partial

import pytest

import reldl
from reldl.models import gnn, trees
from reldl.training import journal, loop
from tests.models import clubs
from tests.support import cli, cli_error, cli_json
from tests.training import children

pytestmark = children.pytestmark

STEPS_A_ROUND = 15


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        for setting in children.SHORT:
            patch.setattr(*setting)
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return children.write_source(tmp_path_factory.mktemp("resume") / "clubs")


@pytest.fixture(scope="module")
def whole(source, short_training):
    """The model of a run that nothing disturbed, and how many steps it took."""
    model = source[0].with_name("whole")
    with pytest.MonkeyPatch.context() as patch:
        steps = counted(patch, loop, "_step")
        cli("train", *source, "-o", model)
    return model, len(steps)


@pytest.fixture(scope="module")
def killed(source):
    """The checkpoint of a run that was killed in its third round."""
    folder = source[0].parent
    faults = (children.write_at_every_chance, partial(children.signal_at_step, signal.SIGKILL, 2 * STEPS_A_ROUND + 5))
    assert children.run(folder, ["train", *source, "-o", folder / "killed"], *faults).code == -signal.SIGKILL
    assert not (folder / "killed").exists()
    return folder / "killed.checkpoint"


def counted(patch, owner, name):
    calls, original = [], getattr(owner, name)
    patch.setattr(owner, name, lambda *given: calls.append(None) or original(*given))
    return calls


def same_model(one, other):
    first, second = (json.loads((folder / "manifest.json").read_text()) for folder in (one, other))
    return all(first[key] == second[key] for key in ("id", "files", "state", "notes")) and (
        first["results"]["metrics"] == second["results"]["metrics"]
    )


def test_after_a_kill_only_the_unfinished_round_is_redone(source, whole, killed, tmp_path, monkeypatch):
    assert killed.stat().st_mode & 0o077 == 0
    checkpoint = shutil.copy(killed, tmp_path / "model.checkpoint")
    steps, grown = counted(monkeypatch, loop, "_step"), counted(monkeypatch, trees, "_choose_rounds")
    assert "Resuming from" in cli("train", *source, "-o", tmp_path / "model", "--resume").stderr
    assert (len(steps), len(grown)) == (whole[1] - 2 * STEPS_A_ROUND, 0)
    assert same_model(tmp_path / "model", whole[0])
    assert not checkpoint.exists()


def test_ctrl_c_while_refitting_saves_progress_at_once(source, whole, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    command = ["train", *source, "-o", tmp_path / "model", "--checkpoint", tmp_path / "elsewhere"]
    ended = children.run(tmp_path, command, partial(children.signal_at_step, signal.SIGINT, 3 * STEPS_A_ROUND + 2))
    assert ended.code == 130
    assert "--resume" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert [path.name for path in (tmp_path / "elsewhere").iterdir()] == ["model.checkpoint"]
    steps, grown = counted(monkeypatch, loop, "_step"), counted(monkeypatch, trees, "_start")
    cli(*command, "--resume")
    assert (len(steps), len(grown)) == (whole[1] - 3 * STEPS_A_ROUND, 0)
    assert same_model(tmp_path / "model", whole[0])
    assert not any((tmp_path / "elsewhere").iterdir())


def test_a_changed_run_is_refused_and_the_checkpoint_stays(source, killed, tmp_path):
    before, resuming = killed.read_bytes(), ["-o", tmp_path / "model", "--checkpoint", killed, "--resume"]
    frames = clubs.tables(members=60)
    frames["visits"].loc[7, "minutes"] += 1
    assert "differs in the data." in cli_error("train", *children.write_source(tmp_path / "edited", frames), *resuming)
    for option in (["--seed", 1], ["--budget", "1h"], ["--model", "trees"]):
        assert "differs in the options." in cli_error("train", *source, *resuming, *option)
    other_task = [source[0], clubs.QUERY.replace("= 0", "> 0"), *source[2:]]
    assert "differs in the task" in cli_error("train", *other_task, *resuming)
    assert killed.read_bytes() == before


def test_without_resume_it_starts_afresh_and_a_short_run_writes_nothing(source, killed, tmp_path, monkeypatch):
    checkpoint = shutil.copy(killed, tmp_path / "model.checkpoint")
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_WRITES", 1e9)
    writes = counted(monkeypatch, journal, "write_arrays")
    assert "starts afresh" in cli_json("train", *source, "-o", tmp_path / "model", "--model", "trees")["notes"][0]
    assert not writes
    assert not checkpoint.exists()


def test_another_file_is_not_taken_for_a_checkpoint(source, tmp_path):
    (mine := tmp_path / "model.checkpoint").write_text("mine")
    assert "would be lost" in cli_error("train", *source, "-o", tmp_path / "model")
    assert mine.read_text() == "mine"
    assert "cannot be in it" in cli_error("train", *source, "-o", tmp_path / "m", "--checkpoint", tmp_path / "m" / "c")


@pytest.mark.parametrize(
    ("fault", "code"), [(children.kill_while_saving, -signal.SIGKILL), (partial(children.limit_files, 20_000), 2)]
)
def test_a_kill_or_a_full_disk_while_saving_leaves_the_earlier_model(source, whole, tmp_path, fault, code):
    model = shutil.copytree(whole[0], tmp_path / "model")
    command = ["train", *source, "-o", model, "--model", "trees"]
    ended = children.run(tmp_path, command, children.write_at_every_chance, fault)
    assert ended.code == code
    if code == 2:
        assert "Progress is not being saved" in ended.stderr
        assert f"error: Cannot write {model}: File too large" in ended.stderr
    assert reldl.load(model).id == reldl.load(whole[0]).id
    cli(*command, "--resume")
    assert reldl.load(model).metrics["model"] == "trees"


def test_python_resumes_from_a_file_and_keeps_the_examples_that_a_clock_chose(tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    def fit(**options):
        return clubs.fit(
            clubs.tables(members=60), "PREDICT FIRST(payments.method, 0, 30) FOR EACH members.id", **options
        )

    sizes = iter([100, 110, 100, 110])
    monkeypatch.setattr(gnn.aggregated, "affordable", lambda _, __, examples, ___: examples[: next(sizes)])
    expected = fit(device="cpu")
    monkeypatch.setattr(loop, "_step", loop._step)
    children.before_call(loop, "_step", STEPS_A_ROUND + 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(device="cpu", checkpoint=tmp_path / "progress")
    assert fit(device="cpu", checkpoint=tmp_path / "progress").id == expected.id
    assert not any(tmp_path.iterdir())

"""Downloads, against a local stand-in for `snapshot_download`."""

import shutil
import sys
from fnmatch import fnmatch

import pytest

import reldl
from reldl.benchmarks.hub import REPOSITORIES, locate
from reldl.benchmarks.relbench import load_benchmark
from tests.support import cli_error


@pytest.fixture
def cache(written, tmp_path, monkeypatch):
    """The first repository has the database and most tasks, the second the task `price`, and `me/mine` everything."""
    hosted, cache = tmp_path / "hosted", tmp_path / "cache"
    shutil.copytree(written, hosted / REPOSITORIES[0] / "toy", ignore=shutil.ignore_patterns("price"))
    shutil.copytree(written / "tasks" / "price", hosted / REPOSITORIES[1] / "toy" / "tasks" / "price")
    shutil.copytree(written, hosted / "me" / "mine")

    def snapshot_download(repo_id, *, repo_type, allow_patterns):
        if repo_type != "dataset" or not (hosted / repo_id).exists():
            raise OSError("Repository Not Found")
        for file in (hosted / repo_id).rglob("*.*"):
            if any(fnmatch(str(name := file.relative_to(hosted / repo_id)), pattern) for pattern in allow_patterns):
                (cache / repo_id / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, cache / repo_id / name)
        return str(cache / repo_id)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    return cache


@pytest.mark.parametrize(
    ("name", "task"), [("toy", "big"), ("toy", "price"), (f"{REPOSITORIES[0]}/toy", "price"), ("me/mine", "big")]
)
def test_a_name_downloads_the_database_and_that_task_alone(cache, name, task):
    folder, host = locate(name, task)
    assert load_benchmark(folder, task, reldl.connect(folder, threads=1), host).task.folder.name == task
    assert {file.parent.name for file in cache.rglob("*.parquet")} == {"db", task}


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("toy", "prise", "Did you mean 'price'"),
        ("tyo", "big", "no data set of that name"),
        ("me/other", "big", "Repository Not Found"),
        ("./toy", "big", "There is no folder ./toy. Give"),
    ],
)
def test_a_mistake_downloads_no_data(cache, name, task, message):
    assert message in cli_error("bench", name, task)
    assert not list(cache.rglob("*.parquet"))


def test_without_the_extra(cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "reldl[hub]" in cli_error("bench", "toy", "big")

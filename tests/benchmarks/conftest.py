import shutil

import pytest

from tests.benchmarks import folders


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    return folders.write(tmp_path_factory.mktemp("relbench") / "toy")


@pytest.fixture
def toy(written, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(written, tmp_path / "toy")


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("a test asked the hub"))

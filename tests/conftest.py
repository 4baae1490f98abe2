import pytest
from hypothesis import settings

pytest_plugins = ["tests.servers"]

settings.register_profile("reldl", derandomize=True, deadline=None, database=None)
settings.load_profile("reldl")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests never touch the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELDL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shop_file(tmp_path_factory):
    """A small synthetic shop as a SQLite file."""
    from reldl.demo.sqlite import write_shop

    path = tmp_path_factory.mktemp("shop") / "shop.db"
    write_shop(path, events=6000, seed=0)
    return path

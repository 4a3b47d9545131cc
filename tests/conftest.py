from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _empty_cache(tmp_path_factory):
    """Every run compiles everything, and leaves the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BISE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"

import shutil
from pathlib import Path

import pytest

from bise import experiments


@pytest.fixture(scope="module", autouse=True)
def _offline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BISE_DOWNLOAD", "0")
        for variable in ("BISE_GRID_DIR", "BISE_GRID_URL", "BISE_STATIC_LIMIT_MB"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def load(tmp_path):
    """Reads text as an experiment's file."""

    def load(text, **overrides):
        (tmp_path / "mine.toml").write_text(text)
        return experiments.load(tmp_path / "mine.toml", **overrides)

    return load


@pytest.fixture
def place_grid(data, tmp_path):
    """Copies the small regional grid to a path under the test's folder."""

    def place(path):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(data / "regional_small.nc", tmp_path / path))

    return place

import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Empty caches, but for the kernels."""
    kernels = Path(os.environ["BISE_CACHE_DIR"], "kernels")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/kernels").symlink_to(kernels.resolve())
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"

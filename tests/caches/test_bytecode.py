"""The helper that compiles modules ahead of their import."""

import os
import sys

import pytest

from bise.activation import bytecode

MODULES = {
    "space/top/__init__.py": "",
    "space/top/main.py": """
import typing
from . import sibling, a_name
from .inner.leaf import more
try:
    import optional, absent
except ImportError:
    import broken, unwanted
if typing.TYPE_CHECKING:
    import for_types
def later():
    import for_later
raise SystemExit(open("ran", "w"))
""",
    "space/top/sibling.py": "from space.top import main",
    "space/top/unused.py": "",
    "space/top/inner/__init__.py": "",
    "space/top/inner/leaf.py": "",
    "broken.py": "def",
} | {f"{name}.py": "" for name in ("optional", "unwanted", "for_types", "for_later")}


@pytest.fixture
def compile_ahead(tmp_path, monkeypatch):
    for name, text in MODULES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(4))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)

    def start():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(tmp_path), "nowhere"])
            return bytecode.compile_ahead(["space.top.main", "absent"], without=["unwanted"])

    return start


def test_what_would_be_imported_is_compiled_once_and_not_run(compile_ahead, tmp_path):
    compile_ahead().join()
    compiled = sorted(path.name.partition(".")[0] for path in tmp_path.rglob("*.pyc"))
    assert compiled == ["__init__", "__init__", "leaf", "main", "optional", "sibling"]
    assert not (tmp_path / "ran").exists()
    assert compile_ahead() is None


def test_no_helper_starts_where_it_could_not_help(compile_ahead, monkeypatch):
    for owner, name, value in [
        (sys, "dont_write_bytecode", True),
        (os, "sched_getaffinity", lambda process: range(2)),
        (os, "access", lambda path, mode: mode != os.W_OK and os.path.exists(path)),  # noqa: PTH110
        (sys, "executable", "/no/such/python"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            assert compile_ahead() is None, name

import subprocess
import sys
import types

import pytest

from bise.bench import provenance


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(
            ["git", *author, *arguments], cwd=tmp_path, text=True
        ).strip()

    (tmp_path / "dycore.py").write_text("")
    run("init", "-q", "-b", "fusion")
    run("add", ".")
    run("commit", "-qm", "Start")
    return run


def test_an_editable_icon4py_has_its_commit_recorded(git, tmp_path, monkeypatch):
    module = types.SimpleNamespace(__file__=str(tmp_path / "dycore.py"))
    monkeypatch.setitem(sys.modules, "icon4py.model.atmosphere.dycore", module)
    commit = git("rev-parse", "HEAD")
    assert provenance.commits()["icon4py"] == {"id": commit, "branch": "fusion", "dirty": False}
    git("checkout", "-q", "--detach")
    (tmp_path / "dycore.py").write_text("# faster")
    assert provenance.commits()["icon4py"] == {"id": commit, "branch": None, "dirty": True}


def test_an_environment_inside_a_checkout_has_no_commit(git, tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "dycore.py").write_text("")
    assert provenance.commit_of(tmp_path / ".venv" / "dycore.py") is None

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bise import cli


@pytest.fixture(autouse=True)
def history(tmp_path, monkeypatch):
    """Each test starts in an empty folder, with an empty history and no settings of a CI's."""
    for name in list(os.environ):
        if name.startswith("BENCHER_") or name in ("RUNNER", "SYSTEM_TAG"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BISE_HISTORY", str(tmp_path / "kept"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "kept"


@pytest.fixture
def samples():
    return Path(__file__).parent / "data"


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `bise` in this process, and insists on its exit status."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bise", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        code = ended.value.code
        if isinstance(code, str):
            code, err = 1, err + code
        assert code == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run

import lzma
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"


@pytest.fixture(autouse=True)
def _no_nvidia_tools(monkeypatch):
    """The answers are the same on a machine that has them."""
    monkeypatch.setenv("BISE_NCU", "")
    monkeypatch.setenv("BISE_NVDISASM", "")
    monkeypatch.setitem(sys.modules, "ncu_report", None)


@pytest.fixture
def sample(tmp_path):
    """A file of the test data, unpacked if it is packed."""

    def find(name):
        if (DATA / name).exists():
            return DATA / name
        (tmp_path / name).write_bytes(lzma.decompress((DATA / f"{name}.xz").read_bytes()))
        return tmp_path / name

    return find


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script in the place of one of NVIDIA's tools."""

    def install(name, script):
        program = tmp_path / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv(f"BISE_{name.upper()}", str(program))

    return install


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `bise` in this process, and returns what it prints or its error."""
    from bise import cli

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bise", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or capsys.readouterr().out

    return run

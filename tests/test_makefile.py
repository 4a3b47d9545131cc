import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def make(tmp_path):
    """Runs make on a machine that has only the given programs, as shell scripts."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    path = tmp_path / "bin"
    path.mkdir()
    (path / "sed").symlink_to(shutil.which("sed"))

    def run(programs, *arguments):
        for name, script in programs.items():
            (path / name).write_text(f"#!/bin/sh\n{script}\n")
            (path / name).chmod(0o755)
        return subprocess.run(
            [shutil.which("make"), *arguments],
            cwd=tmp_path,
            env={"PATH": os.fspath(path)},
            capture_output=True,
            text=True,
        )

    return run


COMPLETE = {"python3": f'exec "{sys.executable}" "$@"', "cargo": "", "cc": ""}


@pytest.mark.parametrize(
    ("absent", "named"), [("python3", "Python 3.12"), ("cargo", "Rust"), ("cc", "a C compiler")]
)
def test_missing_prerequisite_is_named_before_anything_is_written(make, tmp_path, absent, named):
    done = make({name: script for name, script in COMPLETE.items() if name != absent}, "bench")
    assert done.returncode != 0
    assert f"Missing prerequisite: {named}" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("driver", "requirements"),
    [("", "no-gpu"), ("11.8", "no-gpu"), ("12.4", "cuda12"), ("13.0", "cuda13")],
)
def test_requirements_follow_the_driver(make, driver, requirements):
    smi = f"echo '| Driver Version: 580.1   CUDA Version: {driver}   |'" if driver else "exit 9"
    done = make(COMPLETE | {"nvidia-smi": smi}, "--dry-run", "bench")
    assert f"-r requirements/{requirements}.txt" in done.stdout

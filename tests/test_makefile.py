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
    for tool in ("cksum", "cp", "grep", "mkdir", "mv", "sed", "uname"):
        (path / tool).symlink_to(shutil.which(tool))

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


def test_bench_builds_only_after_a_change(make, tmp_path):
    (tmp_path / "bin/find").symlink_to(shutil.which("find"))
    stamps = [tmp_path / ".venv/installed-no-gpu", tmp_path / ".venv/built"]
    for path in (source := tmp_path / "crates/lib.rs", *stamps):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert "--editable" not in make(COMPLETE, "--dry-run", "bench").stdout
    assert "--editable" in make(COMPLETE, "--dry-run", "build").stdout
    os.utime(source, (stamps[1].stat().st_mtime + 1,) * 2)
    assert "--editable" in make(COMPLETE, "--dry-run", "bench").stdout


def test_make_test_needs_neither_mpi_nor_fortran(make):
    steps = make(COMPLETE, "--dry-run", "test").stdout
    assert "pytest" in steps
    assert not any(word in steps for word in ("mpifort", "fortran.txt", "ghex", "apt-get"))


def test_a_user_is_told_which_system_packages_to_install(make):
    done = make(COMPLETE | {"id": "echo 1000", "apt-get": "echo called"}, "test-all")
    assert done.returncode != 0
    assert "sudo apt-get install g++ gfortran libboost-dev libopenmpi-dev" in done.stderr
    assert "called" not in done.stdout


def test_root_gets_the_system_packages_installed(make, tmp_path):
    apt = 'echo "$@" >> apt.log; for tool in mpifort mpirun mpicxx; do cp bin/cc bin/$tool; done'
    for _ in range(2):
        done = make(COMPLETE | {"id": "echo 0", "apt-get": apt}, "system-packages")
        assert done.returncode == 0, done.stderr
    update, install = (tmp_path / "apt.log").read_text().splitlines()
    assert update.startswith("update")
    assert "libopenmpi-dev" in install


def test_ghex_is_built_once_for_each_mpi(make, tmp_path):
    pip_wheel = """test "$3" = wheel || exit 0
        while test "$1" != --wheel-dir; do shift; done
        mkdir -p "$2" && : > "$2/ghex-0.whl" && echo built"""
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/installed-no-gpu").touch()
    venv = {"../.venv/bin/python": pip_wheel, "../.venv/bin/uv": 'test -f "$7" && echo installed'}

    def steps(mpi):
        tools = {"mpifort": "", "mpicxx": "", "mpirun": f"echo {mpi}"}
        done = make(COMPLETE | venv | tools, "-s", "production-packages", "GHEX_CACHE=wheels")
        return [line for line in done.stdout.splitlines() if line in ("built", "installed")]

    assert steps("4.1") == ["built", "installed"]
    assert steps("4.1") == ["installed"]
    assert steps("5.0") == ["built", "installed"]

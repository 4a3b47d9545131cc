import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.otf import arguments

import bise
from toy import Row, X, values


@gtx.field_operator
def scaled(a: Row, factor: float) -> Row:
    return factor * a


@pytest.fixture
def compile_and_run():
    """Loads a program afresh, as a new process would. Returns how many kernels that compiled."""
    a, out = gtx.as_field([X], np.array([1.0, 2.0])), gtx.zeros({X: 2})
    known = arguments.CompileTimeArgs.from_concrete(a, 3.0, out)

    def run():
        before = bise.statistics().kernels_compiled
        out.ndarray[...] = 0
        bise.cpu.compile(scaled.definition_stage, known)(a, 3.0, out=out, offset_provider={})
        assert values(out) == [3, 6]
        return bise.statistics().kernels_compiled - before

    return run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The folder for the entries of an empty cache."""
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/kernels"


@pytest.fixture
def c_compiler(tmp_path, monkeypatch):
    """Installs a compiler that runs a line of shell before it compiles a kernel."""

    def install(line):
        path = tmp_path / "my cc"
        path.write_text(f'#!/bin/sh\ncase "$*" in *-dM*) ;; *) {line} ;; esac\nexec cc "$@"\n')
        path.chmod(0o755)
        monkeypatch.setenv("BISE_CC", str(path))

    return install

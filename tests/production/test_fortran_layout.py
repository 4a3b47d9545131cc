"""What needs neither MPI nor a Fortran compiler."""

import importlib.metadata

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum

import bise
from bise.fortran import build, layout
from toy import C2E, C2EDim, Cell, CellColumns, Edge, EdgeColumns, K


@gtx.field_operator
def around(a: EdgeColumns) -> CellColumns:
    return neighbor_sum(a(C2E), axis=C2EDim)


def test_fields_are_columns_of_a_larger_block(on_device):
    on_device.backend = getattr(layout, on_device.engine)
    a = on_device.field([Edge, K], [[1, 10], [2, 20], [3, 30], [4, 40], [5, 50]])
    assert a.ndarray.strides == (8, 7 * 8)
    sums = on_device.result(around, a, over={Cell: 2, K: 2}, mesh=on_device.mesh())
    assert sums == [[6, 60], [12, 120]]
    assert on_device.field([K], np.arange(4)).ndarray.strides == (8,)


def test_a_missing_package_is_named(monkeypatch):
    def version(package):
        if package == "ghex":
            raise importlib.metadata.PackageNotFoundError(package)
        return "1"

    monkeypatch.setattr(importlib.metadata, "version", version)
    with pytest.raises(bise.BiseError, match="package ghex; install Bise with its 'fortran' extra"):
        build.require_tools()


@pytest.mark.parametrize(
    ("compiler", "message"),
    [
        ("no-such-mpifort -O2", "there is no 'no-such-mpifort'; install gfortran and MPI"),
        ("sh -c 'echo gfortran not found; exit 3'", "status 3:\ngfortran not found"),
        ("'unclosed", "MPIFC is not a command"),
    ],
)
def test_an_unusable_compiler_is_named(monkeypatch, compiler, message):
    monkeypatch.setattr(importlib.metadata, "version", lambda package: "1")
    monkeypatch.setenv("MPIFC", compiler)
    with pytest.raises(bise.BiseError, match=message):
        build.require_tools()

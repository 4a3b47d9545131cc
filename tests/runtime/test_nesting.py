"""A program that nests too deeply for GT4Py."""

import importlib
import sys

import pytest

import bise
from bise.cli import doctor
from bise.patches.gt4py import nesting

SOURCE = """
import gt4py.next as gtx
Cell = gtx.Dimension("Cell")
@gtx.field_operator
def _chain(a: gtx.Field[[Cell], float]) -> gtx.Field[[Cell], float]:
{}    return a
@gtx.program
def chain(a: gtx.Field[[Cell], float]):
    _chain(a, out=a)
"""


@pytest.fixture
def shallow():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(500)
    yield
    sys.setrecursionlimit(before)


@pytest.mark.parametrize(
    ("enough", "cure"),
    [((3, 99, 1), "use Python 3.99.1 or later"), ((3, 12, 0), "raise sys.setrecursionlimit")],
)
def test_the_error_and_the_doctor_name_the_cure(tmp_path, monkeypatch, shallow, enough, cure):
    (tmp_path / "long_chain.py").write_text(SOURCE.format("    a = -a\n" * 120))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(nesting, "_DEEP_ENOUGH", enough)
    program = importlib.import_module("long_chain").chain.with_backend(bise.cpu)
    with pytest.raises(bise.BiseError, match=f"^chain nests too deeply .*; {cure}"):
        program.compile(offset_provider={})
    assert ("use Python" in doctor._python()) == ("use Python" in cure)

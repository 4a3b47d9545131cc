"""Each patch of upstream knows what it expects, and names the version where that is not so."""

import importlib
import pkgutil
import tomllib
from pathlib import Path

import gt4py
import pytest

import bise
from bise import patches
from bise.cli import doctor
from bise.patches.icon4py import RELEASE

MODULES = [each.name for each in pkgutil.walk_packages(patches.__path__, "bise.patches.")]
PATCHES = [each.PATCH for each in map(importlib.import_module, MODULES) if hasattr(each, "PATCH")]
VERSIONS = {"GT4Py": gt4py.__version__, "ICON4Py": RELEASE}


def test_the_doctor_finds_that_all_fit(capsys):
    doctor._report_patches()
    listed = [line[12:] for line in capsys.readouterr().out.splitlines()]
    assert listed == [f"{patch.project}: {patch.purpose}" for patch in PATCHES]
    assert {patch.project for patch in PATCHES} == VERSIONS.keys()


@pytest.mark.parametrize("patch", PATCHES, ids=lambda patch: patch.purpose)
def test_each_notices_a_change_and_names_the_version(patch, monkeypatch, capsys):
    module, _, path = next(iter(patch.expects or patch.sources)).partition(":")
    if patch.expects:
        name = path.partition(".")[0] or patch.expects[module].split()[0]
        monkeypatch.delattr(patch.load(module), name)
    else:
        monkeypatch.setattr(patches, "fingerprint", lambda target: "edited")
    with pytest.raises(bise.BiseError) as caught:
        patch.check()
    assert f"{patch.project} {VERSIONS[patch.project]}: " in str(caught.value)
    assert module in str(caught.value)
    doctor._report_patches()
    assert f"NO: {caught.value}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "names", "fault"),
    [
        ("gt4py.next:as_field", "domain colour", "gt4py.next:as_field has no colour$"),
        ("gt4py.next:Dimension", "value colour", "gt4py.next:Dimension has no colour$"),
        ("gt4py.former", "", "there is no gt4py.former"),
    ],
)
def test_parameters_fields_and_modules_are_expected(target, names, fault):
    with pytest.raises(bise.BiseError, match=fault):
        patches.Patch("GT4Py", "paint", {target: names}).check()


def test_packaging_asks_for_the_known_icon4py():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert f"icon4py-driver=={RELEASE}" in project["optional-dependencies"]["icon4py"]

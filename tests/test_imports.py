"""The old paths of modules that have moved. `make lint` holds the layers."""

import importlib
import pkgutil

import pytest

from bise import moved


@pytest.mark.parametrize(("old", "new"), moved.MODULES.items())
def test_an_old_path_gives_the_very_module(old, new):
    module = importlib.import_module(old)
    assert module is importlib.import_module(new)
    assert module.__spec__.name == new
    assert pkgutil.resolve_name(old.replace(".", ":", 1)) is module


def test_a_path_that_never_was_stays_unknown():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("bise.bench.cases")

"""The old paths of modules that have moved, and circles. `make lint` holds the layers."""

import graphlib
import importlib
import pkgutil
import subprocess
import sys

import grimp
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


def test_no_circle_passes_through_a_package():
    """import-linter compares siblings, so it misses a module that imports its own package."""
    graph = grimp.build_graph("bise", cache_dir=None)

    def imported_by(module):
        for other in graph.find_modules_directly_imported_by(module):
            lines = graph.get_import_details(importer=module, imported=other)
            # It does not know the extension, and takes that for `bise`.
            if any(other != "bise" or not _is_extension(each["line_contents"]) for each in lines):
                yield other

    imports = {module: set(imported_by(module)) for module in graph.modules}
    assert "bise" in imports["bise.cli"]
    graphlib.TopologicalSorter(imports).prepare()


def _is_extension(line):
    names = line.partition(" import ")[2].split(", ")
    return line.startswith("from bise._core") or ("_core" in names and "BiseError" not in names)


def test_what_a_sitecustomize_may_import_brings_no_gt4py():
    code = "import sys, bise.activation.granules; sys.exit('gt4py' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0

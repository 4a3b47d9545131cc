"""The modules of each crate use each other without circles. `make lint` checks the Python."""

import graphlib
import re
from pathlib import Path

import pytest

CRATES = sorted((Path(__file__).parents[1] / "crates").glob("*/src"))


def paths_in(text):
    """Each path that starts with `crate` or `super`, with the braces of `use` multiplied out."""
    text = re.sub(r"//.*", "", text.split("#[cfg(test)]")[0])
    innermost = re.compile(r"((?:\w+::)+)\{([^{}]*)\}")
    while innermost.search(text):
        text = innermost.sub(lambda m: ", ".join(m[1] + x.strip() for x in m[2].split(",")), text)
    return [path.split("::") for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", text)]


def uses(source):
    """For each module, the siblings that it or a module inside it names.

    What a parent defines or exports again is shared among its children, and does not count.
    """
    files = {
        path: tuple(
            part for part in path.relative_to(source).with_suffix("").parts if part != "mod"
        )
        for path in source.rglob("*.rs")
    }
    found = {module: set() for module in files.values()}
    for path, module in files.items():
        for names in paths_in(path.read_text()):
            used = () if names[0] == "crate" else module[: -names.count("super")]
            used += tuple(name for name in names if name not in ("crate", "super"))
            depth = next(
                (n for n, pair in enumerate(zip(module, used, strict=False)) if len(set(pair)) > 1),
                None,
            )
            if depth is not None and used[: depth + 1] in found:
                found[module[: depth + 1]].add(used[: depth + 1])
    return found


@pytest.mark.parametrize("source", CRATES, ids=lambda source: source.parent.name)
def test_no_modules_use_each_other_in_a_circle(source):
    graph = uses(source)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_a_circle_is_found(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "first.rs").write_text("use crate::{Shared, inner::{self, deep::Thing}};")
    (tmp_path / "inner/mod.rs").write_text("mod deep;")
    (tmp_path / "inner/deep.rs").write_text("fn f() { super::super::first::run() }")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(uses(tmp_path)).prepare()

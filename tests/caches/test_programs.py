"""The cache of GT4Py's front end and lowering. Each load of a script is as a new process's."""

import copy
import itertools
import os
import sys
import types

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.eve import traits
from gt4py.next.ffront import func_to_foast, func_to_past
from gt4py.next.ffront.dialect_parser import DialectParser
from gt4py.next.iterator.ir_utils import ir_makers

import bise
from bise import _core, backend, releases
from bise.caches import keys
from bise.patches.gt4py import definitions, front_end, trees
from bise.testing import interpreter

SETTINGS = """
import enum
from typing import NamedTuple

import gt4py.next as gtx
from gt4py.eve.utils import FrozenNamespace

X = gtx.Dimension("X")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
real = gtx.float64
Column = gtx.Field[[K], real]
named = FrozenNamespace(offset=1.0, unused=0.0)
START = 0.0

class Constants(float, enum.Enum):
    FACTOR = 2.0

class State(NamedTuple):
    total: real
    last: real
"""
HELPERS = """
import gt4py.next as gtx
import settings
from settings import Column, Constants, State, named, real

@gtx.field_operator
def scaled(a: Column) -> Column:
    return a * real(Constants.FACTOR) + real(named.offset)

@gtx.scan_operator(axis=settings.K, forward=True, init=State(real(settings.START), real(0.0)))
def summed(state: State, a: real) -> State:
    return State(total=state.total + a, last=a)
"""
PROGRAMS = """
import gt4py.next as gtx
import settings
from helpers import scaled, summed
from settings import Column

@gtx.field_operator
def both(a: Column, flags: tuple[bool, bool]) -> Column:
    return summed(scaled(a)).total if flags[1] else a

@gtx.program
def program(a: Column, flags: tuple[bool, bool], first: gtx.int32, out: Column):
    both(a, flags, out=out, domain={settings.K: (first, 3)})
"""
TEXTS = {"settings": SETTINGS, "helpers": HELPERS, "programs": PROGRAMS}
_times = itertools.count(10**9)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the three modules afresh, after replacing a text in them."""

    def load(old="", new="", until="programs"):
        assert any(old in text for text in TEXTS.values())
        for name, text in TEXTS.items():
            path = tmp_path / f"{name}.py"
            path.write_text(text.replace(old, new))
            os.utime(path, (next(_times),) * 2)
            module = types.ModuleType(name)
            monkeypatch.setitem(sys.modules, name, module)
            exec(compile(path.read_text(), path, "exec"), vars(module))
            if name == until:
                return module

    return load


@pytest.fixture
def work(monkeypatch):
    """Gives the names of what has been parsed and lowered since it was last asked."""
    done = set()
    parse, read = DialectParser.apply.__func__, backend.read

    def parsing(parser, *args):
        done.add(str((tree := parse(parser, *args)).id))
        return tree

    for parser in (func_to_foast.FieldOperatorParser, func_to_past.ProgramParser):
        monkeypatch.setattr(parser, "apply", classmethod(parsing))
    monkeypatch.setattr(backend, "read", lambda lowered: done.add("lowering") or read(lowered))

    def since():
        found = set(done)
        done.clear()
        # Only then does GT4Py check each call against the program's tree.
        return found - {"program"} if __debug__ and found == {"program"} else found

    return since


def run(module, flags=(False, True), first=0):
    settings = sys.modules["settings"]
    a = gtx.as_field([settings.K], np.array([1, 2, 3], settings.real))
    out = gtx.zeros(a.domain, dtype=settings.real)
    program = module.program.with_backend(interpreter)
    program.compile(offset_provider={}, flags=[flags], first=[first])
    program(a, flags, first, out)
    return out.asnumpy().tolist()


def test_a_second_run_parses_and_lowers_nothing_for_any_variant(load, work):
    assert run(load()) == [3, 8, 15]
    assert work() == {"scaled", "summed", "both", "program", "lowering"}
    module = load()
    assert run(module) == [3, 8, 15]
    assert run(module, flags=(True, False), first=1) == [0, 2, 3]
    assert work() == set()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a * real(C", "a / real(C", [1.5, 3.5, 6]),
        ("FACTOR = 2.0", "FACTOR = 3.0", [4, 11, 21]),
        ("offset=1.0", "offset=0.0", [2, 6, 12]),
        ("START = 0.0", "START = 1.0", [4, 9, 16]),
        ("forward=True", "forward=False", [15, 12, 7]),
        ("real = gtx.float64", "real = gtx.float32", [3, 8, 15]),
        ('Dimension("K"', 'Dimension("Z"', [3, 8, 15]),
        ("total: real\n    last: real", "last: real\n    total: real", [3, 8, 15]),
        ("(first, 3)", "(first + 1, 3)", [0, 5, 12]),
    ],
    ids=[
        "called operator",
        "enum",
        "namespace",
        "initial state",
        "direction",
        "precision",
        "dimension",
        "named tuple",
        "program",
    ],
)
def test_each_change_misses(load, work, old, new, expected):
    run(load())
    work()
    assert run(load(old, new)) == expected
    assert "lowering" in work()


def test_a_constant_that_nothing_reads_may_change(load, work):
    run(load())
    work()
    assert run(load("unused=0.0", "unused=1.0")) == [3, 8, 15]
    assert work() == set()


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (releases, "gt4py_version", lambda: "1.2.2"),
        (np, "__version__", "9.0"),
        (_core, "build_id", lambda: "another"),
        (keys, "of_source", lambda *packages: "edited"),
    ],
    ids=["GT4Py", "NumPy", "extension", "a checkout"],
)
def test_another_version_misses(load, work, monkeypatch, owner, name, value):
    load(until="helpers")
    work()
    monkeypatch.setattr(owner, name, value)
    load(until="helpers")
    assert work() == {"scaled", "summed"}


def test_an_edit_of_a_checkout_changes_its_hash(tmp_path, monkeypatch):
    source = tmp_path / "checkout" / "metrics.py"
    source.parent.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    found = set()
    for text in ("a = 1", "a = 2"):
        source.write_text(text)
        found.add(keys.of_source.__wrapped__("checkout"))
    assert len(found) == 2


def test_a_late_parse_takes_the_text_and_values_of_the_definition(
    load, work, monkeypatch, tmp_path
):
    monkeypatch.setattr(front_end, "libraries", {"helpers", "programs"})
    module = load()
    assert work() == set()
    (tmp_path / "helpers.py").write_text("\n" + HELPERS.replace("a * real(C", "a / real(C"))
    sys.modules["helpers"].Constants = None
    sys.modules["helpers"].named.reset({"offset": 100.0})
    assert run(module) == [3, 8, 15]
    assert run(load()) == [3, 8, 15]


def test_operators_from_before_bise_are_keyed_by_their_trees(load, work, monkeypatch):
    def load_early(*change):
        with monkeypatch.context() as patch:
            patch.setenv("BISE_CACHE_OFF", "programs")
            module = load(*change)
        work()
        return module

    assert run(load_early()) == [3, 8, 15]
    assert run(load_early()) == [3, 8, 15]
    assert "lowering" not in work()
    assert run(load_early("FACTOR = 2.0", "FACTOR = 3.0")) == [4, 11, 21]


def test_what_has_no_key_is_not_kept(load, work, folder, monkeypatch):
    monkeypatch.setattr(_core, "build_id", lambda: None)
    assert run(load()) == [3, 8, 15]
    assert not (folder / "programs").exists()
    with pytest.raises(keys.Unkeyable):
        keys.of({"constant": object()}, definitions.simplify)


def test_values_that_only_compare_equal_have_their_own_keys():
    values = [0, 0.0, -0.0, False, np.int32(0), np.float32(0), np.float64(0), "0", (0,), [0], None]
    assert len(set(map(keys.of, values))) == len(values)


def test_a_fault_is_raised_where_it_is_defined_every_time(load):
    for _ in range(2):
        with pytest.raises(gtx.errors.DSLError) as caught:
            load("a * real(C", "a & real(C")
        assert (caught.value.location.filename[-11:], caught.value.location.line) == (
            "/helpers.py",
            8,
        )


def test_switched_off_it_is_neither_read_nor_written(load, work, folder, monkeypatch):
    run(load())
    before = work(), sorted((folder / "programs").iterdir())
    monkeypatch.setenv("BISE_CACHE_OFF", "Static, programs")
    assert run(load("offset=1.0", "offset=0.0")) == [2, 6, 12]
    assert (work(), sorted((folder / "programs").iterdir())) == before
    monkeypatch.setenv("BISE_CACHE_OFF", "program")
    with pytest.raises(bise.BiseError, match="BISE_CACHE_OFF: there is no cache 'program'"):
        load()


def test_damaged_entries_are_made_again(load, work, folder):
    run(load())
    everything = work()
    for entry in (folder / "programs").iterdir():
        entry.write_bytes(entry.read_bytes()[1:])
    assert run(load()) == [3, 8, 15]
    assert work() == everything


@gtx.field_operator
def branching(a: float, flag: bool) -> float:
    first, second = a, 2.0 * a
    if flag:
        both = first
        only_here = second
        both = both + only_here
    else:
        both = second
    return both


def test_the_symbols_of_each_scope_are_those_that_gt4py_finds(load):
    trees.install()
    collector, program = traits.SymbolTableTrait.SymbolsCollector, load().program
    roots = [branching.foast_stage.foast_node, branching.__gt_gtir__()]
    roots += [program.past_stage.past_node, program.gtir]
    nodes = [node for root in roots for node in root.pre_walk_values()]
    scopes = [node for node in nodes if isinstance(node, traits.SymbolTableTrait)]
    assert len({type(scope) for scope in scopes}) >= 5
    for scope in scopes:
        ours, theirs = trees.symbols_in(scope), collector.apply.__wrapped__(scope)
        assert (list(ours), [*map(id, ours.values())]) == (
            list(theirs),
            [*map(id, theirs.values())],
        )
    assert copy.deepcopy(roots[0].location) is roots[0].location
    with pytest.raises(ValueError, match="Multiple definitions of symbol 'a'"):
        ir_makers.lambda_("a", "a")("a")

"""Makes each call of an activated granule twice from one state: plain, then as the whole step.

So one set-up of the driver or of the Fortran host tests both. `install` runs in their process, and
`require_identity` in the test's.
"""

import functools
import json
import os
from pathlib import Path

import bise
from bise.activation import granules

_LOG = "TWICE_LOG"


def variables(log, *first_on_python_path):
    folders = [*first_on_python_path, Path(__file__).parent, os.environ.get("PYTHONPATH")]
    return {_LOG: str(log), "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))}


def require_identity(log, steps):
    calls = [json.loads(line) for line in log.read_text().splitlines()]
    assert [call for call in calls if call["differ"] or not call["changed"]] == []
    for granule, each_step in (("dycore", 5), ("diffusion", 1)):
        own = [call for call in calls if call["granule"] == granule]
        assert len(own) == steps * each_step
        assert own[-1]["scratch"] > 0
        assert 0 < own[-1]["plans"] == own[-1 - each_step]["plans"], "the last step was replayed"
    whole, plain = (sum(call[side] for call in calls[-6:]) for side in ("whole", "plain"))
    assert 0 < whole < plain, "kernels are fused"


def install():
    for granule in ("dycore", "diffusion"):
        wrap = getattr(granules, f"wrap_{granule}")
        setattr(granules, f"wrap_{granule}", functools.partial(_twice, granule, wrap))


def _twice(name, wrap, granule):
    whole, scratch = wrap(granule), getattr(granules, f"{name}_scratch")(granule)

    def call(*args, **keywords):
        given = dict(_fields("", [*args, *keywords.values()]))
        before = {path: field.ndarray.copy() for path, field in (given | scratch).items()}

        def outcome(step):
            for path, field in (given | scratch).items():
                field.ndarray[...] = before[path]
            launches = bise.statistics().launches
            step(*args, **keywords)
            bits = {path: field.ndarray.tobytes() for path, field in given.items()}
            return bits, bise.statistics().launches - launches

        (expected, plain), (got, fused) = outcome(whole.__wrapped__), outcome(whole)
        entry = {"granule": name, "plain": plain, "whole": fused, "scratch": len(scratch)}
        entry["plans"] = len(whole.steps)
        entry["differ"] = [path for path in given if got[path] != expected[path]]
        entry["changed"] = sum(got[path] != before[path].tobytes() for path in given)
        with Path(os.environ[_LOG]).open("a") as log:
            print(json.dumps(entry), file=log)

    return call


def _fields(path, owner):
    if hasattr(owner, "asnumpy"):
        yield path, owner
    elif isinstance(owner, list) or hasattr(owner, "swap"):
        for index, member in enumerate(owner):
            yield from _fields(f"{path}.{index}", member)
    else:
        for name, member in getattr(owner, "__dict__", {}).items():
            yield from _fields(f"{path}.{name}", member)

"""Makes each call of an activated whole step twice from one state: plain, then as the whole step.

So one set-up of the driver or of the Fortran host tests both. `install` or `install_in_driver` runs
in their process, and `require_identity` in the test's.
"""

import functools
import json
import os
from pathlib import Path

import bise
from bise.activation import granules

_LOG = "TWICE_LOG"


def variables(log, *first_on_python_path):
    helpers = Path(__file__).parent, Path(__file__).parents[2] / "benchmarks"
    folders = [*first_on_python_path, *helpers, os.environ.get("PYTHONPATH")]
    return {_LOG: str(log), "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))}


def require_identity(log, steps, **calls_each_step):
    calls = [json.loads(line) for line in log.read_text().splitlines()]
    assert [call for call in calls if call["differ"] or not call["changed"]] == []
    for granule, each_step in calls_each_step.items():
        own = [call for call in calls if call["granule"] == granule]
        assert len(own) == steps * each_step
        assert own[-1]["scratch"] > 0
        assert 0 < own[-1]["plans"] == own[-1 - each_step]["plans"], "the last step was replayed"
    last = calls[-sum(calls_each_step.values()) :]
    whole, plain = (sum(call[side] for call in last) for side in ("whole", "plain"))
    assert 0 < whole < plain, "kernels are fused"


def install():
    for granule in ("dycore", "diffusion"):
        wrap = getattr(granules, f"wrap_{granule}")
        setattr(granules, f"wrap_{granule}", functools.partial(_twice, granule, wrap))


def install_in_driver():
    granules.wrap_time_step = functools.partial(_time_step_twice, granules.wrap_time_step)


def _time_step_twice(wrap, driver):
    import snapshot  # It imports GT4Py, which a `sitecustomize` must not.

    whole, own = wrap(driver), driver.granules
    scratch = snapshot.scratch(own)

    def call(**given):
        owners = given | {"granules": own}

        def bits():
            kept = snapshot.fields(owners).items()
            cfl = given["solve_nonhydro_diagnostic_state"].max_vertical_cfl
            found = {path: field.ndarray.tobytes() for path, field in kept if path not in scratch}
            return found | {"max_vertical_cfl": repr(cfl)}

        def outcome(step):
            launches = bise.statistics().launches
            step(**given)
            return bits(), bise.statistics().launches - launches

        start, before = snapshot.Snapshot(owners), bits()
        del own.solve_nonhydro.time_step, own.diffusion.run  # The classes' are plain.
        plain = outcome(whole.__wrapped__)
        start.restore()
        _log("driver", whole, scratch, before, plain, outcome(whole))

    return call


def _log(name, step, scratch, before, plain, whole):
    (expected, apart), (got, fused) = plain, whole
    entry = {"granule": name, "plain": apart, "whole": fused, "scratch": len(scratch)}
    entry["plans"] = len(step.steps)
    entry["differ"] = [path for path in expected if got[path] != expected[path]]
    entry["changed"] = sum(got[path] != before[path] for path in before)
    with Path(os.environ[_LOG]).open("a") as log:
        print(json.dumps(entry), file=log)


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

        first = {path: before[path].tobytes() for path in given}
        _log(name, whole, scratch, first, outcome(whole.__wrapped__), outcome(whole))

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

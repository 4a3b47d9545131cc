"""Properties of the file readers, for any bytes. `tests/fuzz.py` and a seeded test drive them.

A reader gives a result or a `BiseError`. Each target is a function of a scratch file and some
bytes, and comes with samples to start from.
"""

import contextlib
import io
import zipfile
from pathlib import Path

import numpy as np

import bise
from bise import experiments
from bise import tuning_file as tuning
from bise.bench import reference
from bise.caches import store
from bise.checking import recording
from bise.experiments import namelist_syntax, shell

DATA = Path(__file__).parents[1] / "data"
SCRIPT = b"""#!/bin/bash
levels=50 # of the first domain
if [ -n "$x" ]; then echo; fi
cat > NAMELIST << EOF
&run_nml num_lev(1:2) = ${levels}, 2*30, nsteps = $((a / b)) ltransport = .true
 dtime = 1.d1 ! 'a comment
/
$output_nml name = "it""s" a(:)%b = 3*, `date` $end
&nonhydrostatic_nml damp_height = 11000,9000 &end
EOF
. ./start
"""
FIELDS = store.read(DATA / "static-1.fields", "sample")


def syntax(_path, data):
    """Groups lie one after the other, and each entry has a value or a reason."""
    text = data.decode("latin-1")
    groups = namelist_syntax.groups(text)
    bounds = [bound for group in groups for bound in (group.start, group.end)]
    assert bounds == sorted(bounds)
    variables = shell.Variables(text, zip(bounds[::2], bounds[1::2], strict=True))
    for entry in (entry for group in groups for each in group.entries.values() for entry in each):
        namelist_syntax.may_have_decimal_comma(entry)
        try:
            value = namelist_syntax.first_value(
                entry, lambda word: variables.expanded(word, len(text)), is_array=len(data) % 2
            )
        except ValueError as error:
            value = str(error).partition(" ")[0]
            assert value in ("is", "has"), "the message must continue the entry's name"
        assert "$" not in str(value)


def namelist(path, data):
    path.write_bytes(data)
    with contextlib.suppress(bise.BiseError):
        assert 10 <= experiments.load("mch_icon-ch2", namelist=path).levels <= 1000


def experiment(path, data):
    path.write_bytes(data)
    with contextlib.suppress(bise.BiseError):
        assert 10 <= experiments.load(path).levels <= 1000


def tuning_file(path, data):
    path.write_bytes(data)
    with contextlib.suppress(bise.BiseError):
        assert all(isinstance(part, str) for entry in tuning.read(path) for part in entry.key)


def static_fields(path, data):
    """Damage makes a miss, never other values."""
    assert FIELDS
    path.write_bytes(data)
    for name, array in (store.read(path, "sample") or {}).items():
        np.testing.assert_array_equal(array.values, FIELDS[name].values)


def _json_in(file, member):
    with np.load(DATA / file) as archive:
        return archive[member].tobytes()


def _with_json(path, file, member, data):
    """The checksums of ZIP would keep nearly every change from the part that Bise reads itself."""
    array = io.BytesIO()
    np.save(array, np.frombuffer(data, np.uint8))
    with zipfile.ZipFile(DATA / file) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, array.getvalue() if name == f"{member}.npy" else old.read(name))


def replay(path, data):
    _with_json(path, "mismatch.npz", "manifest", data)
    with contextlib.suppress(bise.BiseError):
        recording.load(path).call.restore(np)


def stored_reference(path, data):
    _with_json(path, "reference-1.npz", "index", data)
    with contextlib.suppress(bise.BiseError):
        reference.Reference(path, {"experiment": "any"}).load()


_NAMELISTS = [SCRIPT, (DATA / "partial.nml").read_bytes()]
_BUILT_IN = Path(experiments.__file__).with_name("builtin").glob("*.toml")
TARGETS = {
    syntax: _NAMELISTS,
    namelist: _NAMELISTS,
    experiment: [path.read_bytes() for path in sorted(_BUILT_IN)],
    tuning_file: [(DATA / "tuning-1.json").read_bytes()],
    static_fields: [(DATA / "static-1.fields").read_bytes()],
    replay: [_json_in("mismatch.npz", "manifest")],
    stored_reference: [_json_in("reference-1.npz", "index")],
}

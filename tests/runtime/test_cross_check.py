import dataclasses
import json
import math

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum

import bise
import bise.testing
from bise import backend
from bise.checking import replay, snapshot
from toy import E2C, Cell, CellColumns, E2CDim, Edge, EdgeColumns, K, Row, X, values


@gtx.field_operator
def sums(a: CellColumns, scale: float) -> tuple[EdgeColumns, EdgeColumns]:
    total = neighbor_sum(a(E2C), axis=E2CDim)
    return total, scale * total


@gtx.program
def on_edges(a: CellColumns, scale: float, out: tuple[EdgeColumns, EdgeColumns]):
    sums(a, scale, out=out)


@dataclasses.dataclass
class Spoiled:
    """The artifact of a backend that gets one point of `on_edges` wrong."""

    source: bytes
    error: float

    def load(self):
        def run(a, scale, out, offset_provider):
            backend.load(self.source, "interpreter")(a, scale, out, offset_provider=offset_provider)
            out[1].ndarray[2, 1] += self.error

        return run


def spoiled(error):
    return backend.make("spoiled", lambda definition: Spoiled(backend.read(definition), error))


def call(on, checked):
    out = tuple(on.blank({Edge: (1, 5), K: (-3, -1)}) for _ in range(2))
    a = on.field([Cell, K], [[1, 2], [10, 20]], K=-3)
    on_edges.with_backend(checked)(a, 2.0, out, offset_provider=on.mesh())
    return out


@pytest.fixture
def saved(on_cpu, tmp_path):
    with pytest.raises(bise.Mismatch) as caught:
        call(on_cpu, bise.cross_check(bise.cpu, spoiled(0.5), folder=tmp_path))
    return caught.value.path


def test_agreement_leaves_the_results_and_no_file(on, tmp_path):
    out = call(on, bise.cross_check(on.backend, gtx.itir_python, folder=tmp_path))
    assert values(out[1]) == [[2, 4], [22, 44], [20, 40], [20, 40]]
    assert not list(tmp_path.iterdir())


def test_reference_on_any_device(on, on_cpu):
    assert values(call(on_cpu, bise.cross_check(bise.cpu, on.backend))[0])[1] == [11, 22]


def test_mismatch_names_program_field_and_index_and_replays(on, tmp_path):
    with pytest.raises(bise.Mismatch) as caught:
        call(on, bise.cross_check(on.backend, spoiled(0.5), folder=tmp_path / "new"))
    found = caught.value
    assert (found.program, found.field, found.index) == ("on_edges", "out[1]", {"Edge": 3, "K": -2})
    sentence = (
        f"on_edges: 'out[1]' at [Edge 3, K -2] is 40.0 on {on.backend.name}, "
        "but 40.5 on spoiled (1 of its points differ)"
    )
    assert str(found) == f"{sentence}; 'bise replay {found.path}' runs the call again"
    assert replay.replay(found.path, None) == (False, sentence)
    told = []
    assert replay.replay(found.path, None, 1.0, told.append)[0]
    assert [each.name for each in told if not each.identical] == [found.field]
    assert all(f"{dim} {at}" in "".join(map(str, told)) for dim, at in found.index.items())


def test_replay_agrees_once_the_fault_is_gone(on_cpu, tmp_path):
    with pytest.raises(bise.Mismatch) as caught:
        call(on_cpu, bise.cross_check(spoiled(math.nan), bise.cpu, folder=tmp_path))
    verdict = "on_edges: bise_emulated_gpu agrees with bise_cpu on all 3 fields"
    assert replay.replay(caught.value.path, "emulated_gpu") == (True, verdict)


def test_tolerance_is_a_share_of_the_largest_value(on_cpu, tmp_path):
    call(on_cpu, bise.cross_check(bise.cpu, spoiled(0.43), tolerance=0.01))
    with pytest.raises(bise.Mismatch):
        call(on_cpu, bise.cross_check(bise.cpu, spoiled(0.45), tolerance=0.01, folder=tmp_path))


def test_mismatch_is_reported_when_it_cannot_be_saved(on_cpu):
    with pytest.raises(bise.Mismatch, match=r"K -2\] is 40\.0 .* could not be saved") as caught:
        call(on_cpu, bise.cross_check(bise.cpu, spoiled(1), folder=__file__))
    assert caught.value.path is None


def test_reference_sees_the_same_sharing(on):
    @gtx.field_operator
    def double(a: Row) -> Row:
        return 2.0 * a

    memory = on.library.arange(1.0, 5.0)
    a, out = on.view([X], memory[::-1][1:]), on.view([X], memory[1:])
    double.with_backend(bise.cross_check(on.backend, on.backend))(a, out=out)
    assert memory.tolist() == [1, 6, 4, 2]


def test_snapshot_keeps_strides(on_cpu):
    field = on_cpu.view([X, K], np.arange(24.0).reshape(4, 6).T[::-2])
    (copy,) = snapshot.take([field]).restore(np)
    assert (values(copy), copy.ndarray.strides) == (values(field), (-16, 48))
    assert not np.shares_memory(copy.ndarray, field.ndarray)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": None}, "reference must be a GT4Py backend, not None"),
        ({"reference": bise.cpu, "tolerance": math.nan}, "tolerance must be zero or more, not nan"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(bise.BiseError, match=message):
        bise.cross_check(bise.cpu, **arguments)


def rewrite(path, member, change):
    with np.load(path) as archive:
        members = dict(archive)
    members[member] = change(members[member])
    np.savez(path, **members)


def in_manifest(change):
    def changed(text):
        manifest = json.loads(text.tobytes())
        change(manifest)
        return np.frombuffer(json.dumps(manifest).encode(), np.uint8)

    return lambda path: rewrite(path, "manifest", changed)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "not a whole NumPy archive"),
        (lambda path: np.savez(path, a=[1]), "not saved by bise.cross_check"),
        (lambda path: rewrite(path, "source", lambda s: s[:40]), "its program is damaged"),
        (lambda path: rewrite(path, "buffer0", lambda b: b[:1]), "it is damaged"),
        (lambda path: rewrite(path, "expected0", lambda e: e.T[1:]), "results do not fit"),
        (in_manifest(lambda m: m.update(format=2)), "has format 2, and this Bise reads format 1"),
        (in_manifest(lambda m: m["values"].pop()), "arguments do not fit"),
        (in_manifest(lambda m: m["values"][0].update(strides=[2**40, 8])), "it is damaged"),
        (in_manifest(lambda m: m["values"][0].update(skip_value=[])), "it is damaged"),
        (in_manifest(lambda m: m["values"][0].update(dtype="O")), "a field holds O"),
    ],
)
def test_damaged_file_is_named(saved, damage, message):
    damage(saved)
    with pytest.raises(bise.BiseError, match=f"cannot replay {saved}: .*{message}"):
        replay.replay(saved, None)

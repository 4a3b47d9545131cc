import dataclasses
import json

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.otf import arguments

import bise
from bise import backend, tuning_file
from bise.tuning import trials
from toy import Row, X, values


@gtx.field_operator
def shifted_sum(a: Row) -> Row:
    return a + a(X + 1)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("BISE_TUNING", str(tmp_path / "new folder/tuning.json"))
    return tuning_file.location()


@pytest.fixture
def compilations():
    """Loads the operator afresh and calls it in place. Returns the kernels compiled, and its IR."""

    def call(size=9):
        a = gtx.as_field([X], np.arange(float(size)))
        args = (a, a[: size - 1])
        known = arguments.CompileTimeArgs.from_concrete(*args)
        program = bise.cpu.compile(shifted_sum.definition_stage, known)
        before = bise.statistics().kernels_compiled
        program(*args, offset_provider={})
        assert values(a)[:3] == [1, 3, 5]
        return bise.statistics().kernels_compiled - before, program.executable.inspect(args, {})

    return call


def entry(**changes):
    usual = tuning_file.Entry("p", tuning_file.machine("cpu"), "0" * 16, "columns=4", 2.0, 1.0)
    return dataclasses.replace(usual, **changes)


def test_tuning_changes_no_field_and_writes_an_entry(on_device, path):
    a = on_device.field([X], np.arange(9.0))
    operator = shifted_sum.with_backend(on_device.backend)
    (outcome,) = bise.tune(lambda: [operator(a, out=a[:8]) for _ in range(2)], budget=1e6)
    assert values(a) == list(range(9))
    assert (outcome.calls, outcome.candidates > 1) == (2, True)
    (written,) = tuning_file.read(path)
    assert (written.program, written.schedule) == (outcome.program, outcome.schedule)
    operator(a, out=a[:8])
    assert values(a) == [1, 3, 5, 7, 9, 11, 13, 15, 8]


@gtx.field_operator
def halved(a: Row) -> Row:
    return 0.5 * a


def test_a_loop_converges_and_its_first_round_is_tuned(on_device, monkeypatch):
    a, operator = on_device.field([X], [8.0] * 9), halved.with_backend(on_device.backend)
    inputs, real = [], trials.Trials.__init__

    def noting(self, program, given):
        inputs.extend(given.taken.buffers[0].view(float)[:1])
        real(self, program, given)

    def converge():
        while values(a)[0] > 1:
            operator(a, out=a)

    monkeypatch.setattr(trials.Trials, "__init__", noting)
    (outcome,) = bise.tune(converge, budget=1e-3)
    assert (outcome.calls, inputs, values(a)) == (3, [8], [8] * 9)


@pytest.fixture
def wide_blocks_win(monkeypatch):
    """A clock by which 16 columns are fastest."""
    real = backend.Program.timed

    def timed(self, args, provider):
        real(self, args, provider)
        return 1.0 if "columns=16" in self._schedule else 2.0

    monkeypatch.setattr(backend.Program, "timed", timed)


def tune_on_cpu():
    a, out = gtx.as_field([X], np.arange(9.0)), gtx.zeros({X: 8})
    return bise.tune(shifted_sum.with_backend(bise.cpu), a, out=out, budget=1e6)[0]


@pytest.mark.usefixtures("wide_blocks_win")
def test_the_fastest_schedule_is_kept_beside_other_entries(path):
    tuning_file.add(path, [entry()])
    outcome = tune_on_cpu()
    assert (outcome.schedule, outcome.default_seconds, outcome.tuned_seconds) == (
        "columns=16",
        2,
        1,
    )
    assert sorted(each.schedule for each in tuning_file.read(path)) == ["columns=16", "columns=4"]


@pytest.mark.usefixtures("wide_blocks_win")
def test_a_schedule_with_other_bits_is_not_used(monkeypatch):
    real = trials.Trials._run

    def faulty(self, program):
        seconds = real(self, program)
        self._memory[0][0] ^= "columns=16" in program._schedule
        return seconds

    monkeypatch.setattr(trials.Trials, "_run", faulty)
    with pytest.warns(RuntimeWarning, match="'columns=16' changes the result"):
        assert tune_on_cpu().schedule == ""


@pytest.mark.usefixtures("cache")
def test_later_runs_take_the_schedule_for_their_variant_and_machine(compilations, path):
    compiled, inspection = compilations()
    assert compiled > 0
    own = entry(program=inspection.ir.split()[1], variant=inspection.variant)
    tuning_file.add(path, [dataclasses.replace(own, machine="another")])
    assert compilations()[0] == 0
    tuning_file.add(path, [own])
    assert compilations(size=10)[0] == 0
    assert compilations()[0] > 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_as_an_editor_saves_it(path, encoding):
    tuning_file.add(path, [entry(program='a "é"')])
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert tuning_file.read(path) == (entry(program='a "é"'),)


def test_version_1_opens(data):
    assert tuning_file.read(data / "tuning-1.json") == (
        tuning_file.Entry("solve", "NVIDIA H100", "0123456789abcdef", "run=4,resident=3", 2.5, 2),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"bise_tuning_version": 1, "entr', "line 1 column"),
        ("[]", "did not write it"),
        ('{"bise_tuning_version": 2}', "it has version 2"),
        ('{"bise_tuning_version": 1, "entries": [{}]}', "entry 1 lacks the text 'program'"),
        (
            json.dumps({"bise_tuning_version": 1, "entries": [vars(entry(schedule="fast=1"))]}),
            "entry 1: 'fast' is not a schedule option",
        ),
    ],
)
def test_bad_file_is_named_and_left_alone(path, content, cause):
    path.parent.mkdir()
    path.write_text(content)
    with pytest.raises(bise.BiseError, match=f"tuning file .*tuning.json.*{cause}"):
        tune_on_cpu()
    assert path.read_text() == content


def test_nothing_to_tune_and_no_budget(path):
    with pytest.raises(bise.BiseError, match="nothing to tune"):
        bise.tune(lambda: None)
    with pytest.raises(bise.BiseError, match="positive number of seconds, not 0"):
        bise.tune(tune_on_cpu, budget=0)
    assert not path.exists()

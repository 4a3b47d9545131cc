"""`bise profile`, with a script in the place of `ncu`."""

import contextlib
import pickle
import types

import gt4py.next as gtx
import pytest

from bise.diagnose import profiled
from toy import Row, X


@pytest.fixture
def ncu(stand_in, sample, tmp_path, monkeypatch):
    """Notes its arguments and its job, and exports a real profile."""
    monkeypatch.chdir(tmp_path)
    script = f"""
[ "$1" = --import ] && exec cat '{sample("points.csv")}'
echo "$@" > arguments
while [ "$1" != --export ]; do shift; done
echo report > "$2"
for last; do :; done
cp "$last" job
"""
    stand_in("ncu", script)
    return tmp_path


def test_a_profile_is_saved_and_diagnosed(ncu, command):
    printed = command("profile", "--levels", 12, "--stencil", "dy_39_to_60", "--backend", "a:b,gpu")
    assert printed.count("warp_per_point takes 861.4 µs. Bottleneck: instruction issue") == 2
    saved = sorted(file.name for file in (ncu / "profile").iterdir())
    assert saved == ["a_b.csv", "a_b.ncu-rep", "gpu.csv", "gpu.ncu-rep"]
    arguments = (ncu / "arguments").read_text()
    for part in ("--profile-from-start off", "--clock-control none", "--section WarpStateStats"):
        assert part in arguments
    job = pickle.loads((ncu / "job").read_bytes())
    assert (job.backend, job.patterns, job.request.levels) == ("gpu", ["dy_39_to_60"], 12)


def test_the_users_options_replace_ours(ncu, command):
    command("profile", "--", "--set", "full", "--clock-control=base")
    arguments = (ncu / "arguments").read_text()
    assert "--set full --clock-control=base" in arguments
    assert "--section" not in arguments
    assert arguments.count("--clock-control") == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo '==ERROR== ERR_NVGPUCTRPERM - no permission'; exit 1", "may not read the GPU's"),
        ("echo '==ERROR== LaunchFailed'; exit 9", "the run under ncu failed: LaunchFailed"),
        ("echo '==WARNING== No kernels were profiled.'", "ncu profiled no kernel"),
    ],
)
def test_earlier_files_survive_a_second_or_failed_run(ncu, stand_in, command, script, message):
    command("profile")
    before = {file: file.read_bytes() for file in (ncu / "profile").iterdir()}
    stand_in("ncu", script)
    assert "gpu.ncu-rep exists" in command("profile")
    assert message in command("profile", "--force")
    assert {file: file.read_bytes() for file in (ncu / "profile").iterdir()} == before


def test_a_missing_ncu_is_named(command, tmp_path):
    assert "ncu is not on PATH" in command("profile", "--output", tmp_path / "out")


def test_the_profiled_process_refuses_the_cpu(ncu, stand_in, command):
    stand_in("ncu", 'while [ "$1" != --export ]; do shift; done; shift 2; exec "$@" 2> said')
    assert "the run under ncu failed" in command("profile", "--backend", "cpu")
    assert "ncu profiles GPU kernels, and cpu runs on the CPU" in (ncu / "said").read_text()


@pytest.fixture
def recorder():
    events = []

    @contextlib.contextmanager
    def recorded(label):
        events.append(f"start {label}")
        yield
        events.append("stop")

    return events, recorded


def test_a_program_alone_is_profiled_without_restoring_its_fields(recorder):
    events, recorded = recorder
    stencil = types.SimpleNamespace(
        call=types.SimpleNamespace(label="one"),
        restore=lambda: events.append("restore"),
        run=lambda: events.append("run"),
    )
    profiled.alone([stencil], recorded)
    assert events == ["restore", "start one", "run", "stop"]


@pytest.mark.filterwarnings("ignore:.*Using Python execution")
def test_a_step_is_profiled_only_during_the_first_call_of_each_program(recorder):
    events, recorded = recorder

    @gtx.field_operator
    def double(a: Row) -> Row:
        return 2.0 * a

    @gtx.program
    def first(a: Row, out: Row):
        double(a, out=out)

    @gtx.program
    def second(a: Row, out: Row):
        double(a, out=out)

    def run(*programs):
        for program in programs:
            program(gtx.ones({X: 2}), gtx.zeros({X: 2}), offset_provider={})
            events.append("copy")

    case = types.SimpleNamespace(dycore=lambda: run(first, first), diffusion=lambda: run(second))
    case.parts = ("dycore", "diffusion")
    profiled.step(case, recorded)
    assert events == ["start first", "stop", "copy", "copy", "start second", "stop", "copy"]

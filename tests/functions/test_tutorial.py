"""Does what docs/tutorial.md says, and looks for the output that it shows."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from bise import cli, results, tracing, tuning_file
from bise.screening import timing

ROOT = Path(__file__).parents[2]


def words(text):
    return " ".join(text.split())


def shell(line):
    """Only what needs a process of its own gets one, since importing GT4Py takes seconds."""
    name, *arguments = shlex.split(line)
    if name == "bise" and arguments[0] != "run":
        done = CliRunner().invoke(cli._app, arguments, catch_exceptions=False)
        # On a busy machine a comparison may find anything slower.
        assert done.exit_code in (0, 3 * (arguments[0] == "compare")), done.output
        return done.output
    command = [sys.executable, "-m", "bise"] if name == "bise" else [name]
    # Optimised, Python would first compile every module again.
    arguments = [each for each in arguments if each != "-O"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert (done.returncode, "bise: error" in done.stderr) == (0, False), done.stderr
    return done.stdout + done.stderr


def test_the_tutorial(monkeypatch, capsys, tmp_path):
    shutil.copy(ROOT / "examples/tutorial/scheme.py", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("bise.bench.sampling._MOST", 3)
    monkeypatch.setattr("bise.screening.alone._SAMPLES", 3)
    machine, time_all = timing.Machine("mine", 1e10, 1e10), timing.time_all
    monkeypatch.setattr(timing, "time_all", lambda *given: time_all(*given, machine))

    output = ""
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if kind == "python":
            Path("script.py").write_text(block)
            runpy.run_path("script.py", run_name="__main__")
            del sys.modules["scheme"]
            output = capsys.readouterr().out
        elif kind == "sh":
            output = "".join(map(shell, block.splitlines()))
        else:
            for line in block.splitlines():
                assert words(line) in words(output), output

    assert "History of rain_out[in Clouds.step]" in Path("bise-report.html").read_text("utf-8")
    unwatched = runpy.run_path("scheme.py", run_name="__main__")["clouds"]
    assert f"{unwatched.rain.ndarray.mean():.6e} kg of rain" in output
    assert tracing.read("trace.json").data["steps"] == 5
    assert "calls is bound by" in output
    assert "saturated = 0.0038" in output
    watched = results.table("latest~1")
    assert "Clouds.step on cpu+in-place" in watched
    assert ("rain_out" in results.table("latest"), "condense" in results.table("latest")) == (
        True,
        False,
    )
    assert [entry.program for entry in tuning_file.read(Path(os.environ["BISE_TUNING"]))] == [
        "__field_operator_rain_out"
    ]

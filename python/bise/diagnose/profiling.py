"""Runs the benchmark under Nsight Compute, in a process for each backend."""

import dataclasses
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bise import _core, errors
from bise.bench.request import Request
from bise.diagnose import reports, tools

_NO_PERMISSION = "ERR_NVGPUCTRPERM"


@dataclasses.dataclass(frozen=True)
class Job:
    request: Request
    backend: str
    patterns: Sequence[str]
    """Programs to run alone. With none, a time step runs."""
    bounds: str
    lock: Path | None = None

    def files(self, folder: Path) -> tuple[Path, Path]:
        """The report and its export."""
        stem = re.sub(r"[^\w.-]", "_", self.backend)
        return folder / f"{stem}.ncu-rep", folder / f"{stem}.csv"


def profile(job: Job, folder: Path, ncu_options: Sequence[str] = ()) -> Path:
    """Write the job's files, whole or not at all, and return the export."""
    if (ncu := tools.find("ncu")) is None:
        raise _core.BiseError("Nsight Compute's ncu is not on PATH; install it, or set BISE_NCU")
    report, export = job.files(folder)
    with errors.reworded(f"cannot profile into {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            new_report, new_export = job.files(Path(scratch).absolute())
            (task := Path(scratch, "job").absolute()).write_bytes(pickle.dumps(job))
            # ncu expands macros that start with %.
            target = ["--export", str(new_report).replace("%", "%%")]
            child = [sys.executable, "-OO", "-m", "bise.diagnose.profiled", str(task)]
            _run([str(ncu), *_options(ncu_options), *target, *child])
            if not new_report.exists():
                raise _core.BiseError(f"ncu profiled no kernel of the backend {job.backend}")
            # Only Bise's kernels are named after their programs. The others get their ranges.
            renaming = [] if job.backend == "gpu" else ["--print-nvtx-rename", "kernel"]
            try:
                reports.export(ncu, new_report, new_export, renaming)
            finally:
                # The report is kept in any case, but never beside another run's export.
                export.unlink(missing_ok=True)
                new_report.replace(report)
            new_export.replace(export)
    return export


def _options(given: Sequence[str]) -> list[str]:
    """ncu refuses a repeated option, so the user's replace ours."""
    named = {option.split("=")[0] for option in given}
    ours = {
        "--profile-from-start": ["off"],
        # The clocks stay as they are in `bise bench`, and as others on the machine expect them.
        "--clock-control": ["none"],
        # Not the compilers that the set-up starts.
        "--target-processes": ["application-only"],
        "--section": [] if named & {"--set", "--metrics"} else _core.diagnose.sections(),
    }
    kept = [
        word
        for option, values in ours.items()
        if option not in named
        for value in values
        for word in (option, value)
    ]
    return [*kept, *({"--nvtx"} - named), *given]


def _run(command: Sequence[str]) -> None:
    faults = []
    environment = os.environ | {"PYTHONOPTIMIZE": "2"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment, text=True, errors="replace"
    ) as process:
        # Standard output is kept for the diagnosis.
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            if line.startswith("==ERROR=="):
                faults.append(line.removeprefix("==ERROR==").strip())
    if any(_NO_PERMISSION in fault for fault in faults):
        raise _core.BiseError(
            f"this user may not read the GPU's counters ({_NO_PERMISSION}); an administrator can "
            "allow it with the driver's option NVreg_RestrictProfilingToAdminUsers=0"
        )
    if process.returncode:
        cause = faults[0] if faults else f"status {process.returncode}"
        raise _core.BiseError(f"the run under ncu failed: {cause}")

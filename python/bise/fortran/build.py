"""Generates ICON4Py's bindings and builds the host program with them, once for each toolchain.

For a GPU node with no Fortran compiler, `python -m bise.fortran.build FOLDER` builds it elsewhere.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import bise
from bise import _core, errors, files, releases
from bise.activation import environment
from bise.patches.icon4py.imports import icon4py_extra

_HOST = Path(__file__).parent / "host"
# A module comes before those that use it.
_MODULES = ("device", "case_files", "timers", "granules", "stepping", "host")
_SOURCES = [_HOST / f"{name}.f90" for name in _MODULES]
_CONTEXT = _HOST / "context.c"
_PREBUILT = "BISE_FORTRAN_HOST"
# GCC's. Its code for the GPU is not position-independent.
_OPENACC = "-fopenacc -foffload=nvptx-none -no-pie"
# GCC's libraries, which a machine without the compiler may lack. OpenACC loads the last itself.
_RUNTIME = ("libgfortran.so.5", "libquadmath.so.0", "libgomp.so.1", "libgomp-plugin-nvptx.so.1")
_PACKAGES = ("icon4py-bindings", "icon4py-tools", "cffi", "mpi4py", "ghex")
_LAST_LINES = 25


def require_tools() -> None:
    """Name what is missing. This is quick, and belongs before the set-up of a case."""
    for package in _PACKAGES:
        if releases.installed(package) is None:
            raise bise.BiseError(
                f"calls from Fortran need the Python package {package}; "
                "install Bise with its 'fortran' extra"
            )
    if _prebuilt() is None:
        _require_compilers()


def _require_compilers() -> None:
    compiler = _fortran()
    if shutil.which(compiler[0]) is None:
        raise bise.BiseError(
            f"calls from Fortran need MPI's Fortran compiler, and there is no '{compiler[0]}'; "
            "install gfortran and MPI (Debian: gfortran libopenmpi-dev), or name it in MPIFC"
        )
    run([*compiler, "--version"], "starting the Fortran compiler")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise bise.BiseError(
            "the Fortran bindings embed Python and need its headers (Debian: python3-dev)"
        )


def host_program(scratch: Path, *, for_gpu: bool = False) -> Path:
    """The executable, from the cache if it is there. `scratch` holds it if the cache cannot."""
    require_tools()
    if for_gpu and (prebuilt := _prebuilt()):
        return prebuilt
    _require_compilers()
    # Unlike a RUNPATH, an RPATH also serves the libraries that OpenACC loads.
    beside = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib"
    flags = [*_command("BISE_ACC_FLAGS", default=_OPENACC), beside] if for_gpu else []
    with icon4py_extra():
        from icon4py.bindings import all_bindings
        from icon4py.tools import py2fgen

    bindings = py2fgen.get_cffi_description(all_bindings.FUNCTIONS, all_bindings.LIBRARY_NAME)
    cached = Path(_core.cache_directory()) / "fortran" / f"host-{_fingerprint(bindings, flags)}"
    if os.access(cached, os.X_OK):
        return cached

    generated = py2fgen.render(bindings)
    (scratch / "bindings.c").write_text(generated.c)
    (scratch / "bindings.F90").write_text(generated.f90)
    include = f"-I{sysconfig.get_path('include')}"
    in_c = [*_c(), "-O1", "-fPIC", include, "-c", "bindings.c", "-o", "embedding.o"]
    run(in_c, "compiling C", scratch)
    sources = ["bindings.F90", *map(str, _SOURCES), "embedding.o", *_python_library()]
    doing = "compiling Fortran"
    if for_gpu:
        run([*_c(), "-O1", "-c", str(_CONTEXT), "-o", "context.o"], "compiling C", scratch)
        sources += ["context.o", "-ldl"]
        doing += " with OpenACC (Debian: gcc-offload-nvptx; BISE_ACC_FLAGS for another compiler)"
    run([*_fortran(), "-O1", *flags, *sources, "-o", "host"], doing, scratch)
    try:
        with files.replacing(cached) as draft:
            shutil.copy(scratch / "host", draft)
    except OSError:
        return scratch / "host"
    return cached


def export(folder: Path) -> None:
    """Puts the host for a GPU there, with GCC's libraries. It still needs this Python and MPI."""
    with errors.reworded(f"cannot write to {folder}"), tempfile.TemporaryDirectory() as scratch:
        program = host_program(Path(scratch), for_gpu=True)
        copies = {folder / "host": program}
        for name in _RUNTIME:
            found = Path(
                run([*_fortran(), f"-print-file-name={name}"], "finding a library").strip()
            )
            if found.is_absolute():
                copies[folder / "lib" / name] = found
        for target, source in copies.items():
            with files.replacing(target) as draft:
                shutil.copy(source, draft)


def _prebuilt() -> Path | None:
    if not (folder := os.environ.get(_PREBUILT)):
        return None
    if not os.access(program := Path(folder, "host").absolute(), os.X_OK):
        raise bise.BiseError(
            f"{_PREBUILT} names {folder}, which has no program 'host'; "
            "'python -m bise.fortran.build FOLDER' makes one"
        )
    return program


def run(words: list[str], doing: str, folder: Path | None = None, **variables: str) -> str:
    """The command's standard output. A failure is raised with the end of all that it printed."""
    with errors.reworded(f"{doing} failed: {words[0]}"):
        done = subprocess.run(
            words,
            cwd=folder,
            env=environment.with_this_python(os.environ) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if done.returncode != 0:
        said = "\n".join((done.stdout + done.stderr).strip().splitlines()[-_LAST_LINES:])
        raise bise.BiseError(f"{doing} failed with status {done.returncode}:\n{said}")
    return done.stdout


def _command(*variables: str, default: str) -> list[str]:
    """A path, or a command with arguments."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            with errors.reworded(f"{variable} is not a command", ValueError):
                return [value] if shutil.which(value) else shlex.split(value)
    return default.split()


def _fortran() -> list[str]:
    return _command("MPIFC", default="mpifort")


def _c() -> list[str]:
    return _command("BISE_CC", "CC", default="cc")


def _python_library() -> list[str]:
    """Linker flags for this interpreter's library, shared or static."""
    config = sysconfig.get_config_vars()
    # Conda's interpreter is linked statically, but comes with the shared library alone.
    is_static = not config["Py_ENABLE_SHARED"] and Path(config["LIBPL"], config["LIBRARY"]).exists()
    folder = config["LIBPL"] if is_static else config["LIBDIR"]
    others = " ".join(config[name] for name in ("LINKFORSHARED", "LIBS", "SYSLIBS"))
    own = [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-lpython{config['LDVERSION']}"]
    return own + shlex.split(others)


def _fingerprint(bindings: object, flags: list[str]) -> str:
    inputs = [
        bindings,
        flags,
        [source.read_text() for source in (*_SOURCES, _CONTEXT)],
        [releases.installed(package) for package in _PACKAGES],
        # Two MPI libraries may wrap one compiler, so the wrapper's place counts too.
        os.path.realpath(shutil.which(_fortran()[0]) or ""),
        run([*_fortran(), "--version"], "starting the Fortran compiler"),
        [_fortran(), _c(), _python_library(), sysconfig.get_platform()],
    ]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("usage: python -m bise.fortran.build FOLDER")
    try:
        export(Path(sys.argv[1]))
    except bise.BiseError as error:
        sys.exit(f"bise: error: {error}")

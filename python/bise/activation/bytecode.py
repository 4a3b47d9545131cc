"""Compiles the bytecode of what a run is about to import, on the cores that would idle meanwhile.

Installers write none for `python -O`, and some write none at all. A first run then compiles
thousands of modules one by one, which takes longer than importing them. Here a helper follows their
import statements ahead of it, and runs none of them. The helper is this file as a script.
"""

import functools
import importlib.util
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_FEWEST_CORES, _MOST_CORES = 4, 16


def compile_ahead(modules: Sequence[str], without: Sequence[str]) -> threading.Thread | None:
    """For `modules` and all that they import, but not the packages `without`.

    It does nothing if they have their bytecode. The thread ends with the helper.
    """
    cores = min(len(os.sched_getaffinity(0)), _MOST_CORES)
    if sys.dont_write_bytecode or cores < _FEWEST_CORES or not sys.executable:
        return None
    folders = [folder or "." for folder in sys.path if isinstance(folder, str)]
    if not any(_can_gain(file) for name in modules if (file := _file_of(name, folders))):
        return None
    task = [modules, without, folders, sys.flags.optimize, sys.pycache_prefix, cores - 1]
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    try:
        helper = subprocess.Popen([sys.executable, "-I", "-S", __file__, json.dumps(task)], **quiet)
    except OSError:  # It only saves time.
        return None
    waiter = threading.Thread(target=helper.wait, name="bise-bytecode", daemon=True)
    waiter.start()
    return waiter


def _can_gain(source: Path) -> bool:
    compiled = Path(importlib.util.cache_from_source(str(source)))
    if os.access(compiled, os.F_OK):
        return False
    folder = next(each for each in compiled.absolute().parents if os.access(each, os.F_OK))
    return os.access(folder, os.W_OK)


def _file_of(module: str, folders: Sequence[str]) -> Path | None:
    """`importlib` would import its packages."""
    *packages, name = module.split(".")
    for package in packages:
        folders = [f"{folder}/{package}" for folder in folders if package in _names_in(folder)]
    for folder in folders:
        if name in _names_in(folder) and "__init__.py" in _names_in(f"{folder}/{name}"):
            return Path(folder, name, "__init__.py")
        if f"{name}.py" in _names_in(folder):
            return Path(folder, f"{name}.py")
    return None


@functools.cache
def _names_in(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))  # noqa: PTH208 (only the names are wanted)
    except (OSError, ValueError):
        return frozenset()


def _compile(module: str, file: Path, level: int, prefix: str | None) -> list[str]:
    """Returns what the module may import when it is imported."""
    import ast
    import py_compile

    def imported(node: ast.AST, package: str) -> Iterator[str]:
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(name, names, dots):
                base = importlib.util.resolve_name("." * dots + (name or ""), package)
                yield from (f"{base}.{each.name}" for each in names)
            case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                pass
            case ast.Module() | ast.If() | ast.Try() | ast.ExceptHandler() | ast.With():
                for child in ast.iter_child_nodes(node):
                    yield from imported(child, package)

    sys.pycache_prefix = prefix
    if not Path(importlib.util.cache_from_source(str(file), optimization=level or "")).exists():
        py_compile.compile(str(file), optimize=level, quiet=2)
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    return list(imported(ast.parse(file.read_bytes()), package))


def _help(
    modules: list[str],
    without: list[str],
    folders: list[str],
    level: int,
    prefix: str | None,
    count: int,
) -> None:
    import queue
    from concurrent import futures

    os.nice(10)
    seen: set[str] = set()
    done: queue.SimpleQueue[futures.Future[list[str]]] = queue.SimpleQueue()

    def start(module: str) -> int:
        """With its packages. Returns how many tasks that made."""
        if not module or module in seen or module.partition(".")[0] in without:
            return 0
        seen.add(module)
        started = start(module.rpartition(".")[0])
        if (file := _file_of(module, folders)) is None:
            return started
        pool.submit(_compile, module, file, level, prefix).add_done_callback(done.put)
        return started + 1

    with futures.ProcessPoolExecutor(count) as pool:
        running = sum(map(start, modules))
        while running:
            task = done.get()
            # A module that cannot be read is left to the import, which says why.
            running += sum(map(start, [] if task.exception() else task.result())) - 1


if __name__ == "__main__":
    _help(*json.loads(sys.argv[1]))

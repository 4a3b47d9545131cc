import contextlib
import os
import sys
from pathlib import Path

import pytest

import bise
from bise import toolchain

# Tests count what each call compiles. That of `bise bench` compiles side by side.
os.environ["GT4PY_BUILD_JOBS_MODE"] = "serial"
os.environ["BISE_DOWNLOAD"] = "0"
os.environ["BISE_PROGRESS_SECONDS"] = "0"
for _variable in ("CHECK", "GRID_DIR", "GRID_URL", "SCHEDULE", "STATIC_LIMIT_MB", "TUNING"):
    os.environ.pop(f"BISE_{_variable}", None)
for _variable in ("CACHE_OFF", "WHOLE_STEP"):
    os.environ.pop(f"BISE_{_variable}", None)
_ROOT = Path(__file__).parents[1]
sys.path.append(str(_ROOT / "benchmarks"))


def _gpu():
    try:
        toolchain.cupy()
    except bise.BiseError:
        return []
    return [pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Leaves the user's cache and history alone.

    Only compiled kernels outlive a run, in Cargo's folder. They are named by their source and their
    compiler, so they hide no change. A test of compiling takes an empty cache.
    """
    kernels = Path(os.environ.get("CARGO_TARGET_DIR", _ROOT / "target"), "tmp/pytest-kernels")
    kernels.mkdir(parents=True, exist_ok=True)
    run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run = run.parent
    with pytest.MonkeyPatch.context() as patch:
        (run / "cache").mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):  # The other worker was first.
            (run / "cache/kernels").symlink_to(kernels.resolve())
        patch.setenv("BISE_CACHE_DIR", str(run / "cache"))
        patch.setenv("BISE_HISTORY", str(tmp_path_factory.mktemp("history")))
        yield


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


def _on(engine):
    import toy  # Imports GT4Py, which reads the environment.

    return toy.On(engine)


@pytest.fixture(params=["cpu", "interpreter", "emulated_gpu", *_gpu()])
def on(request):
    """Each of Bise's backends that this machine can run."""
    return _on(request.param)


@pytest.fixture(params=["cpu", *_gpu()])
def on_device(request):
    """Each of those that users have."""
    return _on(request.param)


@pytest.fixture
def on_gpu():
    return _on("gpu")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A test that takes `on_gpu` is marked `gpu`, and is collected only where there is one."""
    # These take longest, and would leave the other worker idle at the end.
    items.sort(key=lambda item: not item.get_closest_marker("production"))
    needy = [item for item in items if "on_gpu" in getattr(item, "fixturenames", ())]
    for item in needy:
        item.add_marker(pytest.mark.gpu)
    if needy and not _gpu():
        items[:] = [item for item in items if item not in needy]
        config.hook.pytest_deselected(items=needy)


@pytest.fixture
def on_cpu():
    return _on("cpu")

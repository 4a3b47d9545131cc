import os
import subprocess
import sys

import pytest


@pytest.fixture
def run_bise(tmp_path):
    """Runs the command in an empty folder, as if the modules in `without` were not installed."""

    def run(*arguments, without=(), **variables):
        site = tmp_path / "site"
        site.mkdir(exist_ok=True)
        (site / "sitecustomize.py").write_text(
            f"import sys\nsys.modules.update(dict.fromkeys({without!r}))\n"
        )
        paths = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
        own = {"PYTHONPATH": os.pathsep.join(paths), "PYTHONOPTIMIZE": ""}
        own |= {"BISE_HISTORY": str(tmp_path / "history"), "BISE_DOWNLOAD": "0"}
        # pytest-benchmark times nothing where it finds the variables of a parallel run.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_XDIST")}
        return subprocess.run(
            [sys.executable, "-m", "bise", *map(str, arguments)],
            cwd=tmp_path,
            env=inherited | own | variables,
            capture_output=True,
            text=True,
        )

    return run

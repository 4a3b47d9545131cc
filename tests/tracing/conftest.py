import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bise import cli

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def traces():
    return HERE / "data"


@pytest.fixture(scope="session")
def fakes(tmp_path_factory):
    """A folder with libraries that stand in for NVIDIA's."""
    folder = tmp_path_factory.mktemp("fakes")
    for name in ("cupti", "cuda"):
        build = ["cc", "-shared", "-fPIC", HERE / f"fake_{name}.c", "-o", folder / f"lib{name}.so"]
        subprocess.run(build, check=True)
    return folder


@pytest.fixture
def invoke():
    """Runs the command in this process. A `BiseError` is raised, not printed."""

    def run(*arguments):
        return CliRunner().invoke(cli._app, list(map(str, arguments)), catch_exceptions=False)

    return run

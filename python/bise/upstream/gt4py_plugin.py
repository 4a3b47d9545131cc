"""A pytest plugin that gives GT4Py's tests the `--backend` option that ICON4Py's have.

GT4Py runs each test on a fixed list of backends, through the fixture `exec_alloc_descriptor`.
This replaces the list. Tests that never use that fixture do not depend on the backend, or bring
their own, and are deselected. GT4Py's excuses for its own backends do not apply.
"""

import dataclasses
import pkgutil
from typing import Any

import pytest

_FIXTURE = "exec_alloc_descriptor"


@dataclasses.dataclass(frozen=True)
class _BackendId:
    """What the fixture takes as its parameter."""

    name: str

    def load(self) -> Any:
        return pkgutil.resolve_name(self.name)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--backend", help="the backend under test, as module:symbol")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    from next_tests.integration_tests import cases_utils

    shared = getattr(metafunc.module, _FIXTURE, None) is getattr(cases_utils, _FIXTURE)
    if shared and _FIXTURE in metafunc.fixturenames:
        name = metafunc.config.getoption("backend")
        # A mark, because pytest drops a fixture's own parameters only in favour of one.
        metafunc.definition.add_marker(
            pytest.mark.parametrize(_FIXTURE, [_BackendId(name)], ids=[name], indirect=True)
        )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def runs_on_backend(item: pytest.Item) -> bool:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return isinstance(parameters.get(_FIXTURE), _BackendId)

    config.hook.pytest_deselected(items=[item for item in items if not runs_on_backend(item)])
    items[:] = filter(runs_on_backend, items)

"""Calls Bencher's own client.

Credentials reach it through the environment alone, since other users and CI logs can see a command
line. They are blanked out of all that it prints.
"""

import json
import os
import re
import shutil
import subprocess
import urllib.parse
from collections.abc import Sequence

from bise import _core
from bise.errors import reworded

_TAKE_SECRETS = ("--token", "--key", "--github-actions")
_SECRET_VARIABLE = re.compile("TOKEN|SECRET|PASSWORD|_KEY$")
_LOGIN = re.compile(r"://([^/\s]+)@")
_PAGE = 255
_KEY, _TOKEN = "BENCHER_API_KEY", "BENCHER_API_TOKEN"


def thresholds(percent: float, measures: Sequence[str]) -> list[str]:
    """The test that ICON4Py uses: an alert for a time that far above the mean of the last 64."""
    model = ["--threshold-test", "percentage", "--threshold-max-sample-size", "64"]
    model += ["--threshold-upper-boundary", f"{percent / 100:g}"]
    each = [word for measure in measures for word in ("--threshold-measure", measure, *model)]
    return [*each, "--thresholds-reset"]


def refuse_secrets(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if argument.split("=")[0] in _TAKE_SECRETS or redacted(argument) != argument:
            raise _core.BiseError(
                "a credential must not be on a command line; set BENCHER_API_KEY or "
                "BENCHER_API_TOKEN, and BENCHER_HOST, in the environment"
            )


def redacted(text: str) -> str:
    secrets = {
        value.strip()
        for name, value in os.environ.items()
        # A short value of another program's variable is a setting, and may occur anywhere.
        if _SECRET_VARIABLE.search(name) and (name.startswith("BENCHER") or len(value) >= 16)
    }
    for login in _LOGIN.findall(os.environ.get("BENCHER_HOST", "")):
        password = login.split(":", 1)[-1]
        secrets |= {password, urllib.parse.unquote(password)}
    for secret in sorted(secrets - {""}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _LOGIN.sub("://***@", text)


def require_credential() -> None:
    """Without one the client still uploads, to a public project that anyone may claim."""
    if not {_KEY, _TOKEN} & _environment().keys():
        raise _core.BiseError(
            f"the upload needs {_KEY} or {_TOKEN} in the environment; is the secret passed to "
            "this job? --dry-run needs neither"
        )


def _environment() -> dict[str, str]:
    # CI systems leave line ends on secrets, and set a missing one to nothing, which the client
    # refuses. BENCHER_CMD would make it run a command.
    environment = {
        name: value.strip() if name.startswith("BENCHER_") else value
        for name, value in os.environ.items()
        if name != "BENCHER_CMD" and (value.strip() or not name.startswith("BENCHER_"))
    }
    # It also refuses a key together with a token, which is the older of the two.
    if _KEY in environment:
        environment.pop(_TOKEN, None)
    return environment


def call(arguments: Sequence[str]) -> tuple[int, str, str]:
    """The client's exit status, output and errors."""
    client = shutil.which("bencher")
    if client is None:
        raise _core.BiseError("Bencher's client `bencher` is not on PATH; see https://bencher.dev")
    with reworded(f"cannot run {client}"):
        done = subprocess.run(
            [client, *arguments],
            env=_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    return done.returncode, redacted(done.stdout), redacted(done.stderr)


def testbeds(project: str) -> list[str]:
    """Those that are not archived."""
    names: list[str] = []
    while True:
        paging = ["--per-page", str(_PAGE), "--page", str(len(names) // _PAGE + 1)]
        status, listing, errors = call(["testbed", "list", project, *paging])
        if status != 0:
            raise _core.BiseError(f"`bencher testbed list` failed: {errors.strip()}")
        page = _core.perf.testbeds_in(listing)
        names += page
        if len(page) < _PAGE:
            return names


def has_report(project: str, testbed: str, since: int) -> bool:
    """On any branch. `since` is in seconds since 1970."""
    choice = ["report", "list", project, f"--testbed={testbed}", "--start-time", str(since)]
    # Reports on archived branches, such as those of merged pull requests, are listed apart.
    for branches in ([], ["--archived"]):
        status, listing, errors = call([*choice, "--per-page", "1", *branches])
        try:
            reports = json.loads(listing) if status == 0 else None
        except ValueError:
            reports = None
        if not isinstance(reports, list):
            raise _core.BiseError(f"`bencher report list` failed for {testbed}: {errors.strip()}")
        if reports:
            return True
    return False

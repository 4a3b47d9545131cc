"""GT4Py's workers import the main script, which must not run twice for that."""

import os
import runpy
import subprocess
import sys
import textwrap

import pytest

from bise.patches.gt4py import workers

SCRIPT = """
import multiprocessing
import os
import sys
import time
import bise
import gt4py.next as gtx
from bise.patches.gt4py import tasks

X = gtx.Dimension("X")

@gtx.field_operator(backend=bise.cpu)
def double(a: gtx.Field[[X], float]) -> gtx.Field[[X], float]:
    return 2.0 * a

print("started", flush=True)
double.compile(offset_provider={})
print(multiprocessing.active_children(), file=sys.stderr, flush=True)
double.with_backend(bise.cross_check(bise.cpu, bise.cpu)).compile(offset_provider={})
out = gtx.zeros({X: 2})
double(gtx.ones({X: 2}), out=out)
print(out.asnumpy())
busy = tasks._threads(os.getpid(), 1)
last = []
busy.submit(lambda: [time.sleep(0.01) for _ in range(6000) if not (last and last[0].done())])
last.append(busy.submit(print, "what is queued at the end is dropped"))
"""


def test_a_script_without_a_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"GT4PY_BUILD_JOBS_MODE": "process", "GT4PY_BUILD_JOBS": "1"}
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "started\n[2. 2.]\n", done.stderr
    plain, _, checked = done.stderr.partition("[]\n")  # Bise's own backends start no worker.
    assert 'under `if __name__ == "__main__":`' in checked
    assert "__main__" not in plain


@pytest.mark.parametrize(
    ("script", "is_guarded"),
    [
        ("found = look()", False),
        ("if __name__ == '__main__':\n    found = look()", True),
        ("def main():\n    return look()\nif '__main__' == __name__: found = main()", True),
        ("found = look()\nif __name__ == '__main__':\n    pass", False),
        ("import threading\nif threading:\n    found = look()", False),
    ],
)
def test_where_a_guard_counts(tmp_path, script, is_guarded):
    (path := tmp_path / "script.py").write_text(textwrap.dedent(script))
    names = runpy.run_path(str(path), {"look": workers._unguarded_script}, "__main__")
    assert names["found"] == (None if is_guarded else str(path))

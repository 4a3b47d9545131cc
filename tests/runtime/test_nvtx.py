"""A stand-in for a profiler gets Bise's ranges through NVTX's injection."""

import os
import subprocess
import sys

PROFILER = r"""
#include <stdio.h>
#include <stddef.h>
enum { CALLBACKS = 1, CORE = 1, PUSH = 9, POP = 11 };
struct Callbacks { size_t size; int (*table)(int module, void ****slots, unsigned *count); };
static int push(const char *text) { return printf("push %s\n", text); }
static int pop(void) { return printf("pop\n"); }
int InitializeInjectionNvtx2(const struct Callbacks *(*exported)(unsigned)) {
    void ***slots;
    unsigned count;
    exported(CALLBACKS)->table(CORE, &slots, &count);
    *slots[PUSH] = push;
    *slots[POP] = pop;
    return 1;
}
"""

PROGRAM = """
import bise, gt4py.next as gtx
X = gtx.Dimension("X")

@gtx.field_operator
def twice(a: gtx.Field[[X], float]) -> gtx.Field[[X], float]:
    return a + a

@gtx.program(backend=bise.cpu)
def doubling(a: gtx.Field[[X], float]):
    twice(a, out=a, domain={X: (2, 7)})

doubling(gtx.ones({X: 9}))
"""


def test_a_call_and_its_launches_have_ranges_that_name_program_and_region(tmp_path):
    library, script = tmp_path / "profiler.so", tmp_path / "script.py"
    compiler = ["cc", "-shared", "-fPIC", "-w", "-x", "c", "-", "-o", library]
    subprocess.run(compiler, input=PROFILER, text=True, check=True)
    script.write_text(PROGRAM)
    environment = os.environ | {"NVTX_INJECTION64_PATH": str(library)}
    printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert printed.splitlines() == ["push doubling", "push doubling k0 [X 2..7]", "pop", "pop"]

"""Runs a function in a forked process, which saves importing GT4Py again."""

import multiprocessing

_PATIENCE = 300


def start(work, *args):
    child = multiprocessing.get_context("fork").Process(target=work, args=args, daemon=True)
    child.start()
    return child


def status(child):
    """0 if the function returned, 1 if it raised, or minus the signal that ended it."""
    child.join(_PATIENCE)
    child.kill()  # It hangs.
    child.join()
    return child.exitcode


def run(work, *args):
    return status(start(work, *args))

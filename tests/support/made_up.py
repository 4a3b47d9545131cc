"""Records of made-up times, for the tests of what keeps and judges results."""

PASSED = {"status": "passed", "against": "gtfn_gpu"}


def samples(seconds):
    """Their median is `seconds`."""
    return [seconds * (1 + 0.001 * step) for step in (0, 3, -3, 1, -1, 2, -2, 4, -4)]


def result(seconds, name="dycore", **more):
    kind = {"kind": "granule", "variant": "step"} if name == "dycore" else {"kind": "stencil"}
    return kind | {"name": name, "wall": samples(seconds), "check": PASSED} | more


def case(*results, backend="gpu", experiment="mch_icon-ch2", **more):
    grid = {"id": "one", "cells": 283876, "levels": 80}
    usual = {"grid": grid, "substeps": 5, "copy_bandwidth": 1e12, "results": list(results)}
    return {"experiment": experiment, "backend": backend} | usual | more


def record(*cases, commit=None, branch="main", dirty=False, **more):
    commits = {"icon4py": {"id": commit, "branch": branch, "dirty": dirty}} if commit else {}
    return {"cases": list(cases), "commits": commits, "machine": {"gpu": "Some GPU"}} | more


def run(seconds, **more):
    """A record with one time."""
    return record(case(result(seconds)), **more)

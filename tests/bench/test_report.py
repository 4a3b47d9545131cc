from types import SimpleNamespace as Fake

import pytest

from bise import Statistics
from bise.bench import report
from bise.bench.measure import Cost, Traffic
from bise.bench.request import Request
from bise.bench.sampling import Series

SITE = Fake(
    request=Request(grid="[bold]:smile:[/x].nc", mountains=True),
    facts={"cells": 20480, "levels": 80, "time_step": 60.0},
    factory_compilation=Statistics(0, 1.5, 30, 1, 0),
)
TRAFFIC = {"dycore": {"copy": Traffic(1, 10**9), "solve": Traffic(5, 4 * 10**9)}}


def entrant(name, slowness, launches):
    def costs(seconds):
        return [Cost(seconds * slowness * noise, launches) for noise in (3, 1, 0.5)]

    series = Series(wall=[1e-2 * slowness], host=[2e-3])
    return Fake(
        choice=Fake(name=name, device=Fake(name="Device", kind="gpu")),
        entry={"copy_bandwidth": 1e12, "arithmetic_rate": 1e13, "setup_seconds": 30.0 * slowness},
        compilation=Statistics(0, 4.5, 70, 2, 0),
        check={"error": 3e-12},
        subject=Fake(series={"dycore": series}),
        costs={("dycore", "copy"): costs(1e-3), ("dycore", "solve"): costs(8e-3)},
        launches={"dycore": 2 * launches},
    )


ENTRANTS = [entrant("gpu", 1, 5), entrant("dace_gpu", 2, 0)]


@pytest.fixture
def lines(capsys):
    report.show(SITE, TRAFFIC, ENTRANTS, None)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_rows_run_from_the_slowest_program_to_the_granule(lines):
    assert [line for line in lines if line.startswith(("solve", "copy", "dycore,"))] == [
        "solve 5 4,000.0 8.000 50 5 16.000 25 -",
        "copy 1 1,000.0 1.000 100 5 2.000 50 -",
        "dycore, wall clock 6 5,000.0 10.000 50 10 20.000 25 -",
    ]


def test_compile_share_is_given_for_bise_alone(lines):
    assert {"static fields 1.5 30 1", "gpu 30.0 4.5 70 2", "dace_gpu 60.0 - - -"} <= set(lines)


def test_whole_steps_have_their_ratios_and_their_cost_of_planning(capsys):
    plain = {"first": Series([4e-3], [2e-3], [1e-3]), "dycore": Series([8e-3], [4e-3], [2e-3])}
    fused = {"first": Series([3e-3], [1e-3], [2e-3]), "dycore": Series([2e-3], [], [2e-3])}
    whole = Fake(
        choice=Fake(name="gpu"),
        parts=fused.keys,
        plain=Fake(subject=Fake(series=plain, blocks=False), launches={"first": 9, "dycore": 20}),
        subject=Fake(series=fused, blocks=True),
        launches={"first": 5, "dycore": 11},
        planning_seconds=7.0,
        compilation=Statistics(0, 9.5, 12, 3, 0),
        checksums={},
    )
    report.show(SITE, TRAFFIC, ENTRANTS, [whole])
    assert {
        "first substep 4.000 3.000 0.750 2.000 <1.000 0.500 1.000 2.000 2.000 9 5",
        "dycore 8.000 2.000 0.250 4.000 - - 2.000 2.000 1.000 20 11",
        "gpu, whole steps +7.0 +9.5 +12 +3",
    } <= {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}


def test_grid_name_stays_text(lines):
    assert "[bold]:smile:[/x].nc: 20,480 cells, 80 levels, mountains, time step 60 s" in lines


def test_narrow_terminal_loses_no_figure(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    report.show(SITE, TRAFFIC, ENTRANTS, None)
    output = capsys.readouterr().out
    assert "16.000" in output
    assert "…" not in output


def test_a_floor_that_arithmetic_sets_is_marked(capsys):
    traffic = {"dycore": {"copy": Traffic(1, 10**9, 1e9), "solve": Traffic(5, 4 * 10**9, 6e10)}}
    report.show(SITE, traffic, ENTRANTS[:1], None)
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert {"solve 5 4,000.0 8.000 75* 5", "copy 1 1,000.0 1.000 100 5"} <= lines

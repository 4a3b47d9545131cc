from xml.etree import ElementTree

import pytest


def test_explains_each_variant_of_a_program_named_the_old_way(run_bise, data, tmp_path):
    done = run_bise(
        *("explain", "dy_39_to_60", "--svg", "flow.svg", "--target", "A100"),
        *("--grid", data / "regional_small.nc", "--levels", 40, "--mountains"),
    )
    assert done.returncode == 0, done.stderr
    assert "# vertically_implicit_solver_at_predictor_step[at_first_substep=True]" in done.stdout
    assert done.stdout.count("on a GPU, sm_80, with the default schedule: 1 kernel\n") == 2
    for words in ("forward sweep", "backward sweep", "in a tile", "occupancy", ".py:"):
        assert words in done.stdout
    for name in ("flow.svg", "flow-2.svg"):
        assert "kernel 0" in "".join(ElementTree.parse(tmp_path / name).getroot().itertext())


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--stage", "ptx", "'ptx' is not a stage; they are gtir, ir,"),
        ("--target", "MI300", "MI300"),
        ("--schedule", "speed=11", "'speed' is not a schedule option"),
        ("--svg", "no/such/flow.svg", "its folder does not exist"),
    ],
)
def test_a_wrong_option_is_refused_before_the_set_up(run_bise, option, value, message):
    done = run_bise("explain", "all", option, value, without=("gt4py",))
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a program"),
        (["--whole-step", "--stage", "ir"], "name a program"),
        (["--whole-step", "all", "--stage", "gtir"], "begin at the stage 'ir'"),
        (["--whole-step", "solver[at_first_substep=True]"], "takes no [flag=value]"),
    ],
)
def test_what_does_not_go_together_is_refused(run_bise, arguments, message):
    done = run_bise("explain", *arguments, without=("gt4py",))
    assert done.returncode != 0
    assert message in done.stderr

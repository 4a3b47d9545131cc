import os
import subprocess
import sys

import made_up
import pytest
from typer.testing import CliRunner

import bise
from bise import cli, experiments, results
from bise.bench import provenance
from bise.experiments import configs

FULL = """# Zürich
name = "valley"
levels = 60
time_step = 12
substeps = 4
grid = "grids/valley.nc"

[topography]
file = "extpar.nc"

[vertical]
SLEVE_decay_exponent = 1.3

[dycore]
divdamp_order = "fourth_order"
divdamp_type = 32

[diffusion]
max_nudging_coefficient = 0.25
apply_to_temperature = false
"""


def test_built_in_experiments():
    found = [(each.name, each.grid.file, each.grid.cells) for each in experiments.builtin()]
    assert found == [
        ("exclaim_ape_R2B06", "icon_grid_R02B06_G.nc", 327_680),
        ("exclaim_ape_R2B07", "icon_grid_R02B07_G.nc", 1_310_720),
        ("mch_icon-ch1_medium", "opr_r19b08/domain1_DOM01.nc", 44_528),
        ("mch_icon-ch2", "icon_grid_0002_R19B07_mch.nc", 283_876),
        ("mch_icon-ch2-small", "mch_opr_r4b7_DOM01.nc", 10_700),
        ("moist_wave", "moist_wave.nc", 43_912),
    ]
    assert [each.name for each in experiments.builtin() if each.options.moist] == ["moist_wave"]
    for each in experiments.builtin()[:-1]:
        assert each.levels == 80
        assert each.topography.kind == ("flat" if "ape" in each.name else "extpar")
        assert configs.make("diffusion", each.options, 80).hdiff_efdt_ratio == 24
        configs.check(each.options, 80)


@pytest.mark.parametrize(
    ("name", "step"),
    [("mch_icon-ch2", 20), ("mch_icon-ch2-small", 10), ("mch_icon-ch1_medium", 10)],
)
def test_meteoswiss_experiments_are_icons(name, step):
    options = experiments.load(name).options
    vertical, metrics, dycore, diffusion = (
        configs.make(section, options, 80)
        for section in ("vertical", "metrics", "dycore", "diffusion")
    )
    assert (vertical.model_top_height, vertical.rayleigh_damping_height) == (22_000, 12_250)
    assert (metrics.exner_expol, metrics.divdamp_type, dycore.divdamp_type) == (0.6, 32, 32)
    assert (diffusion.iforcing, diffusion.a_hshr, options.time_step) == (3, 2, step)


@pytest.mark.parametrize("name", ["exclaim_ape_R2B06", "exclaim_ape_R2B07"])
def test_aquaplanets_are_icons(name):
    options = experiments.load(name).options
    assert configs.make("diffusion", options, 80).iforcing == 3
    assert configs.make("initial_state", options, 80).p_sfc == 101_325
    assert configs.make("dycore", options, 80).divdamp_type == 3


def test_version_1_keeps_its_options_and_compare_tells_it_apart(load, place_grid, tmp_path):
    place_grid("grid.nc")
    text = 'name = "ch2"\nbase = "mch_icon-ch2"\ngrid = "grid.nc"\ntopography = "flat"\n'
    old, new = load(f"version = 1\n{text}"), load(text)
    assert (old.options.metrics["exner_expol"], old.options.time_step) == (0.333, None)
    assert new.options == experiments.load("mch_icon-ch2").options
    assert load('version = 1\nbase = "exclaim_ape_R2B07"').options.initial_state == {}

    for name, experiment in ("old", old), ("new", new):
        case = provenance.case_facts(experiments.prepare(experiment, cases=[]).facts())
        record = made_up.record(made_up.case(made_up.result(1.0)) | case)
        results.save(record, history=False, file=tmp_path / f"{name}.json")
    command = ["compare", str(tmp_path / "old.json"), str(tmp_path / "new.json")]
    assert "set-ups differ" in CliRunner().invoke(cli._app, command).output


def test_listing_imports_nothing_heavy():
    code = "import sys, bise.experiments as e; e.builtin(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"gt4py", "icon4py", "numpy"} & set(modules)


def test_options_reach_icon4py(load, tmp_path):
    experiment = load(FULL)
    assert (experiment.name, experiment.levels) == ("valley", 60)
    assert (experiment.grid.folder, experiment.topography.kind) == (tmp_path, "extpar")
    assert experiment.options.time_step_for(spacing=1e5) == 12

    def made(section):
        return configs.make(section, experiment.options, 60)

    assert made("vertical").SLEVE_decay_exponent == 1.3
    assert made("dycore").divdamp_order.name == "FOURTH_ORDER"
    assert (made("diffusion").apply_to_temperature, made("diffusion").ndyn_substeps) == (False, 4)
    assert made("metrics").divdamp_type == made("dycore").divdamp_type == 32
    for section in ("dycore", "diffusion", "interpolation"):
        assert made(section).max_nudging_coefficient == 0.25


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_as_editors_save_it(load, tmp_path, encoding, ending):
    clean = load(FULL)
    typed = FULL.replace("time_step", "Time-Step").replace("[dycore]", "[DYCORE]")
    (tmp_path / "other.toml").write_bytes(typed.replace("\n", ending).encode(encoding))
    assert experiments.load(tmp_path / "other.toml") == clean


def test_a_latin_1_letter_stays_its_byte_in_a_path(tmp_path):
    (tmp_path / "old.toml").write_bytes(b'name = "Z\xfcrich"\ngrid = "Z\xfcrich.nc"')
    experiment = experiments.load(tmp_path / "old.toml")
    assert (experiment.name, os.fsencode(experiment.grid.file)) == ("Z?rich", b"Z\xfcrich.nc")


def test_base_then_file_then_arguments(load):
    text = 'base = "MCH_ICON-CH2"\nlevels = 65\nranks = 2\n[metrics]\nvwind_offctr = 0.3'
    experiment = load(text, levels=40)
    assert (experiment.name, experiment.levels, experiment.ranks) == ("mine", 40, 2)
    assert experiment.grid == experiments.load("mch_icon-ch2").grid
    assert experiment.options.metrics["vwind_offctr"] == 0.3
    assert experiment.options.metrics["rayleigh_coeff"] == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("level = 40", "'level' is not a key of an experiment; did you mean 'levels'"),
        ("levels = 5", "'levels' is 5, but must be a whole number from 10 to 1,000"),
        ("levels = 40.5", "must be a whole number"),
        ("levels = 40\nLevels = 50", "'Levels' is given twice"),
        ("ranks = true", "'ranks' is True, but must be a whole number"),
        ("ranks = 0", "'ranks' is 0"),
        ("time_step = 0", "must be a number above 0"),
        ("time_step = nan", "must be a number above 0"),
        ("time_step = 1,5", r"not valid TOML: .*line 2"),
        ('precision = "half"', "cannot be 'half'; there are double, mixed, single"),
        ('topography = "flta"', "did you mean 'flat'"),
        ('[topography]\nkind = "flat"\nfile = "x.nc"', "but the kind is 'flat'"),
        ("version = 3", "this Bise reads versions 1 to 2"),
        ('base = "mine.toml"', "leads in a circle"),
        ('base = "mch_icon-ch3"', "neither a file nor built in; did you mean 'mch_icon-ch2'"),
        ("dycore = 3", r"must be a table: \[dycore\]"),
        ("[dycore]\nveladv_offctr = [1, 2]", "must be one finite number"),
        ("[dycore]\ndivdamp_type = 3\n[metrics]\ndivdamp_type = 32", "has two values"),
        ("[dycore]\nveladv_ofctr = 1", "no option 'veladv_ofctr'; did you mean 'veladv_offctr'"),
        ("[dycore]\ndivdamp_order = 3", r"one of second_order \(2\), fourth_order \(4\)"),
        ("[dycore]\nitime_scheme = 6", "ICON4Py refuses .*itime_scheme can only be 4"),
        ('[diffusion]\napply_to_temperature = "false"', "must be true or false"),
        ("[vertical]\nnum_levels = 40", "give 'levels' above the first table"),
    ],
)
def test_fault_is_named(load, text, message):
    with pytest.raises(bise.BiseError, match=message):
        configs.check(load(f'grid = "R2B4"\n{text}').options, 80)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'grid' is missing"),
        ("[grid]\ncells = 80", "'grid.file' is missing"),
        ('[grid]\nfile = "a"\nstand_in = "R2"', "must be a name such as R19B07"),
        ('[grid]\nfile = "a"\nstand_in = "R2B1"\ncells = 321', "from 1 to 320"),
        ('[grid]\nfile = "a"\narchive = "../a"', "must be letters, digits"),
    ],
)
def test_fault_in_the_grid_is_named(load, text, message):
    with pytest.raises(bise.BiseError, match=message):
        load(text)


def test_grid_file_is_no_experiment(data):
    with pytest.raises(bise.BiseError, match="is not a short text file"):
        experiments.load(data / "regional_small.nc")


def test_mixed_precision_is_refused_with_icon4pys_cause():
    code = (
        "import bise.experiments as e; e.prepare(e.load('mch_icon-ch2-small', precision='mixed'))"
    )
    error = subprocess.run([sys.executable, "-c", code], text=True, capture_output=True).stderr
    last = error.splitlines()[-1]
    assert "cannot run its dycore in mixed precision" in last
    assert "compute_cell_diagnostics_for_dycore.py" in last
    assert "float32" in last


def test_precision_cannot_change_within_a_process():
    configs.require_precision("double")
    with pytest.raises(bise.BiseError, match="needs a process of its own"):
        configs.require_precision("mixed")

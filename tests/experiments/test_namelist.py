import re

import pytest

import bise
from bise import experiments
from bise.experiments import configs, namelist_syntax


@pytest.fixture
def partial(data):
    return (data / "partial.nml").read_text()


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "NAMELIST").write_bytes(text.encode(encoding))
        return experiments.load("mch_icon-ch2", namelist=tmp_path / "NAMELIST")

    return read


def made(experiment, section):
    return configs.make(section, experiment.options, experiment.levels)


def test_latin_1_has_its_no_break_spaces_but_a_dash_is_no_blank(read):
    assert read("&run_nml\xa0dtime =\xa05 ! Zürich\n/", "cp1252").options.time_step == 5
    with pytest.raises(bise.BiseError, match="must be a number"):
        read("&run_nml dtime = \u20135 /", "cp1252")


def test_entries_reach_icon4py(read, partial):
    experiment = read(partial)
    assert (experiment.levels, experiment.options.time_step) == (40, 20)
    assert experiment.options.substeps == made(experiment, "diffusion").ndyn_substeps == 4
    vertical = made(experiment, "vertical")
    assert (vertical.stretch_factor, vertical.rayleigh_damping_height) == (0.75, 12250)
    assert made(experiment, "dycore").divdamp_order == 4
    metrics = made(experiment, "metrics")
    assert (metrics.divdamp_type, metrics.vwind_offctr) == (32, 0.25)
    assert not made(experiment, "diffusion").apply_to_vertical_wind
    for section in ("dycore", "diffusion", "interpolation"):
        assert made(experiment, section).max_nudging_coefficient == 5 * 0.05


def test_what_is_missing_has_the_default_and_is_listed(read, partial):
    experiment = read(partial)
    assert made(experiment, "diffusion").hdiff_efdt_ratio == 36, "not the experiment's 24"
    assert "diffusion_nml.hdiff_efdt_ratio = 36.0" in experiment.defaulted
    assert "nonhydrostatic_nml.l_zdiffu_t = .TRUE." in experiment.defaulted
    listed = {re.split("[. ]", entry)[1] for entry in experiment.defaulted}
    assert not listed & set(re.findall(r"(\w+) *=", partial.lower()))


def test_the_list_completes_the_namelist(read, partial):
    first = read(partial)
    rest = "".join("&{} {}\n/\n".format(*entry.split(".", 1)) for entry in first.defaulted)
    complete = read(partial + rest)
    assert (complete.defaulted, complete.options) == ((), first.options)


def test_file_overrides_its_namelist(load, partial, tmp_path):
    (tmp_path / "icon.nml").write_text(partial)
    text = 'grid = "R2B4"\nnamelist = "icon.nml"\nlevels = 20\n[diffusion]\nhdiff_efdt_ratio = 12'
    experiment = load(text)
    diffusion = made(experiment, "diffusion")
    assert (diffusion.hdiff_efdt_ratio, diffusion.smagorinski_scaling_factor) == (12, 0.03)
    assert experiment.levels == 20
    assert not any("hdiff_efdt_ratio" in entry for entry in experiment.defaulted)


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"Anna's run & more\n\n{text}\nThat's all",
        lambda text: text.replace("\n/\n", "\n&end\n"),
        lambda text: text.replace("/\n&", "/ &"),
        lambda text: text.replace("0.05\n/", "0.05/"),
        lambda text: text.replace("40, 30", "2*40").replace("12250.", "12250., 9*45000."),
        lambda text: text.replace("num_lev       = 40, 30", "num_lev(2) = 30, num_lev(1) = 40"),
        lambda text: text.replace("num_lev       =", "num_lev (1:2) ="),
        lambda text: text.replace("num_lev       =", "num_lev = 20, num_lev(:) ="),
        lambda text: text.replace("12250.", "12250, 9000").replace("7.5d-1", "+.75+0"),
        lambda text: text.replace("12250.", "12250,9000,"),
        lambda text: text.replace(".TRUE.", ".true").replace(".false.", "F"),
        lambda text: text.replace(".TRUE.", "True").replace(".false.", ".f"),
        lambda text: text.replace("&", "$").replace("\n/\n", "\n$END\n"),
        lambda text: text.replace('"PT20S"', "'P0DT0M20.000S  ' ;"),
        lambda text: text + "&aes_nml a(1)%b = 1. a(:)%c(2:9:2,3) = 9999999999*1 d = a/b /",
        lambda text: "&io_nml\n name = it's\n/\n" + text + "$START ./icon\n$output_nml",
        *(
            lambda text, value=value: text.replace(" ltransport", f" nsteps = {value}\n ltransport")
            for value in (
                "${steps}",
                "$steps, $end",
                "${steps:-${a}} ! it's",
                "$(( (a + b) / c ))",
                "`expr 6 / 2`",
                '"${dir}/x", \n "b"',
            )
        ),
    ],
)
def test_as_people_write_it(read, partial, change):
    assert read(change(partial), "utf-16") == read(partial)


@pytest.mark.parametrize(
    ("before", "levels"),
    [
        ("n=50", 50),
        ('export n="50, 30"  # n for each domain\necho $n', 50),
        (". ./setup\nif x; then\n y=1\nfi\nn=50", 50),
        ("", None),
        ("n=50\nn=60", None),
        ("n=50\n(( n += 1 ))", None),
        ("n=50\nfor n in 20 30; do", None),
        ("n=50\nsource ./setup", None),
        ("if x; then\nn=50\nfi", None),
        ("n=$((2 * 25))", None),
        ("n=${1:-50}", None),
    ],
)
def test_a_needed_variable_is_certain_or_named(read, before, levels):
    script = f"#!/bin/sh\n{before}\ncat << EOF\n&run_nml\n num_lev = ${{n}}\n/\nEOF\n"
    if levels:
        assert read(script).levels == levels
    else:
        with pytest.raises(bise.BiseError, match=r"'num_lev' in &run_nml .* shell's \$\{n\}"):
            read(script)


def test_a_variable_that_is_overridden_is_not_needed(load, tmp_path):
    (tmp_path / "run").write_text('&run_nml num_lev = $n, modelTimeStep = "PT${s}S" /')
    experiment = load('grid = "R2B4"\nnamelist = "run"\ntime_step = 3', levels=20)
    assert (experiment.levels, experiment.options.time_step) == (20, 3)
    with pytest.raises(bise.BiseError, match=r"shell's \$\{s\}"):
        load('grid = "R2B4"\nnamelist = "run"', levels=20)


@pytest.mark.parametrize(("version", "expected"), [(1, (24, 10)), (2, (4, 8))])
def test_defaults_are_icons_from_version_2_on(load, tmp_path, version, expected):
    (tmp_path / "run").write_text("&run_nml dtime = 8 /")
    options = load(f'version = {version}\ngrid = "R2B4"\nnamelist = "run"').options
    assert (options.dycore["divdamp_order"], options.interpolation["nudge_zone_width"]) == expected


def test_limits(read, monkeypatch):
    with pytest.raises(bise.BiseError, match="more than 10,000 groups"):
        read("&a/" * 10_001)
    monkeypatch.setattr(namelist_syntax, "MOST_WORDS", 10)
    with pytest.raises(bise.BiseError, match="more than 10 names, values and commas"):
        read("&a_nml b = 1, 2 /\n" * 3)


def test_entry_for_a_nest_alone_is_not_taken(read):
    experiment = read("&run_nml num_lev(2) = 30, dtime = 8 /")
    assert (experiment.levels, experiment.options.time_step) == (80, 8)


def test_test_case_sets_the_wave(read):
    wave = made(read("&nh_testcase_nml nh_test_name='jabw_s' jw_u0=20 /"), "initial_state")
    assert (wave.u0, wave.baroclinic_amplitude) == (20, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no namelist group"),
        ("&master_nml lrestart = .false. /", "sets no option"),
        ("\n&run_nml dtime = 10\n&sleve_nml top_height = 1e4 /", "at line 2 .*not closed"),
        ("&run_nml dtime = 0,5 /", r"'dtime' in &run_nml is \[0, 5\]"),
        ("&nonhydrostatic_nml rayleigh_coeff = 0,05 /", "with a decimal point"),
        ("&run_nml dtime = 'ten' /", "must be a number"),
        ("&run_nml dtime = '${dtime}' /", r"left to the shell's \$\{dtime\}"),
        ("&nonhydrostatic_nml damp_height = 12250,5 /", "with a decimal point"),
        ("&run_nml dtime = 1./3. /", "fraction outside quotes"),
        ("&run_nml dtime = 1\n ${more}\n/", r"shell's \$\{more\} may stand for any"),
        ("&run_nml dtime = 1\nEOF\nif x; then\ncat << EOF\n num_lev = 20 /", "'EOF' is neither"),
        ('echo "&run_nml" > f\necho " num_lev = 50 /" >> f', "&run_nml at line 1"),
        ("&run_nml num_lev(2000000000) = 65 /", "not one from 1 to 100,000"),
        ("&run_nml num_lev = 2000000000*65 /", "not one from 1 to 100,000"),
        ("&run_nml dtime(2) = 1 /", "is no array"),
        ("&run_nml dtime = -1 /", "must be above 0"),
        ("&run_nml modeltimestep = '10 s' /", "not like 'PT10S'"),
        ("&run_nml num_lev = 5 /", "not from 10 to 1000"),
        ("&run_nml dtime = 1 /\n&run_nml dtime = 2 /", "is given twice"),
        ("&diffusion_nml lhdiff_w = 'no' /", "must be true or false"),
        ("&diffusion_nml hdiff_order = 4 /", "ICON4Py refuses .*Only diffusion type 5"),
    ],
)
def test_fault_is_named(read, text, message):
    with pytest.raises(bise.BiseError, match=message):
        read(text)

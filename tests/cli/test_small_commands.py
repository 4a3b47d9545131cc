"""`bise doctor`, `bise cache` and `bise replay`."""

import re


def test_doctor_then_cache(run_bise, tmp_path):
    folder = {"BISE_CACHE_DIR": str(tmp_path / "cache"), "BISE_CACHE_LIMIT_MB": "25"}
    done = run_bise("doctor", without=("cupy", "icon4py"), BISE_NUM_THREADS="3", **folder)
    assert done.returncode == 0, done.stdout + done.stderr
    found = {line[:12].strip(): line[12:] for line in done.stdout.splitlines()}
    assert found["bise.cpu"] == "works"
    assert found["bise.gpu"].startswith("NO: bise.gpu needs CuPy")
    patches = [line[12:] for line in done.stdout.splitlines() if line.startswith("patch")]
    assert "GT4Py: take a repeated call straight to its compiled program" in patches
    assert patches[-1].endswith("install Bise with its 'icon4py' extra")
    assert found["threads"] == "3"
    assert re.match(r"1\d\.\d+ at /.*libnvrtc", found["NVRTC"])

    shown = run_bise("cache", **folder).stdout
    assert re.search(r"/kernels: [1-9] entries, 0\.\d MB of at most 25\.0 MB\n", shown)
    (fields := tmp_path / "cache/static/key.fields").parent.mkdir()
    fields.touch()
    cleared = run_bise("cache", "--clear", "static", BISE_CACHE_OFF="all", **folder).stdout
    assert re.fullmatch(r".*/static: 0 entries, .*, switched off\n", cleared)
    assert not fields.exists()
    assert list((tmp_path / "cache/kernels").iterdir())
    cleared = run_bise("cache", "--clear", without=("gt4py",), **folder).stdout
    assert cleared.count(": 0 entries") == 4
    assert not list((tmp_path / "cache/kernels").iterdir())


def test_doctor_fails_when_no_backend_works(run_bise):
    done = run_bise(
        "doctor", without=("cupy", "icon4py"), BISE_CC="no-such-cc", BISE_CACHE_DIR=__file__
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "C compiler  NO: cannot run the C compiler 'no-such-cc'" in done.stdout
    assert "BISE_CACHE_DIR names another folder" in done.stdout


def test_replay_of_a_file_in_the_present_format(run_bise, data):
    done = run_bise("replay", data / "mismatch.npz", "--backend", "interpreter")
    assert done.returncode == 1
    assert "'out[1]' at [Edge 3, K -2] is 40.0 on bise_interpreter, but 40.5 on" in done.stdout


def test_replay_of_another_file(run_bise, data):
    done = run_bise("replay", data / "regional_small.nc")
    assert done.returncode == 1
    assert re.fullmatch(r"bise: error: cannot replay .*: it is not a whole NumPy .*\n", done.stderr)

from bise import tuning_file


def test_tunes_the_programs_that_move_most_first(run_bise, data, tmp_path):
    done = run_bise(
        *("tune", "--grid", data / "regional_small.nc", "--levels", 40, "--mountains"),
        *("--backend", "cpu", "--budget", 10, "--file", "mine.json"),
    )
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[1:-2]]
    assert rows[0][1] == "5"
    written = tuning_file.read(tmp_path / "mine.json")
    assert sorted(entry.program for entry in written) == sorted(r[0] for r in rows if r[4] != "0")
    assert written
    assert "BISE_TUNING" in done.stdout


def test_a_peer_cannot_be_tuned(run_bise):
    done = run_bise("tune", "--backend", "dace_gpu")
    assert done.returncode == 1
    assert "only gpu and cpu can be tuned, not 'dace_gpu'" in done.stderr

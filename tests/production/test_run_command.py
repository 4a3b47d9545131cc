import os
import signal
import subprocess
import sys

import pytest

BISE_RUN = [sys.executable, "-m", "bise", "run"]


@pytest.fixture
def bise_run(tmp_path):
    def run(*words, first_on_python_path=None, **variables):
        if first_on_python_path:
            folders = [str(first_on_python_path), os.environ.get("PYTHONPATH")]
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        return subprocess.run(
            [*BISE_RUN, *words],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    return run


def test_a_grandchild_gets_bise_by_default(bise_run):
    script = (
        "from icon4py.model.common.model_backends import BACKENDS\n"
        "print('bise_gpu' in BACKENDS)\n"
        "from icon4py.model.common.model_options import customize_backend\n"
        "print(customize_backend(None, BACKENDS['cpu']).name)\n"
    )
    done = bise_run("--", "sh", "-c", 'python3 -c "$0"; true', script)
    assert done.stdout.split() == ["True", "bise_cpu"], done.stderr


def test_whole_steps_are_asked_for_by_the_flag_or_the_variable(bise_run):
    show = ("sh", "-c", 'echo "[$BISE_WHOLE_STEP]" "$@"', "sh")
    assert bise_run(*show, "--whole-step").stdout == "[] --whole-step\n"
    assert bise_run("--whole-step", *show, BISE_WHOLE_STEP="0").stdout == "[1]\n"
    assert bise_run(*show, BISE_WHOLE_STEP="1").stdout == "[1]\n"
    done = bise_run(*show, BISE_WHOLE_STEP="always")
    assert (done.returncode, done.stdout) == (1, "")
    assert "BISE_WHOLE_STEP must be 0 or 1, not 'always'" in done.stderr


def test_other_python_programs_import_nothing_and_keep_their_sitecustomize(bise_run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("theirs = 42\n")
    script = "import sys, sitecustomize; print(sitecustomize.theirs, 'bise' in sys.modules)"
    done = bise_run("python3", "-c", script, first_on_python_path=tmp_path)
    assert (done.stdout, done.stderr) == ("42 False\n", "")


def test_a_python_without_bise_does_not_fall_back_to_dace(bise_run):
    script = (
        "import sys; sys.modules['bise'] = None\n"
        "try:\n    import icon4py\nexcept Exception:\n    pass\n"
    )
    done = bise_run("python3", "-c", script)
    assert done.returncode == 1
    assert "imports ICON4Py, but cannot import Bise" in done.stderr


def test_arguments_and_status_pass_through(bise_run):
    done = bise_run("sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", "--help", "--", "a $b", "")
    assert (done.returncode, done.stdout) == (7, "--help|--|a $b||")


def test_signals_are_the_commands_own(bise_run):
    assert bise_run("--", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


@pytest.mark.parametrize(("name", "status"), [("no-such-command", 127), ("./plain", 126)])
def test_a_command_that_cannot_start_is_named(bise_run, tmp_path, name, status):
    (tmp_path / "plain").touch()
    done = bise_run("--", name)
    assert done.returncode == status
    assert done.stderr.startswith(f"bise: error: cannot run '{name}': ")


def test_a_rank_gets_its_gpu_and_its_cores(bise_run):
    script = (
        "import os; print(os.environ['CUDA_VISIBLE_DEVICES'], *sorted(os.sched_getaffinity(0)))"
    )

    def seen(**launcher):
        done = bise_run("python3", "-c", script, CUDA_VISIBLE_DEVICES="4,7", **launcher)
        gpu, *cores = done.stdout.split()
        return gpu, [int(core) for core in cores]

    cores = sorted(os.sched_getaffinity(0))
    second = {
        "OMPI_COMM_WORLD_SIZE": "2",
        "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
        "OMPI_COMM_WORLD_LOCAL_RANK": "1",
    }
    assert seen(**second) == ("7", cores[len(cores) // 2 :])
    # A batch script has this variable too, and its command may be the launcher.
    assert seen(SLURM_LOCALID="0") == ("4,7", cores)

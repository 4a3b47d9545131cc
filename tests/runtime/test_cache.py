import multiprocessing
import os
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import gt4py.next as gtx
import pytest

import bise
import children
from toy import Row, X


def kernel_in(cache):
    return max(cache.iterdir(), key=lambda entry: entry.stat().st_size)


def test_second_load_compiles_nothing(cache, compile_and_run):
    assert [compile_and_run(), compile_and_run()] == [1, 0]


def test_sixteen_processes_fill_it_at_once(cache, compile_and_run):
    together = multiprocessing.get_context("fork").Barrier(16)

    def work():
        together.wait()
        compile_and_run()

    compile_and_run()
    names = sorted(cache.iterdir())
    shutil.rmtree(cache.parent)
    started = [children.start(work) for _ in range(16)]
    assert list(map(children.status, started)) == [0] * 16
    assert sorted(cache.iterdir()) == names
    assert compile_and_run() == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-1],
        lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
        lambda content: bytes(len(content)),
    ],
    ids=["empty", "half", "short", "flipped bit", "zeros"],
)
def test_damaged_entry_is_replaced(cache, compile_and_run, damage):
    compile_and_run()
    entry = kernel_in(cache)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compile_and_run(), compile_and_run()] == [1, 0]


@pytest.mark.parametrize(
    ("at_the_limit", "status"),
    [(signal.SIG_IGN, 0), (signal.SIG_DFL, -signal.SIGXFSZ)],
    ids=["disk full", "killed"],
)
def test_write_that_stops_halfway(cache, compile_and_run, at_the_limit, status):
    compile_and_run()
    entry = kernel_in(cache)
    size = entry.stat().st_size
    shutil.rmtree(cache)

    def work():
        # An entry is longer than its kernel, so only the cache's write meets this limit.
        signal.signal(signal.SIGXFSZ, at_the_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, size - 1))
        assert compile_and_run() >= 1

    assert children.run(work) == status
    assert not entry.exists()
    assert [compile_and_run(), compile_and_run()] == [1, 0]


def test_read_only_folder(compile_and_run, monkeypatch):
    def as_a_reader(compiles):
        if os.getuid() == 0:
            os.setuid(65534)
        assert (compile_and_run() > 0) == compiles

    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.setenv("BISE_CACHE_DIR", name)
        compile_and_run()
        kernels = Path(name) / "kernels"
        for path in (Path(name), kernels, *kernels.iterdir()):
            path.chmod(0o555)
        assert children.run(as_a_reader, False) == 0
        kernel_in(kernels).write_bytes(b"") if os.getuid() == 0 else kernel_in(kernels).chmod(0)
        assert children.run(as_a_reader, True) == 0


def test_folder_that_cannot_be_made(tmp_path, compile_and_run, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "file"))
    assert min(compile_and_run(), compile_and_run()) >= 1


def test_other_compiler_flags_get_their_own_kernel(cache, compile_and_run, monkeypatch):
    compile_and_run()
    monkeypatch.setenv("BISE_CC", "cc -DOTHER")
    assert compile_and_run() == 1


def test_edited_operator_and_exchanged_entries_are_never_stale(cache, on_cpu):
    def first():
        @gtx.field_operator
        def operator(a: Row) -> Row:
            return a + a

        return operator

    def second():
        @gtx.field_operator
        def operator(a: Row) -> Row:
            return a * a

        return operator

    def results():
        a = on_cpu.field([X], [3])
        return [on_cpu.result(version(), a, over={X: 1}) for version in (first, second)]

    assert results() == [[6], [9]]
    kernels = [entry for entry in cache.iterdir() if entry.stat().st_size > 1000]
    for entry, content in zip(kernels, [k.read_bytes() for k in reversed(kernels)], strict=True):
        entry.write_bytes(content)
    assert results() == [[6], [9]]


def test_oldest_entries_go_first_and_other_files_stay(cache, compile_and_run, monkeypatch):
    cache.mkdir(parents=True)
    for age, name in enumerate(["a" * 64, "b" * 64, ".tmpLEFT", "notes.txt"], start=1):
        (cache / name).write_bytes(bytes(300_000))
        os.utime(cache / name, (0, 10**9 - age))
    monkeypatch.setenv("BISE_CACHE_LIMIT_MB", "0.5")
    assert [compile_and_run(), compile_and_run()] == [1, 0]
    large = {entry.name for entry in cache.iterdir() if entry.stat().st_size == 300_000}
    assert large == {"a" * 64, "notes.txt"}


def test_limit_that_is_no_number(cache, compile_and_run, monkeypatch):
    monkeypatch.setenv("BISE_CACHE_LIMIT_MB", "1 GB")
    with pytest.raises(bise.BiseError, match='BISE_CACHE_LIMIT_MB must be a number, not "1 GB"'):
        compile_and_run()

"""How a call from Fortran is ordered with OpenACC's queues, with stand-ins for both runtimes."""

import types

import pytest

import bise
from bise.parallel import openacc, streams


@pytest.fixture
def log(monkeypatch):
    """Queue n has the stream 100 + n. As with GCC, it exists from its first use."""
    log, used = [], set()

    def find(number):
        return 100 + number.value if number.value in used else None

    def gather(number):
        used.add(number)
        log.append(f"queue {number} follows all")

    runtime = types.SimpleNamespace(acc_get_cuda_stream=find, acc_wait_all_async=gather)
    event = types.SimpleNamespace(synchronize=lambda: log.append("wait"))
    monkeypatch.setattr(openacc, "_runtime", lambda: runtime)
    monkeypatch.setattr(openacc, "_require_primary_context", lambda _stream: None)
    monkeypatch.setattr(openacc, "queue", openacc.queue.__wrapped__)
    monkeypatch.setattr(streams, "mark", lambda: event)
    monkeypatch.setattr(streams, "is_idle", lambda _stream=None: False)
    for name in ("follow", "precede"):
        monkeypatch.setattr(streams, name, lambda stream, name=name: log.append(f"{name} {stream}"))
    return log


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        ("", ["queue 1 follows all", "follow 101", "call", "wait"]),
        ("3", ["follow 103", "call", "precede 103"]),
    ],
)
def test_a_call_joins_one_queue_or_waits(log, monkeypatch, queue, expected):
    monkeypatch.setenv(openacc.QUEUE, queue)
    for _ in range(2):
        log.clear()
        with openacc.ordered():
            log.append("call")
    assert log == expected


@pytest.mark.parametrize(
    ("idle", "expected"), [(103, ["call", "precede 103"]), (None, ["follow 103", "call"])]
)
def test_nothing_waits_for_an_idle_stream(log, monkeypatch, idle, expected):
    monkeypatch.setenv(openacc.QUEUE, "3")
    monkeypatch.setattr(streams, "is_idle", lambda stream=None: stream == idle)
    with openacc.ordered():
        log.append("call")
    assert log[1:] == expected


@pytest.mark.usefixtures("log")
@pytest.mark.parametrize(("queue", "cause"), [("one", "must be the number"), ("1", "no OpenACC")])
def test_a_queue_that_cannot_be_had_is_refused(monkeypatch, queue, cause):
    monkeypatch.setenv(openacc.QUEUE, queue)
    monkeypatch.setattr(openacc, "_runtime", object)
    with pytest.raises(bise.BiseError, match=cause), openacc.ordered():
        pass


def test_an_unaligned_nproma_gets_advice():
    with pytest.warns(UserWarning, match="nproma=66160 than with 66145"):
        openacc.advise(66_145)

"""The sampler, on a simulated GPU whose clocks advance only as the test says."""

import fcntl
import itertools

import pytest

from bise.bench import measure, sampling
from bise.bench.measure import Cost

LAUNCH, KERNEL = 3e-3, 1e-3


class Gpu:
    kind = "gpu"

    def __init__(self):
        self.now = self.busy_until = 0.0
        self.log = []

    def hold(self, seconds):
        self.busy_until = self.mark() + seconds

    def mark(self):
        return max(self.now, self.busy_until)

    def synchronize(self):
        self.now = self.mark()

    def has_reached(self, mark):
        return mark <= self.now

    def seconds_between(self, begin, end):
        return end - begin

    def flush_caches(self):
        self.log.append("flush")
        self.hold(1e-4)

    def subject(self, name, kernels=None, blocks=False):
        kernels = kernels or itertools.repeat(KERNEL)

        def work():
            self.log.append(name)
            for _ in range(2):
                self.now += LAUNCH
                self.hold(next(kernels))
            if blocks:
                self.synchronize()

        return sampling.Subject(self, lambda: self.log.append("restore"), {name: work})


@pytest.fixture
def gpu(monkeypatch):
    device = Gpu()
    for module in (measure, sampling):
        clocks = {"perf_counter": lambda: device.now, "monotonic": lambda: device.now}
        monkeypatch.setattr(module, "time", type("Time", (), clocks))
    return device


def test_device_time_leaves_out_waiting_for_a_slow_host(gpu):
    subject = gpu.subject("a")
    sampling.interleave([subject], width=0.01, seconds=100)
    series = subject.series["a"]
    assert series.device == pytest.approx(30 * [2 * KERNEL])
    assert series.host == pytest.approx(30 * [2 * LAUNCH])
    assert series.wall == pytest.approx(30 * [2 * LAUNCH + KERNEL])
    assert not subject.blocks


def test_a_backend_that_waits_for_the_device_is_timed_program_by_program(gpu, monkeypatch):
    monkeypatch.setattr(measure, "program_costs", lambda *_: {"a": Cost(1, 0), "b": Cost(2, 0)})
    subject = gpu.subject("a", blocks=True)
    sampling.interleave([subject], width=0.01, seconds=100)
    assert subject.blocks
    assert set(subject.series["a"].device) == {3}


def test_backends_take_turns_and_each_run_follows_a_restore_and_then_a_flush(gpu):
    sampling.interleave([gpu.subject("a"), gpu.subject("b")], width=0.01, seconds=100)
    assert set(gpu.log[0::3]) == {"restore"}
    assert set(gpu.log[1::3]) == {"flush"}
    assert "".join(gpu.log[2::6]).startswith("aabb" + "abbaabba")


def test_noise_takes_more_samples_but_no_more_time_than_allowed(gpu):
    subject = gpu.subject("a", itertools.cycle([KERNEL * (1 + n / 7) for n in range(7)]))
    sampling.interleave([subject], width=1e-6, seconds=2)
    assert len(subject.series["a"].wall) > 60
    assert 2 < gpu.now < 2.1


def test_a_backend_that_fails_drops_out(gpu):
    failing, sound = gpu.subject("a", iter(20 * [KERNEL])), gpu.subject("b")
    sampling.interleave([failing, sound], width=0.01, seconds=100)
    assert failing.failure.startswith("StopIteration")
    assert len(sound.series["b"].wall) == 30


def test_the_lock_is_held_only_meanwhile(tmp_path):
    with (tmp_path / "lock").open("w") as other:
        with sampling.exclusively(tmp_path / "lock"), pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)

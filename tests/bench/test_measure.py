import itertools

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.instrumentation import hooks

import bise
from bise.bench import measure
from bise.bench.measure import Cost, Traffic

Point = gtx.Dimension("Point")
Values = gtx.Field[gtx.Dims[Point], gtx.float64]


@gtx.field_operator
def _add(a: Values, b: Values) -> Values:
    return a + b


@gtx.program
def add(a: Values, b: Values, out: Values):
    _add(a, b, out=out, domain={Point: (0, 100)})


def granule(backend):
    a, b, out = (gtx.as_field([Point], np.ones(128)) for _ in range(3))
    program = add.with_backend(backend)

    def call_twice():
        program(a, b, out)
        program(a, b=b, out=out)

    return call_twice


class TickingDevice:
    """Each mark is one second after the last."""

    def __init__(self):
        self.mark = itertools.count().__next__

    def seconds_between(self, begin, end):
        return end - begin


@pytest.mark.parametrize(
    "backend", [bise.cpu, bise.cross_check(bise.cpu, bise.cpu)], ids=["bise", "other"]
)
def test_traffic_counts_the_domain_of_each_field_on_any_backend(backend):
    assert measure.program_traffic(granule(backend)) == {"add": Traffic(2, 2 * 3 * 100 * 8, 200)}


def test_costs_add_up_over_calls():
    assert measure.program_costs(granule(bise.cpu), TickingDevice()) == {"add": Cost(2, 2)}


def test_hook_is_removed_after_a_failure():
    callbacks = hooks.program_call_context.callbacks
    with pytest.raises(ZeroDivisionError):
        measure.program_traffic(lambda: 1 / 0)
    assert hooks.program_call_context.callbacks == callbacks

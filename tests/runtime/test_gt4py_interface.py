"""What GT4Py expects of a backend besides right results."""

import dataclasses
import pickle

import gt4py.next as gtx
import pytest
from gt4py.next import config
from gt4py.next.instrumentation import metrics
from gt4py.next.iterator import ir
from gt4py.next.otf import arguments

import bise
from bise import backend, inspection
from toy import Row, X, values


@gtx.field_operator
def negated(a: Row) -> Row:
    return -a


@gtx.program
def negate(a: Row, out: Row):
    negated(a, out=out)


@pytest.mark.parametrize(("level", "samples"), [(metrics.MINIMAL, 0), (metrics.PERFORMANCE, 3)])
def test_compute_metric(on_device, monkeypatch, level, samples):
    monkeypatch.setattr(config, "COLLECT_METRICS_LEVEL", level)
    program, known = negate.with_backend(on_device.backend), set(metrics.sources)
    a, out = on_device.field([X], [1, 2]), on_device.blank({X: 2})
    for _ in range(3):
        program(a, out)
    (source,) = (metrics.sources.pop(key) for key in set(metrics.sources) - known)
    computing = source.metrics[metrics.COMPUTE_METRIC].samples
    assert len(computing) == samples
    assert all(0 < seconds for seconds in computing)
    assert values(out) == [-1, -2]


def test_bise_and_another_backend_share_fields(on_cpu):
    a, b = gtx.ones({X: 2}, allocator=gtx.gtfn_cpu), on_cpu.blank({X: 2})
    negate.with_backend(bise.cpu)(a, b)
    negate.with_backend(gtx.itir_python)(b, a)
    assert values((a, b)) == ([1, 1], [-1, -1])


def test_inspection_counts_bytes(on_cpu):
    fields = on_cpu.blank({X: 9}), on_cpu.blank({X: 4})
    found = inspection.inspect_call(negate, fields, {}, {})
    assert (found.bytes_read, found.bytes_written) == (32, 32)


class Novelty(ir.Expr):
    pass


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (ir.SymRef(id="erf"), r"the GTIR function 'erf' of \(a value\) is not supported"),
        (Novelty(), "the GTIR expression 'Novelty' is not supported"),
    ],
)
def test_unknown_construct_is_refused_by_name(on_cpu, function, message):
    def with_another_function(definition):
        definition = pickle.loads(pickle.dumps(definition))
        definition.data.body[0].expr.fun = function
        return backend.Compiler("cpu")(definition)

    changed = dataclasses.replace(bise.cpu, executor=with_another_function)
    fields = on_cpu.blank({X: 2}), on_cpu.blank({X: 2})
    known = arguments.CompileTimeArgs.from_concrete(*fields)
    with pytest.raises(bise.BiseError, match=message):
        changed.compile(negate.definition_stage, known)(*fields, offset_provider={})

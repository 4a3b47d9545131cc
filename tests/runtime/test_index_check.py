"""An index from data is harmless, and `BISE_CHECK` reports it."""

import re

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum, where
from gt4py.next.experimental import as_offset

import bise
from toy import C2E, E2C, C2EDim, Cell, Cells, Column, E2CDim, Edge, Edges, K, Koff, Offsets


@gtx.field_operator
def around(a: Edges) -> Cells:
    return neighbor_sum(a(C2E), axis=C2EDim)


@gtx.field_operator
def jump(a: Column, by: Offsets) -> Column:
    return a(as_offset(Koff, by))


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def total(before: float, a: float) -> float:
    return before + a


@pytest.fixture
def checking(monkeypatch):
    monkeypatch.setenv("BISE_CHECK", "1")


def reported(*parts):
    return pytest.raises(bise.BiseError, match=".*".join(map(re.escape, parts)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_wild_index_reads_the_nearest_point(on, dtype):
    limits = np.iinfo(dtype)
    mesh = on.mesh(c2e=[[limits.min, -1, 1], [3, limits.max, 1]], dtype=dtype)
    assert on.result(around, on.field([Edge], [1, 10, 100]), over={Cell: 2}, mesh=mesh) == [12, 210]


@pytest.mark.usefixtures("checking")
class TestChecking:
    @pytest.mark.parametrize("index", [5, -1, 2**31 - 1])
    def test_table(self, on, index):
        mesh = on.mesh(c2e=[[0, 1, 2], [2, index, 4], [7, 7, 7]])
        with reported(
            "around: for 'out' at [Cell 1], ",
            f"the index Edge {index} from neighbour 1 of 'C2E' (test_index_check.py:",
            "leads outside 'a', which covers Edge 0..5",
        ):
            on.result(around, on.field([Edge], range(5)), over={Cell: 3}, mesh=mesh)

    def test_index_beyond_32_bits(self, on):
        mesh = on.mesh(c2e=[[0, 1, 2**32 + 1]], dtype=np.int64)
        with reported("neighbour 2 of 'C2E'"):
            on.result(around, on.field([Edge], range(5)), over={Cell: 1}, mesh=mesh)

    def test_as_offset(self, on):
        by = on.field([K], [0, 1, -4], np.int32, K=1)
        with reported("at [K 3], the index K -1 from as_offset", "'a', which covers K 0..4"):
            on.result(jump, on.field([K], range(4)), by, over=by.domain)

    @pytest.mark.parametrize(
        ("c2e", "e2c", "culprit"),
        [([[1], [2]], [[0], [1]], "Edge 2 from neighbour 0 of 'C2E'"),
         ([[1], [0]], [[9], [1]], "Cell 9 from neighbour 0 of 'E2C'")],
    )  # fmt: skip
    def test_either_of_two_chained_tables(self, on, c2e, e2c, culprit):
        @gtx.field_operator
        def chained(a: Cells) -> Cells:
            return a(E2C[0])(C2E[0])

        with reported("at [Cell 1], the index " + culprit):
            on.result(chained, on.field([Cell], [1, 2]), over={Cell: 2}, mesh=on.mesh(c2e, e2c))

    def test_inside_a_scan(self, on):
        @gtx.field_operator
        def summed(a: Column, by: Offsets) -> Column:
            return total(jump(a, by))

        a, by = on.field([K], [1, 2, 3]), on.field([K], [0, 2, 0], np.int32)
        with reported("at [K 1], the index K 3 from as_offset"):
            on.result(summed, a, by, over={K: 3})

    def test_result_of_a_scan(self, on):
        @gtx.field_operator
        def summed(a: Column, by: Offsets) -> Column:
            return jump(total(a), by)

        a, by = on.field([K], [1, 2, 3]), on.field([K], [1, 1], np.int32)
        with reported("at [K 1], the index K 2 from as_offset", "outside the range of a scan"):
            on.result(summed, a, by, over={K: 2})

    def test_only_the_branch_that_is_taken(self, on):
        @gtx.field_operator
        def guarded(a: Column) -> Column:
            return where(a > 0.0, a(K - 1), 0.0)

        assert on.result(guarded, on.field([K], [-1, 2]), over={K: 2}) == [0, -1]
        with reported("at [K 0], a shift along K leads outside 'a', which covers K 0..2"):
            on.result(guarded, on.field([K], [1, 2]), over={K: 2})

    def test_skip_value_in_a_reduction_is_no_fault(self, on):
        @gtx.field_operator
        def both(a: Cells) -> Edges:
            return neighbor_sum(a(E2C), axis=E2CDim)

        a = on.field([Cell], [1, 10])
        assert on.result(both, a, over={Edge: 5}, mesh=on.mesh()) == [1, 1, 11, 10, 10]


def test_variable_is_read_at_each_call(on, monkeypatch, capfd):
    operator, out = jump.with_backend(on.backend), on.blank({K: 1})

    def call(setting):
        monkeypatch.setenv("BISE_CHECK", setting)
        operator(on.field([K], [5]), on.field([K], [1], np.int32), out=out)

    call("0")
    with reported("the index K 1"):
        call("1")
    call("warn")
    call("warn")
    assert len(re.findall("bise: warning: .*jump: .* the index K 1", capfd.readouterr().err)) == 1
    with reported('BISE_CHECK must be 0, 1 or warn, not "yes"'):
        call("yes")

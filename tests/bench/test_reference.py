import numpy as np
import pytest

import bise
from bise.bench.reference import Reference

FACTS = {"experiment": "sample", "cells": 2000, "levels": 3, "time_step": 0.1}


def fields():
    return {"w": 1 + np.arange(6000.0).reshape(2000, 3) / 6000}


def compare(file, values):
    (witness,) = Reference(file, FACTS).load().witnesses("granules", {"w": 1e-8})
    return witness.compare("mine", values)


def store(file, facts=FACTS, subject="granules"):
    reference = Reference(file, facts)
    reference.put(subject, fields())
    reference.save()


def test_version_1_still_reads(data):
    assert compare(data / "reference-1.npz", fields()) == 0


@pytest.mark.parametrize(
    ("point", "where"),
    [(62, "at point 62, level 1"), (1999, "in the mean of the points from 1996")],
)
@pytest.mark.parametrize("error", [1e-5, np.nan])
def test_an_error_at_any_one_point_shows(data, point, where, error):
    values = fields()
    values["w"][point, 1] += error
    with pytest.raises(bise.BiseError, match=f"w differs .* {where}"):
        compare(data / "reference-1.npz", values)


def test_a_checksum_sees_a_bit_that_the_digest_does_not(data, tmp_path):
    def verdict(file, values, limit=0):
        (witness,) = Reference(file, FACTS).load().witnesses("granules", {"w": limit})
        return witness.judge(values)[0]

    store(file := tmp_path / "reference")
    values = fields()
    assert verdict(file, values).identical is True
    assert verdict(data / "reference-1.npz", values).identical is None
    values["w"][1, :2] = values["w"][1, 1::-1].copy()  # The point's mean stays.
    assert verdict(file, values).is_wrong
    assert (verdict(file, values, 1e-8).identical, verdict(file, values, 1e-8).is_wrong) == (
        False,
    ) * 2


def test_saving_keeps_other_cases_and_subjects(tmp_path):
    file = tmp_path / "reference"
    store(file)
    store(file, FACTS | {"levels": 40})
    store(file, subject="copy")
    assert compare(file, fields()) == 0
    assert Reference(file, FACTS).load().witnesses("copy", {"w": 0})
    assert not Reference(file, FACTS | {"levels": 40}).load().witnesses("copy", {"w": 0})


@pytest.mark.parametrize("kept", [0, 100, -30])
def test_a_cut_off_file_is_named_and_not_overwritten(data, tmp_path, kept):
    file, content = tmp_path / "reference", (data / "reference-1.npz").read_bytes()[:kept]
    file.write_bytes(content)
    for use in (lambda: compare(file, fields()), lambda: store(file)):
        with pytest.raises(bise.BiseError, match="it is not a whole NumPy archive"):
            use()
    assert file.read_bytes() == content


def test_another_archive_is_refused(data):
    with pytest.raises(bise.BiseError, match="was not written by 'bise bench --save-reference'"):
        compare(data / "mismatch.npz", fields())

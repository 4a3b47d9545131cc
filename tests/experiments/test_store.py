import os

import numpy as np
import pytest

import bise
from bise.caches import store

ARRAYS = {
    "field": store.Array(np.arange(12.0).reshape(3, 4).T, (("Cell", 0), ("K", 7))),
    "flat": store.compact(
        store.Array(np.tile(np.int32([1, 2]), (1000, 1)), (("Cell", 0), ("K", 0)))
    ),
    "mask": store.Array(np.array([True, False]), (("Edge", 0),)),
    "scalar": store.Array(np.asarray(np.int32(5))),
}


def assert_same(found):
    assert found.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name].values, array.values, strict=True)
        assert found[name].axes == array.axes


def test_round_trip_keeps_equal_rows_once(own_cache):
    assert store.load("a") is None
    assert store.save("a", ARRAYS) is None
    assert_same(store.load("a"))
    (path,) = (own_cache / "static").iterdir()
    assert path.stat().st_size < ARRAYS["flat"].values.nbytes


def test_version_1_stays_readable(data):
    assert_same(store.read(data / "static-1.fields", "sample"))


def test_rows_must_have_the_same_bits_to_be_shared():
    values = np.array([[0.0], [-0.0], [0.0]])
    assert np.signbit(store.compact(store.Array(values)).values).sum() == 1


def test_damage_is_a_miss_or_harmless(data, tmp_path):
    whole, path = (data / "static-1.fields").read_bytes(), tmp_path / "damaged"
    assert store.read(data / "static-1.fields", "another key") is None
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        assert store.read(path, "sample") is None
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        if (found := store.read(path, "sample")) is not None:  # The byte was padding.
            assert_same(found)


def test_the_longest_unused_go_first(own_cache, monkeypatch):
    monkeypatch.setenv("BISE_STATIC_LIMIT_MB", "1")
    large = {"x": store.Array(np.arange(50_000.0))}
    for age, key in enumerate("ab"):
        store.save(key, large)
        os.utime(own_cache / f"static/{key}.fields", (age, age))
    store.load("a")
    store.save("c", large)
    assert [key for key in "abc" if store.load(key)] == ["a", "c"]
    assert "BISE_STATIC_LIMIT_MB" in store.save("d", {"x": store.Array(np.arange(200_000.0))})
    monkeypatch.setenv("BISE_STATIC_LIMIT_MB", "1 GB")
    with pytest.raises(bise.BiseError, match="must be a whole number of megabytes"):
        store.load("a")


def test_full_disk_leaves_nothing(own_cache, monkeypatch):
    def fill_the_disk(file, key, arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store, "write", fill_the_disk)
    assert "No space left on device" in store.save("a", ARRAYS)
    assert list((own_cache / "static").iterdir()) == []

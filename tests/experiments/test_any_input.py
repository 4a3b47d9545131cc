"""Damaged and oversized input to each reader in Python."""

import io
import os
import random
import zipfile

import numpy as np
import pytest

import bise
import readers
from bise import experiments
from bise import tuning_file as tuning
from bise.bench.reference import Reference
from bise.caches import store
from bise.checking import recording

PIECES = [*(bytes([byte]) for byte in b"&$/=,!#'\"()[]{}*:.-09e\n\0\xff"), b"null", b"9" * 30]


def damaged(sample, dice):
    data = bytearray(sample)
    for _ in range(dice.randint(1, 3)):
        place, other = dice.randrange(len(data) + 1), dice.randrange(len(sample))
        new = dice.choice([b"", dice.choice(PIECES), sample[other : other + 20]])
        data[place : place + dice.choice([0, 1, 1, 5, 40])] = new
    return bytes(data)


@pytest.mark.parametrize("target", readers.TARGETS, ids=lambda target: target.__name__)
def test_damage_gives_a_result_or_a_message(target, tmp_path):
    dice = random.Random(0)
    for _ in range(2000 if target is readers.syntax else 100):
        target(tmp_path / "input", damaged(dice.choice(readers.TARGETS[target]), dice))


def namelist(path):
    return experiments.load("mch_icon-ch2", namelist=path)


def reference(path):
    return Reference(path, {"experiment": "any"}).load()


@pytest.mark.parametrize(
    ("read", "limit"), [(experiments.load, 1), (namelist, 8), (tuning.read, 16)]
)
def test_a_huge_file_is_refused_unread(tmp_path, read, limit):
    (path := tmp_path / "output.bin").touch()
    os.truncate(path, 2**36)
    with pytest.raises(bise.BiseError, match=f"larger than the limit of {limit} MiB"):
        read(path)
    assert store.read(path, "any") is None
    path.unlink()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" + ".b . 'c'" * 32 + " = 1", "more than 64 parts"),
        ("a = " + "[" * 5000, "nests arrays"),
        ("levels = 0x" + "f" * 5000, "not valid TOML"),
    ],
    ids=["keys", "arrays", "digits"],
)
def test_deep_toml(load, text, message):
    with pytest.raises(bise.BiseError, match=message):
        load(text)


@pytest.mark.parametrize(("read", "member"), [(recording.load, "manifest"), (reference, "index")])
@pytest.mark.parametrize(
    ("size", "message"), [(2**39, "unpacks to 512.0 GiB"), (2**25, "limit of 16 MiB")]
)
def test_an_archive_that_unpacks_to_too_much(tmp_path, read, member, size, message):
    array = io.BytesIO()
    np.save(array, np.zeros(1))
    with zipfile.ZipFile(tmp_path / "large.npz", "w") as archive:
        archive.writestr(f"{member}.npy", array.getvalue())
        archive.infolist()[0].file_size = size
    with pytest.raises(bise.BiseError, match=message):
        read(tmp_path / "large.npz")

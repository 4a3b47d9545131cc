"""What the manual and the example kernels' page quote is what the commands print."""

import re
from pathlib import Path

import pytest

PAGES = ("docs/diagnosis.md", "examples/kernels/README.md")
TEXT = "".join((Path(__file__).parents[2] / page).read_text("utf-8") for page in PAGES)
QUOTES = re.findall(r"^\$ bise (.*?)\n(.*?)(?=^\$ |^```)", TEXT, re.M | re.S)


@pytest.mark.parametrize(("arguments", "quoted"), QUOTES, ids=[quote[0] for quote in QUOTES])
def test_a_quote_is_current(command, sample, stand_in, monkeypatch, arguments, quoted):
    stand_in("nvdisasm", f"cat '{sample('light_and_heavy.listing')}'")
    monkeypatch.chdir(sample("points.csv").parent)
    printed = command(*arguments.split())
    for part in quoted.strip().split("\n\n"):
        assert part in printed

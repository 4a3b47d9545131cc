"""The manual's links lead somewhere, and its signatures are the code's."""

import inspect
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest

from bise import results

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for pattern in ("README.md", "docs/*.md", "crates/*/*.md", "examples/**/*.md", "tests/**/*.md")
    for page in sorted(ROOT.glob(pattern))
]


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in _anchors(target)


def test_code_names_only_pages_that_exist():
    patterns = ("Makefile", "python/**/*.py", "python/**/*.toml", "crates/*/src/**/*.rs")
    text = "".join(file.read_text("utf-8") for each in patterns for file in ROOT.glob(each))
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert named
    assert not [page for page in named if not (ROOT / page).exists()]


def test_the_scaling_model_comes_near_the_measured_delays(monkeypatch):
    monkeypatch.setitem(sys.modules, "halos", mock.Mock())  # It takes seconds to import.
    step = runpy.run_path(str(ROOT / "examples/scaling.py"))["step"]
    row = r"^\|([ \d,]+)\| (\d+) \| [\d.]+ \| ([\d.]+) \| ([\d.]+) \|"
    rows = re.findall(row, (ROOT / "docs/cluster.md").read_text("utf-8"), re.M)
    assert len(rows) == 6
    for heading, delay, *measured in rows:
        if heading.strip():
            cells = int(heading.replace(",", ""))
        else:
            _, *modelled = step(cells, [int(delay) / 1e3] * 4)
            assert modelled == pytest.approx(list(map(float, measured)), rel=0.06)


def test_signatures_of_results():
    page = (ROOT / "docs/results.md").read_text("utf-8")
    quoted = re.findall(r"`(\w+)(\(.*?\))`", page)
    assert quoted
    for name, parameters in quoted:
        found = inspect.signature(getattr(results, name)).parameters.values()
        bare = [each.replace(annotation=inspect.Parameter.empty) for each in found]
        assert parameters == str(inspect.Signature(bare))

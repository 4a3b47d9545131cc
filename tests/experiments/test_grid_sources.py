"""Folders, downloads from a server of the test's own, and stand-ins."""

import http.server
import io
import tarfile
import threading

import numpy as np
import pytest

import bise
from bise import experiments
from bise.experiments import download, grids, stand_ins
from bise.experiments.experiment import Subdivision

PUBLISHED = """
topography = "extpar"
[grid]
file = "opr/domain.nc"
archive = "mch_R02B01"
stand_in = "R2B1"
"""


@pytest.fixture
def prepare(load, own_cache):
    def prepare(text=PUBLISHED, **arguments):
        notes = []
        found = experiments.prepare(load(text), cases=(), notify=notes.append, **arguments)
        return found, "\n".join(notes)

    return prepare


@pytest.fixture
def server(monkeypatch):
    """Answers with its `body`; with 404 while that is `None`, and not at all if it is "silence"."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if server.body is None:
                self.send_error(404)
            elif server.body == "silence":
                ended.wait()
            else:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(server.body)

    ended = threading.Event()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.body = [], None
        monkeypatch.setenv("BISE_GRID_URL", f"http://127.0.0.1:{server.server_port}/data/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        ended.set()
        server.shutdown()


def archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as file:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def published(data):
    grid = (data / "regional_small.nc").read_bytes()
    return archive({"README": b"x", "._mch.nc": b"from a Mac", "../mch_R02B01.nc": grid})


@pytest.mark.parametrize("place", ["opr/domain.nc", "domain.nc", "grids/mch_R02B01/mch_R02B01.nc"])
def test_real_grid_in_the_folder_is_used(prepare, place_grid, tmp_path, monkeypatch, place):
    path = place_grid(f"store/{place}")
    monkeypatch.setenv("BISE_GRID_DIR", str(tmp_path / "store"))
    found, notes = prepare()
    assert (found.grid_file, found.stand_in, found.limited_area) == (path, False, True)
    assert "has 2,664 cells, where 320 are expected" in notes


def test_damaged_real_grid_is_not_replaced_by_a_stand_in(prepare, place_grid):
    place_grid("opr/domain.nc").write_text("<html>")
    with pytest.raises(bise.BiseError, match=r"domain\.nc as an ICON grid"):
        prepare()


def test_wrong_folder_or_file_is_named(prepare, tmp_path):
    with pytest.raises(bise.BiseError, match="is not a folder"):
        prepare(grid_dir=tmp_path / "nowhere")
    with pytest.raises(bise.BiseError, match=r"'x\.nc' is neither a file nor a name.*is not in"):
        prepare('grid = "x.nc"', grid_dir=tmp_path)


def test_download_happens_once(prepare, server, published, own_cache):
    server.body = published
    found, _ = prepare(download=True)
    assert (found.cells, found.stand_in) == (2664, False)
    assert prepare(download=True)[0].grid_file == prepare()[0].grid_file == found.grid_file
    assert server.asked == ["/data/grids/mch_R02B01.tar.gz"]
    assert list(own_cache.rglob("*.nc")) == [found.grid_file]


def test_switch_keeps_the_server_unasked(prepare, server, monkeypatch):
    found, notes = prepare()
    assert "stand-in for opr/domain.nc: no grid folder is named, and downloading is off" in notes
    assert found.facts()["grid"] == "stand-in for domain.nc"
    assert (found.cells, found.stand_in, found.topography) == (320, True, "mountains")
    monkeypatch.setenv("BISE_DOWNLOAD", "1")
    prepare(download=False)
    assert server.asked == []
    monkeypatch.setenv("BISE_DOWNLOAD", "maybe")
    with pytest.raises(bise.BiseError, match="BISE_DOWNLOAD is 'maybe'"):
        prepare()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda whole: None, "404"),
        (lambda whole: "silence", "timed out"),
        (lambda whole: b"<html>Log in</html>", "Not a gzipped file"),
        (lambda whole: whole[:50_000], "ended before"),
        (lambda whole: whole[:-8] + bytes(8), "CRC"),
        (lambda whole: archive({"a.nc": b"text"}), "is no ICON grid"),
    ],
)
def test_failed_download_falls_back(
    prepare, server, published, own_cache, monkeypatch, answer, cause
):
    server.body = answer(published)
    if server.body == "silence":
        monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 0.1)
    found, notes = prepare(download=True)
    assert found.stand_in
    assert cause in notes.partition("the download failed")[2]
    assert list((own_cache / "grids").iterdir()) == [found.grid_file]


def test_limited_area_stand_in_has_the_size_and_the_spacing():
    path = stand_ins.provide(Subdivision(19, 8), 1500)
    found = grids.describe(path)
    assert found.limited_area
    assert found.cells == pytest.approx(1500, rel=0.05)
    assert found.spacing == pytest.approx(1038, rel=0.002)
    names = ("cell_area", "edge_length", "dual_edge_length", "dual_area", "clat", "edge_of_cell")
    areas, lengths, duals, dual_areas, latitude, edges = grids.read(path, *names)
    sides = lengths[edges.astype(int) - 1]
    half = sides.sum(axis=0) / 2
    np.testing.assert_allclose(areas, np.sqrt(half * (half - sides).prod(axis=0)), rtol=1e-6)
    assert dual_areas.sum() == pytest.approx((lengths * duals).sum() / 2)
    assert dual_areas.sum() == pytest.approx(areas.sum(), rel=0.1)
    assert np.degrees(latitude.mean()) == pytest.approx(47, abs=0.1)


def test_stand_in_is_the_same_grid_wherever_it_is_generated(prepare, tmp_path, monkeypatch):
    first = prepare()[0].facts()
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert prepare()[0].facts() == first
    assert prepare(PUBLISHED.replace("R2B1", "R3B1"))[0].facts()["grid_id"] != first["grid_id"]
    assert prepare("substeps = 4" + PUBLISHED)[0].facts()["options_id"] != first["options_id"]

"""Fetches a grid from where ICON4Py publishes it: `grids/NAME.tar.gz`, which holds `NAME.nc`."""

import gzip
import http.client
import os
import shutil
import tarfile
import urllib.parse
import urllib.request
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

import bise
from bise.experiments import grids

_ICON4PY_TEST_DATA = "https://rgw.cscs.ch/c2sm:testdata"
# Compute nodes often drop packets to the outside, and the stand-in should not wait long.
_TIMEOUT_SECONDS = 10.0
_SWITCH = {"1": True, "true": True, "yes": True, "on": True}
_SWITCH |= {"0": False, "false": False, "no": False, "off": False}


def allowed(flag: bool | None) -> bool:
    """The flag if it is given, else the environment's switch, else ICON4Py's, else yes."""
    for variable in ("BISE_DOWNLOAD", "ICON4PY_ENABLE_GRID_DOWNLOAD"):
        if flag is None and (word := os.environ.get(variable, "").strip()):
            if word.lower() not in _SWITCH:
                raise bise.BiseError(f"{variable} is '{word}', but must be 0 or 1")
            flag = _SWITCH[word.lower()]
    return flag is not False


def address(archive: str, *, shown: bool = False) -> str:
    """With `shown`, without any user name and password."""
    root = os.environ.get("BISE_GRID_URL", "").strip().rstrip("/") or _ICON4PY_TEST_DATA
    scheme, _, rest = root.partition("://")
    if scheme.lower() not in ("http", "https"):
        raise bise.BiseError("BISE_GRID_URL must begin with https:// or http://")
    rest = rest.rpartition("@")[2] if shown else rest
    return f"{scheme}://{rest}/grids/{urllib.parse.quote(archive)}.tar.gz"


def grid(archive: str) -> Path:
    """The checked grid, in the cache folder. Nothing is kept of a download that fails."""

    def fetch(path: Path) -> None:
        try:
            with urllib.request.urlopen(address(archive), timeout=_TIMEOUT_SECONDS) as response:
                _extract(response, path)
        except http.client.InvalidURL:  # Its message may hold a password.
            raise bise.BiseError("BISE_GRID_URL is not an address that can be used") from None
        except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError) as error:
            raise bise.BiseError(str(error).removeprefix("<urlopen error ").rstrip(">")) from error
        except http.client.HTTPException as error:
            raise bise.BiseError(f"the server's answer is broken: {error!r}") from error

    return grids.cached(archive, fetch)


def _extract(download: IO[bytes], path: Path) -> None:
    """Write the first grid in the archive to `path`. No name in the archive becomes a path."""
    fault = "the archive holds no NetCDF file"
    with gzip.GzipFile(fileobj=download) as stream, tarfile.open(None, "r|", stream) as members:
        for member in members:
            source = members.extractfile(member) if member.isfile() else None
            if source is None or PurePosixPath(member.name).suffix != ".nc":
                continue
            with path.open("wb") as file:
                shutil.copyfileobj(source, file, 2**20)
            if (found := grids.fault(path)) is None:
                while stream.read(2**20):  # The checksum is at the end.
                    pass
                return
            fault = f"{member.name!r} in the archive is no ICON grid: {found}"
    raise bise.BiseError(fault)

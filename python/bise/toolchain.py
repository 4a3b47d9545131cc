"""Finds CuPy and NVRTC."""

import functools
import importlib
import os
import platform
from pathlib import Path
from types import ModuleType

from bise._core import BiseError

_EXTRAS = "install Bise with its 'cuda12' or 'cuda13' extra, whichever the driver supports"


@functools.cache
def cupy() -> ModuleType:
    """CuPy, once it is known to see an NVIDIA GPU."""
    try:
        module = importlib.import_module("cupy")
    except ImportError as error:
        raise BiseError(f"bise.gpu needs CuPy ({error}); {_EXTRAS}") from None
    if module.cuda.runtime.is_hip:
        raise BiseError("AMD GPUs (ROCm) are not supported; use bise.cpu")
    try:
        module.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise BiseError(
            f"no GPU can be used ({error}); check the NVIDIA driver and CUDA_VISIBLE_DEVICES, "
            "or use bise.cpu"
        ) from None
    return module


def nvrtc_path() -> str:
    """The NVRTC library that `BISE_NVRTC` names, or else the one that CuPy would load."""
    return os.environ.get("BISE_NVRTC") or _installed_nvrtc()


@functools.cache
def _installed_nvrtc() -> str:
    from cuda import pathfinder

    try:
        return str(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (RuntimeError, OSError):
        raise BiseError(f"NVRTC was not found; {_EXTRAS}, or name it in BISE_NVRTC") from None


@functools.cache
def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())

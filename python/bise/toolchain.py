"""Finds CuPy and NVIDIA's libraries, and asks other programs, such as git and nvidia-smi."""

import functools
import importlib
import os
import platform
import subprocess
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
    return os.environ.get("BISE_NVRTC") or installed_library("NVRTC", _EXTRAS)


@functools.cache
def installed_library(name: str, advice: str) -> str:
    from cuda import pathfinder

    try:
        return str(pathfinder.load_nvidia_dynamic_lib(name.lower()).abs_path)
    except (RuntimeError, OSError, ValueError):
        raise BiseError(f"{name} was not found; {advice}, or name it in BISE_{name}") from None


@functools.cache
def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def output(*command: str) -> str | None:
    """What a command prints, or `None` if it is missing or fails."""
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()

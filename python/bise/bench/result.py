"""What a benchmark found. Times, calls, bytes and launches are for one time step."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Compilation:
    """Bise's own share of a stage of the set-up."""

    cpu_seconds: float
    kernels_compiled: int
    kernels_from_cache: int


@dataclasses.dataclass(frozen=True)
class Traffic:
    """What a program must do on any backend."""

    calls: int
    bytes_moved: int


@dataclasses.dataclass(frozen=True)
class Cost:
    """What a program took on one backend. Only Bise counts its launches."""

    seconds: float
    launches: int


@dataclasses.dataclass(frozen=True)
class GranuleTimes:
    wall_seconds: float
    host_seconds: float
    """Until the call returns, which on a GPU is before the work is done."""
    programs: dict[str, Cost]


@dataclasses.dataclass(frozen=True)
class BackendResult:
    name: str
    device: str
    copy_bandwidth: float
    seconds_to_first_step: float
    compilation: Compilation
    granules: dict[str, GranuleTimes]


@dataclasses.dataclass(frozen=True)
class Result:
    grid: str
    cells: int
    levels: int
    mountains: bool
    time_step: float
    factory_compilation: Compilation
    traffic: dict[str, dict[str, Traffic]]
    """By granule, then by program."""
    backends: list[BackendResult]
    disagreement: float | None
    """The largest relative difference from the first backend, where there are several."""

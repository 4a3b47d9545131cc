"""Where the granules' time goes. Times, calls, bytes and launches are for one time step."""

import dataclasses
from collections.abc import Collection

import bise


@dataclasses.dataclass(frozen=True)
class Compilation:
    """Bise's own share of a stage of the set-up."""

    cpu_seconds: float
    kernels_compiled: int
    kernels_from_cache: int

    @classmethod
    def since(cls, before: bise.Statistics) -> "Compilation":
        now = bise.statistics()
        return cls(
            now.compile_seconds - before.compile_seconds,
            now.kernels_compiled - before.kernels_compiled,
            now.kernels_from_cache - before.kernels_from_cache,
        )


@dataclasses.dataclass(frozen=True)
class Traffic:
    """What a program must do on any backend."""

    calls: int
    bytes_moved: int
    operations: float = 0.0

    @classmethod
    def total(cls, parts: "Collection[Traffic]") -> "Traffic":
        return cls(
            sum(each.calls for each in parts),
            sum(each.bytes_moved for each in parts),
            sum(each.operations for each in parts),
        )


@dataclasses.dataclass(frozen=True)
class Cost:
    """What a program took on one backend. Only Bise counts its launches."""

    seconds: float
    launches: int

"""CuPy's current GPU as a `Device`."""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import bise
from bise import toolchain

_COPY_BYTES = 2**31
_COPIES = 9
_CACHE_MULTIPLE = 4  # The L2 does not evict strictly by age.
_BLOCK = 256

_KERNELS = """
extern "C" __global__ void bench_hold(long long cycles) {
    for (long long began = clock64(); clock64() - began < cycles;) {}
}

// It only reads, since dirty lines would be written back while the next kernel is timed.
extern "C" __global__ void bench_flush(int4* ballast) {
    int4* own = ballast + (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    int4 words = *own;
    if (words.x | words.y | words.z | words.w) own->x = 0;
}
"""


class Gpu:
    kind = "gpu"

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError as error:
            raise bise.BiseError(
                "CuPy does not import; install Bise with its 'cuda12' or 'cuda13' extra"
            ) from error
        try:
            self._device = cupy.cuda.Device()
            self._properties = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        except RuntimeError as error:
            raise bise.BiseError(f"CuPy finds no GPU ({error})") from error
        self._cupy = cupy
        self.name: str = self._properties["name"].decode()
        # Asked now, since later it would show this process's own work.
        self._utilization = self._query("--query-gpu=utilization.gpu")

    def facts(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
        load: dict[str, Any] = {}
        if (processes := self._query("--query-compute-apps=pid")) is not None:
            load["gpu_processes"] = max(0, len(processes.split()) - 1)
        if self._utilization and self._utilization.isdigit():
            load["gpu_utilization"] = int(self._utilization) / 100
        runtime = self._cupy.cuda.runtime
        cuda = {"cuda_driver": runtime.driverGetVersion(), "cuda": runtime.runtimeGetVersion()}
        versions = {name: f"{at // 1000}.{at % 1000 // 10}" for name, at in cuda.items()}
        hardware = {"gpu": self.name, "gpu_memory_bytes": self._properties["totalGlobalMem"]}
        return hardware, load, versions | {"cupy": self._cupy.__version__}

    def _query(self, question: str) -> str | None:
        card = f"--id={self._device.pci_bus_id}"
        return toolchain.output("nvidia-smi", card, question, "--format=csv,noheader,nounits")

    def synchronize(self) -> None:
        self._device.synchronize()

    def mark(self) -> Any:
        event = self._cupy.cuda.Event()
        event.record()
        return event

    def seconds_between(self, begin: Any, end: Any) -> float:
        end.synchronize()
        return float(self._cupy.cuda.get_elapsed_time(begin, end)) / 1e3

    def hold(self, seconds: float) -> None:
        cycles = self._cupy.int64(seconds * self._cycles_per_second)
        self._kernels["hold"]((1,), (1,), (cycles,))

    def has_reached(self, mark: Any) -> bool:
        return bool(mark.done)

    def flush_caches(self) -> None:
        self._kernels["flush"]((len(self._ballast),), (_BLOCK,), (self._ballast,))

    @functools.cached_property
    def _kernels(self) -> dict[str, Any]:
        module = self._cupy.RawModule(code=_KERNELS)
        return {name: module.get_function(f"bench_{name}") for name in ("hold", "flush")}

    @functools.cached_property
    def _cycles_per_second(self) -> float:
        return 1e3 * float(self._device.attributes["ClockRate"])

    @functools.cached_property
    def _ballast(self) -> Any:
        blocks = _CACHE_MULTIPLE * self._properties["l2CacheSize"] // (16 * _BLOCK)
        return self._cupy.zeros((max(1, blocks), _BLOCK, 4), "int32")

    def copy_bandwidth(self) -> float:
        count = min(_COPY_BYTES, self.free_bytes() // 4) // 8
        # Varied values, because zeros copy faster than real data.
        source = self._cupy.arange(count, dtype="float64")
        self._cupy.sin(source, out=source)
        target = self._cupy.empty_like(source)
        times = []
        for _ in range(_COPIES):
            begin = self.mark()
            target.data.copy_from_device_async(source.data, source.nbytes)
            times.append(self.seconds_between(begin, self.mark()))
        return 2 * int(source.nbytes) / statistics.median(times)

    def free_bytes(self) -> int:
        self._cupy.get_default_memory_pool().free_all_blocks()
        return int(self._device.mem_info[0])

    def watch_memory(self) -> Callable[[], int]:
        pool = self._cupy.get_default_memory_pool()
        free, before = self.free_bytes(), bise.statistics()
        pooled = pool.total_bytes()

        def most() -> int:
            # The pool gives nothing back, so its size is its peak.
            in_pool, done = int(pool.total_bytes() - pooled), bise.statistics() - before
            if done.launches:
                return in_pool + max(0, done.scratch_bytes)
            # Others allocate behind CuPy's back, which only the whole device's count shows.
            return max(in_pool, free - int(self._device.mem_info[0]))

        return most

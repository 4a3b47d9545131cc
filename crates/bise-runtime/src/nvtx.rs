//! Names each launch for NVIDIA's profilers, with an NVTX range.

use std::sync::LazyLock;

/// A profiler names its library here before the process starts. Without one a range costs nothing.
static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NVTX_INJECTION64_PATH").is_some());

pub fn within<T>(label: &str, work: impl FnOnce() -> T) -> T {
    if !*IS_WATCHED {
        return work();
    }
    nvtx::range_push!("{}", label.replace('\0', " "));
    let result = work();
    nvtx::range_pop!();
    result
}

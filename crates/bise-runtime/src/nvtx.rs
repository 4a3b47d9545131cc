//! Names each launch for NVIDIA's profilers, with an NVTX range, and for Bise's own timers.

use std::cell::Cell;
use std::sync::LazyLock;

/// A profiler names its library here before the process starts. Without one a range costs nothing.
static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NVTX_INJECTION64_PATH").is_some());

/// Gets a range's label when it opens, and nothing when it closes.
pub type Watcher = Box<dyn FnMut(Option<&str>)>;

thread_local!(static WATCHER: Cell<Option<Watcher>> = const { Cell::new(None) });

/// The watcher sees this thread's outermost ranges: programs and graphs, but not the kernels within.
pub fn watch(watcher: Option<Watcher>) {
    WATCHER.set(watcher);
}

pub fn within<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let Some(mut watcher) = WATCHER.take() else { return marked(label, work) };
    watcher(Some(label));
    let result = marked(label, work);
    watcher(None);
    WATCHER.set(Some(watcher));
    result
}

fn marked<T>(label: &str, work: impl FnOnce() -> T) -> T {
    if !*IS_WATCHED {
        return work();
    }
    nvtx::range_push!("{}", label.replace('\0', " "));
    let result = work();
    nvtx::range_pop!();
    result
}

//! The runtime: plans a program for the arguments that it is called with, compiles and caches its kernels, and
//! launches them.

mod ahead;
mod arguments;
mod background;
mod bandwidth;
mod build_id;
pub mod cache;
mod cc;
mod checked;
mod claim;
mod compiled;
mod cuda;
mod driver;
mod engine;
mod executable;
mod fork;
mod host;
mod memory;
mod nvrtc;
pub mod nvtx;
mod pool;
mod progress;
mod rank;
mod recipe;
mod routine;
pub mod statistics;
pub mod step;
mod toolchain;

pub use ahead::{allocated_strides, compile_ahead};
pub use arguments::{Arguments, Layout, View, spans_meet};
pub use background::{Cancel, in_background};
pub use bandwidth::host_copy_bandwidth;
pub use build_id::build_id;
pub use checked::Mode;
pub use claim::Claim;
pub use compiled::Compiled;
pub use cuda::Device;
pub use driver::{Driver, Stream};
pub use engine::Engine;
pub use executable::{Executable, Variant, specialize};
pub use nvrtc::Nvrtc;
pub use pool::thread_count;
pub use rank::is_first_rank;
pub use routine::Routine;
pub use toolchain::{Binary, Toolchain, without_comments};

/// Locks a mutex whose data stays valid even if a thread panics while it holds the lock.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

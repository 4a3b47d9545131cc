//! Counters for the whole process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub struct Counter(AtomicU64);

pub static LAUNCHES: Counter = Counter::new();
/// CPU time for reading, planning and compiling programs, with that of the C compiler.
pub static COMPILE_NANOSECONDS: Counter = Counter::new();
pub static KERNELS_COMPILED: Counter = Counter::new();
pub static KERNELS_FROM_CACHE: Counter = Counter::new();
/// Scratch memory that the process holds, on the host and on devices.
pub static SCRATCH_BYTES: Counter = Counter::new();

impl Counter {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Counts the CPU time that this thread spends in `work` as compile time.
pub fn compiling<T>(work: impl FnOnce() -> T) -> T {
    let began = thread_time();
    let result = work();
    COMPILE_NANOSECONDS.add(thread_time().saturating_sub(began).as_nanos() as u64);
    result
}

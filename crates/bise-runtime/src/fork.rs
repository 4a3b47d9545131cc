//! Data that a forked child finds unlocked and whole, whatever its parent's other threads were doing.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, Once};

/// Held by a thread that uses such data, and by one that forks.
static GATE: AtomicBool = AtomicBool::new(false);

extern "C" fn close() {
    while GATE.swap(true, Acquire) {
        std::thread::yield_now();
    }
}

extern "C" fn open() {
    GATE.store(false, Release);
}

#[derive(Default)]
pub struct ForkSafe<T>(Mutex<T>);

impl<T> ForkSafe<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// `work` must be brief, and must use no other `ForkSafe`.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        static HANDLERS: Once = Once::new();
        // SAFETY: the handlers touch one atomic, which is allowed around a fork.
        HANDLERS.call_once(|| _ = unsafe { libc::pthread_atfork(Some(close), Some(open), Some(open)) });
        close();
        scopeguard::defer!(open());
        work(&mut crate::lock(&self.0))
    }
}

/// This process's number. Asking the system for it at each call would take longer than recording the call.
pub fn process() -> u32 {
    static KNOWN: AtomicU32 = AtomicU32::new(0);
    static HANDLER: Once = Once::new();
    extern "C" fn forget() {
        KNOWN.store(0, Relaxed);
    }
    if KNOWN.load(Relaxed) == 0 {
        // SAFETY: the handler touches one atomic, which is allowed around a fork.
        HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget)) });
        KNOWN.store(std::process::id(), Relaxed);
    }
    KNOWN.load(Relaxed)
}

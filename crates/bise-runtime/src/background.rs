//! Runs the compiler on a thread of its own, which has the stack for deep programs and can be abandoned.

use crate::{pool, statistics};
use bise_ir::{Result, error, refuse};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// Address space only: pages are mapped as they are used.
const STACK_BYTES: usize = 1 << 30;
const POLL: Duration = Duration::from_millis(50);

/// Tells work that nobody waits for it any more.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) {
            refuse!("the compilation was interrupted");
        }
        Ok(())
    }
}

fn compiler_thread() -> std::thread::Builder {
    std::thread::Builder::new().name("bise-compiler".into()).stack_size(STACK_BYTES)
}

/// Waits for `work`, or until `interrupted` holds. A panic in it becomes an error.
pub fn in_background<T: Send + 'static>(
    work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
    mut interrupted: impl FnMut() -> bool,
) -> Result<T> {
    let ((sender, receiver), cancel) = (mpsc::channel(), Cancel::default());
    let seen = cancel.clone();
    let thread = compiler_thread().spawn(move || drop(sender.send(statistics::compiling(|| work(&seen)))));
    let thread = thread.map_err(|fault| error!("cannot start the compiler's thread: {fault}"))?;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(result) => return result,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                cancel.0.store(interrupted(), Relaxed);
                cancel.check()?;
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                let panic = thread.join().err();
                let text = panic.as_ref().and_then(|panic| {
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied())
                });
                refuse!("internal error in Bise's compiler: {}", text.unwrap_or("no cause given"));
            }
        }
    }
}

/// Compiler's work for each item, on all cores. The results come in any order.
pub fn side_by_side<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    let taken = AtomicUsize::new(0);
    let share = || std::iter::from_fn(|| items.get(taken.fetch_add(1, Relaxed))).map(&work).collect::<Result<Vec<_>>>();
    std::thread::scope(|scope| {
        let helper = || compiler_thread().spawn_scoped(scope, || statistics::compiling(share));
        let helpers: Vec<_> = (1..pool::cores().min(items.len())).filter_map(|_| helper().ok()).collect();
        let joined = helpers.into_iter().map(|helper| helper.join().map_err(|_| error!("a compiler thread failed"))?);
        let shares: Vec<_> = [share()].into_iter().chain(joined).collect();
        Ok(shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

//! The threads that run CPU kernels. They start once for each process.

use crate::fork::ForkSafe;
use bise_ir::{Result, error};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `BISE_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else all the cores.
pub fn thread_count() -> Result<usize> {
    let number = |text: &str| text.trim().parse().ok().filter(|count| (1..=4096).contains(count));
    if let Some(text) = std::env::var("BISE_NUM_THREADS").ok().filter(|text| !text.is_empty()) {
        return number(&text).ok_or_else(|| error!("BISE_NUM_THREADS must be a number from 1 to 4096, not '{text}'"));
    }
    let openmp = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| number(text.split(',').next()?));
    Ok(openmp.unwrap_or_else(cores))
}

/// The threads besides the caller's, if there are any. A forked child has none of its parent's, and starts its own.
fn helpers() -> Result<Option<&'static ThreadPool>> {
    static POOL: ForkSafe<Option<(u32, Option<&'static ThreadPool>)>> = ForkSafe::new(None);
    let process = crate::fork::process();
    if let Some((_, pool)) = POOL.with(|known| *known).filter(|&(owner, _)| owner == process) {
        return Ok(pool);
    }
    let count = thread_count()? - 1;
    let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|number| format!("bise-{number}"));
    let pool = (count > 0).then(|| builder.stack_size(1 << 24).build()).transpose();
    let pool = pool.map_err(|fault| error!("cannot start {count} threads ({fault}); set BISE_NUM_THREADS lower"))?;
    let pool = pool.map(|pool| &*Box::leak(Box::new(pool)));
    POOL.with(|known| *known = Some((process, pool)));
    Ok(pool)
}

/// Calls `work` on runs of tasks that together are `0..tasks`. No run is shorter than `grain`, except the last.
pub fn for_each(tasks: i64, grain: i64, work: impl Fn(Range<i64>) + Sync) -> Result<()> {
    let Some(pool) = helpers()?.filter(|_| tasks > grain) else {
        work(0..tasks);
        return Ok(());
    };
    // Long runs keep neighbours in one core's cache, and short ones at the end even out the load.
    let (next, shares) = (AtomicI64::new(0), 2 * (pool.current_num_threads() as i64 + 1));
    let end_from = |start: i64| (start + ((tasks - start) / shares).max(grain)).min(tasks);
    let drain = || {
        while let Ok(start) = next.fetch_update(Relaxed, Relaxed, |start| (start < tasks).then(|| end_from(start))) {
            work(start..end_from(start));
        }
    };
    pool.in_place_scope(|scope| {
        (0..(pool.current_num_threads() as i64).min(tasks / grain)).for_each(|_| scope.spawn(|_| drain()));
        drain();
    });
    Ok(())
}

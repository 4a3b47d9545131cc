//! Says on standard error what Bise is doing, once that has taken long.
//!
//! A first start is hundreds of short pieces of work. Those that follow each other closely count as one wait.

use crate::fork::ForkSafe;
use crate::is_first_rank;
use bise_ir::{Result, error};
use std::sync::Arc;
use std::time::{Duration, Instant};

const DEFAULT_SECONDS: f64 = 10.0;
const TICK: Duration = Duration::from_millis(100);
/// So long without work ends a wait.
const PAUSE: Duration = Duration::from_secs(3);

static WAIT: ForkSafe<Option<Wait>> = ForkSafe::new(None);

struct Wait {
    /// A forked child has neither the work nor the thread that reports it.
    process: u32,
    /// The newest is last.
    work: Vec<Arc<str>>,
    interval: Duration,
    began: Instant,
    last_worked: Instant,
    last_reported: Instant,
}

/// Work that goes on until this is dropped.
pub struct Doing(Arc<str>);

/// Between two lines. `None` for silence, as on all ranks but the first.
fn interval() -> Result<Option<Duration>> {
    let text = std::env::var("BISE_PROGRESS_SECONDS").unwrap_or_default();
    let seconds = if text.is_empty() { Some(DEFAULT_SECONDS) } else { text.trim().parse().ok() };
    let interval = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let interval = interval.ok_or_else(|| error!("BISE_PROGRESS_SECONDS must be a number from 0, not {text:?}"))?;
    Ok((is_first_rank() && !interval.is_zero()).then_some(interval))
}

impl Doing {
    /// `work` is as in "compiling a kernel".
    pub fn new(work: &str) -> Result<Self> {
        let doing = Self(work.into());
        let Some(interval) = interval()? else { return Ok(doing) };
        let process = std::process::id();
        let is_new = WAIT.with(|wait| {
            wait.take_if(|wait| wait.process != process);
            let is_new = wait.is_none();
            let now = Instant::now();
            let new = Wait { process, work: Vec::new(), interval, began: now, last_worked: now, last_reported: now };
            let wait = wait.get_or_insert(new);
            wait.interval = interval;
            wait.last_worked = now;
            wait.work.push(doing.0.clone());
            is_new
        });
        if is_new {
            std::thread::Builder::new().name("bise-progress".into()).spawn(report).ok();
        }
        Ok(doing)
    }
}

impl Drop for Doing {
    fn drop(&mut self) {
        WAIT.with(|wait| wait.iter_mut().for_each(|wait| wait.work.retain(|work| !Arc::ptr_eq(work, &self.0))));
    }
}

impl Wait {
    fn line_if_due(&mut self) -> Option<String> {
        let work = self.work.last()?;
        self.last_worked = Instant::now();
        if self.last_reported.elapsed() < self.interval {
            return None;
        }
        self.last_reported = self.last_worked;
        Some(format!("bise: {:.0} s so far, now {work}\n", self.began.elapsed().as_secs_f64()))
    }
}

fn report() {
    let mut goes_on = true;
    while goes_on {
        std::thread::sleep(TICK);
        let line = WAIT.with(|wait| {
            let line = wait.as_mut().and_then(Wait::line_if_due);
            wait.take_if(|wait| wait.last_worked.elapsed() > PAUSE);
            goes_on = wait.is_some();
            line
        });
        if let Some(line) = line {
            // SAFETY: the bytes are the line's. Rust's own stream has a lock, which a forked child could find held.
            unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
        }
    }
}

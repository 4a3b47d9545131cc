//! Gives each nanosecond of the steps to exactly one use, so that the uses sum to the wall time.
//!
//! - Kernels that run side by side share the time equally. Copies get only the time in which no kernel runs.
//! - An idle device waits on the host until its next work has been launched, and on that work's start from then on.
//! - A step lasts until its last work ends. Time in which only work from outside the steps runs is no part of any.

use crate::attribute::Placed;
use crate::start_up::StartUp;
use crate::summary::{Cause, Gap};
use crate::tally::Tally;
use crate::timeline::Writer;
use crate::{Kind, Method, Name};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A gap in which the host does more things than this is waiting on the host, whatever comes next.
const STRETCHES: usize = 4096;

/// Where the uses go.
#[derive(Default)]
pub struct Results {
    pub tally: Tally,
    pub writer: Option<Writer>,
}

#[derive(Default)]
pub struct Sweep {
    now: i64,
    /// The latest step and its end.
    step: Option<(u64, i64)>,
    running: Vec<Placed>,
    /// For each thread, the ends of its open calls and what they are.
    open: FxHashMap<u64, Vec<(i64, Cause, Option<Name>)>>,
    /// The one that last gave the device work.
    thread: u64,
    /// Its stretches, with what the host did in each, until it is known when the next work was launched.
    gap: VecDeque<Gap>,
    /// Until the device's first work.
    start_up: Option<StartUp>,
}

impl Sweep {
    pub fn new(method: Method) -> Self {
        // Bise's own recordings begin when CUDA is running.
        Self { start_up: (method == Method::Nsys).then(StartUp::default), ..Self::default() }
    }

    pub fn push(&mut self, placed: &Placed, uses: &mut Results) {
        let event = &placed.event;
        self.advance(event.start, uses);
        if event.kind.is_on_device() {
            if let Some(start_up) = self.start_up.take() {
                let within = self.gap.iter_mut().filter(|stretch| start_up.holds(stretch.start, event.start));
                within.for_each(|stretch| (stretch.cause, stretch.program) = (Cause::StartUp, None));
            }
            self.close_gap(placed.launch.as_ref().map_or(i64::MAX, |launch| launch.end), placed.place.step, uses);
            self.running.push(placed.clone());
            return;
        }
        self.start_up = self.start_up.take().and_then(|start_up| start_up.see(event));
        if matches!(event.kind, Kind::Step | Kind::Launch | Kind::CopyCall) {
            self.thread = event.detail.lane;
        }
        let open = self.open.entry(event.detail.lane).or_default();
        open.retain(|(end, ..)| *end > event.start && event.kind != Kind::Step);
        if event.kind == Kind::Step {
            let end = self.step.map_or(event.end, |(_, end)| end.max(event.end));
            self.step = placed.place.step.map(|step| (step, end));
        } else {
            open.push((event.end, cause(event.kind), placed.place.program.clone()));
        }
    }

    pub fn finish(&mut self, uses: &mut Results) {
        let ends = self.running.iter().map(|work| work.event.end).chain(self.step.map(|(_, end)| end));
        self.advance(ends.max().unwrap_or(self.now), uses);
        self.close_gap(i64::MAX, None, uses);
    }

    fn advance(&mut self, to: i64, uses: &mut Results) {
        while self.now < to {
            let now = self.now;
            self.running.retain(|work| work.event.end > now);
            self.now = match self.running.iter().map(|work| work.event.end).min() {
                Some(end) => self.share(end.min(to), uses),
                None => self.wait(to, uses),
            };
        }
    }

    fn share(&self, until: i64, uses: &mut Results) -> i64 {
        let of_steps = || self.running.iter().filter(|work| work.place.step.is_some());
        let kind = if of_steps().any(|work| work.event.kind == Kind::Kernel) { Kind::Kernel } else { Kind::Copy };
        let sharing = || of_steps().filter(|work| work.event.kind == kind);
        let (length, count) = (until - self.now, sharing().count() as i64);
        for (position, work) in sharing().enumerate() {
            uses.tally.busy(work, length / count + i64::from((position as i64) < length % count));
        }
        until
    }

    /// Adds to the gap until the host does something else.
    fn wait(&mut self, to: i64, uses: &mut Results) -> i64 {
        let start = self.now;
        let step = self.step.filter(|(_, end)| *end > start);
        let call = self.open.get(&self.thread).and_then(|open| open.iter().rfind(|(end, ..)| *end > start));
        let (returns, cause, program) = call.cloned().unwrap_or((to, Cause::BetweenPrograms, None));
        let end = to.min(step.map_or(to, |(_, end)| end)).min(returns);
        self.gap.push_back(Gap { start, end, step: step.map(|(step, _)| step), cause, program });
        if self.gap.len() > STRETCHES
            && let Some(oldest) = self.gap.pop_front()
        {
            oldest.settle(i64::MAX, None, uses);
        }
        end
    }

    fn close_gap(&mut self, launched: i64, step: Option<u64>, uses: &mut Results) {
        self.gap.drain(..).for_each(|stretch| stretch.settle(launched, step, uses));
    }
}

impl Gap {
    /// `launched` is when the host had handed over the work that ends the gap, and `step` is that work's.
    fn settle(self, launched: i64, step: Option<u64>, uses: &mut Results) {
        let turn = launched.clamp(self.start, self.end);
        let queued = Gap { start: turn, end: self.end, step, cause: Cause::Queued, program: None };
        for gap in [Gap { end: turn, ..self }, queued] {
            let Some(step) = gap.step.filter(|_| gap.start < gap.end) else { continue };
            uses.tally.idle(step, &gap);
            if let Some(writer) = &mut uses.writer {
                writer.gap(gap);
            }
        }
    }
}

/// Why the device is idle while the host is in such a call.
fn cause(call: Kind) -> Cause {
    match call {
        Kind::Program => Cause::InPrograms,
        Kind::Launch => Cause::Launches,
        Kind::CopyCall => Cause::CopyCalls,
        Kind::Allocation => Cause::Allocations,
        Kind::Synchronization => Cause::Synchronizations,
        Kind::Overhead => Cause::Tracer,
        _ => Cause::OtherCalls,
    }
}

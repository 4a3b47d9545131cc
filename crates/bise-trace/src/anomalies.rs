//! Finds programs far from their floor, and calls and steps far from their usual time.
//!
//! A call is judged only against calls that do the same work: the same variant, bytes, kernels and launch sizes.

use crate::attribute::Placed;
use crate::summary::{Anomaly, AnomalyKind, Cause, Program, Summary};
use crate::{Event, Kind, Name};
use bise_perf::stats::quantile;
use bise_report::units::{counted, mean, seconds};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

/// A program is far from its floor at this ratio, if the excess is at least this share of a step.
const FAR_FROM_FLOOR: (f64, f64) = (2.0, 0.01);
/// A kernel that needs less than this cannot reach the copy bandwidth.
const SMALL_KERNEL_SECONDS: f64 = 3e-6;
/// Launched work starts within a few microseconds. The mean wait is far longer at this time, if the waits are at least
/// this share of a step.
const LATE_START: (f64, f64) = (15e-6, 0.05);
/// A time is unusual at this ratio to the median, if the excess is at least so many nanoseconds.
const SLOW_KERNELS: (f64, f64) = (1.5, 20e3);
const SLOW_HOST: (f64, f64) = (3.0, 200e3);
const SLOW_STEP: (f64, f64) = (1.5, 200e3);
/// It must also exceed the median by so many median deviations, among at least so many times.
const DEVIATIONS: f64 = 6.0;
const LEAST_TIMES: usize = 4;

const OPEN: usize = 1 << 14;
const GROUPS: usize = 2000;
const KEPT_TIMES: usize = 512;
const KEPT_SLOWEST: usize = 3;

/// Calls and steps stay open for a while, since their kernels run after they return.
#[derive(Default)]
pub struct Calls {
    open: BTreeMap<u64, Call>,
    groups: FxHashMap<(Name, u64), [Times; 2]>,
    open_steps: BTreeMap<u64, (i64, Longest)>,
    steps: Times,
}

struct Call {
    program: Name,
    step: u64,
    start: i64,
    /// A sum of hashes, so that the order of kernels on several streams does not matter.
    work: u64,
    host: i64,
    kernels: i64,
    longest: Longest,
}

/// The longest call of CUDA within a program's call or a step.
#[derive(Default)]
struct Longest(Option<(i64, Name)>);

impl Longest {
    fn see(&mut self, event: &Event) {
        let length = event.end - event.start;
        if self.0.as_ref().is_none_or(|(longest, _)| length > *longest) {
            self.0 = Some((length, event.name.clone()));
        }
    }

    /// Names it if it takes most of `whole`.
    fn blame(&self, whole: i64) -> String {
        let most = self.0.as_ref().filter(|(length, _)| 2 * length > whole);
        most.map_or_else(String::new, |(_, name)| format!(", mostly in {name},"))
    }
}

impl Calls {
    pub fn see(&mut self, placed: &Placed) {
        let Placed { event, place, opens_call, .. } = placed;
        let Some(step) = place.step else { return };
        // Every step ends in a synchronisation, which explains nothing.
        if matches!(event.kind, Kind::Launch | Kind::Allocation | Kind::Api | Kind::Overhead) {
            self.open_steps.entry(step).or_default().1.see(event);
        }
        let Some(number) = place.call else { return };
        let length = event.end - event.start;
        if *opens_call {
            let program = placed.program().clone();
            let call =
                Call { program, step, start: event.start, work: 0, host: length, kernels: 0, longest: Longest(None) };
            self.open.insert(number, call);
            self.close_all_but(OPEN);
        }
        let Some(call) = self.open.get_mut(&number) else { return };
        let detail = &event.detail;
        if matches!(event.kind, Kind::Program | Kind::Kernel | Kind::Copy) {
            let hash = FxBuildHasher.hash_one((&event.name, detail.shape, detail.variant, detail.bytes));
            call.work = call.work.wrapping_add(hash);
        } else {
            call.longest.see(event);
        }
    }

    pub fn busy(&mut self, Placed { event, place, .. }: &Placed, nanoseconds: i64) {
        self.add_to_step(place.step.unwrap_or(0), nanoseconds);
        if let Some(call) = place.call.filter(|_| event.kind == Kind::Kernel).and_then(|call| self.open.get_mut(&call))
        {
            call.kernels += nanoseconds;
        }
    }

    pub fn add_to_step(&mut self, step: u64, nanoseconds: i64) {
        self.open_steps.entry(step).or_default().0 += nanoseconds;
        self.close_all_but(OPEN);
    }

    fn close_all_but(&mut self, kept: usize) {
        while self.open_steps.len() > kept
            && let Some((step, (length, longest))) = self.open_steps.pop_first()
        {
            self.steps.add(length, || format!("Step {step}{} took", longest.blame(length)));
        }
        while self.open.len() > kept
            && let Some((_, call)) = self.open.pop_first()
        {
            let key = (call.program.clone(), call.work);
            if self.groups.len() >= GROUPS && !self.groups.contains_key(&key) {
                continue;
            }
            let [kernels, host] = self.groups.entry(key).or_default();
            let at = call.start as f64 / 1e6;
            let which = || format!("the call of {} at {at:.3} ms in step {}", call.program, call.step);
            kernels.add(call.kernels, || format!("The kernels of {} took", which()));
            host.add(call.host, || format!("On the host, {}{} took", which(), call.longest.blame(call.host)));
        }
    }
}

/// A random choice of some times, and the slowest with the start of a sentence about each.
#[derive(Default)]
struct Times {
    count: usize,
    kept: Vec<f64>,
    slowest: Vec<(i64, String)>,
}

impl Times {
    fn add(&mut self, nanoseconds: i64, describe: impl FnOnce() -> String) {
        self.count += 1;
        if self.kept.len() < KEPT_TIMES {
            self.kept.push(nanoseconds as f64);
        } else if let Some(slot) = self.kept.get_mut(fastrand::Rng::with_seed(self.count as u64).usize(..self.count)) {
            *slot = nanoseconds as f64;
        }
        let rank = self.slowest.partition_point(|(slower, _)| *slower >= nanoseconds);
        if rank < KEPT_SLOWEST {
            self.slowest.insert(rank, (nanoseconds, describe()));
            self.slowest.truncate(KEPT_SLOWEST);
        }
    }

    /// The seconds in excess of each, and a sentence.
    fn unusual(&self, (ratio, least): (f64, f64)) -> Vec<(f64, String)> {
        let Some(usual) = quantile(&self.kept, 0.5).filter(|_| self.count >= LEAST_TIMES) else { return vec![] };
        let deviations: Vec<_> = self.kept.iter().map(|time| (time - usual).abs()).collect();
        let spread = DEVIATIONS * quantile(&deviations, 0.5).unwrap_or(0.0);
        let limit = (ratio * usual).max(usual + least.max(spread));
        let describe = |(time, what): &(i64, String)| {
            let (time, usual) = (*time as f64 / 1e9, usual / 1e9);
            (time - usual, format!("{what} {}; the median of {} is {}.", seconds(time), self.count, seconds(usual)))
        };
        self.slowest.iter().filter(|(time, _)| *time as f64 >= limit).map(describe).collect()
    }
}

pub fn find(mut calls: Calls, summary: &mut Summary) {
    calls.close_all_but(0);
    let mut found: Vec<_> = summary.programs.iter().filter_map(|program| far_from_floor(program, summary)).collect();
    found.extend(late_starts(summary));
    let mut add = |kind, program: Option<&Name>, unusual: Vec<(f64, String)>| {
        for (excess, text) in unusual {
            let excess_seconds = excess / summary.steps as f64;
            found.push(Anomaly { kind, program: program.cloned(), excess_seconds, text });
        }
    };
    add(AnomalyKind::SlowStep, None, calls.steps.unusual(SLOW_STEP));
    for ((program, _), [kernels, host]) in &calls.groups {
        add(AnomalyKind::SlowKernels, Some(program), kernels.unusual(SLOW_KERNELS));
        // On the host, a slow kernel is a slow call, and is reported once.
        if summary.about.method != crate::Method::Host {
            add(AnomalyKind::SlowHost, Some(program), host.unusual(SLOW_HOST));
        }
    }
    found.sort_by(|a, b| b.excess_seconds.total_cmp(&a.excess_seconds).then(a.text.cmp(&b.text)));
    summary.anomalies = found;
    summary.step_seconds = calls.steps.kept.iter().map(|nanoseconds| nanoseconds / 1e9).collect();
}

fn far_from_floor(program: &Program, summary: &Summary) -> Option<Anomaly> {
    let (floor, ratio) = (program.floor_seconds?, program.over_floor()?);
    let excess_seconds = program.kernel_seconds - floor;
    if ratio < FAR_FROM_FLOOR.0 || excess_seconds < FAR_FROM_FLOOR.1 * summary.wall_seconds {
        return None;
    }
    let Program { name, kernel_seconds, .. } = program;
    let mut text =
        format!("{name} takes {ratio:.1} times its floor: {} against {}.", seconds(*kernel_seconds), seconds(floor));
    if summary.about.method.sees_kernels() && floor / program.launches < SMALL_KERNEL_SECONDS {
        text += " Its kernels move too little to reach the copy bandwidth.";
    }
    Some(Anomaly { kind: AnomalyKind::FarFromFloor, program: Some(name.clone()), excess_seconds, text })
}

fn late_starts(summary: &Summary) -> Option<Anomaly> {
    let waited = summary.idle.iter().find(|idle| idle.cause == Cause::Queued)?.seconds;
    let launches = summary.programs.iter().map(|program| program.launches);
    let starts: f64 = launches.chain(summary.copies.iter().map(|copies| copies.count)).sum();
    let text = format!(
        "Work that was already launched waits {} over {}. Another process may be using the GPU.",
        seconds(waited),
        counted(mean(starts), "start")
    );
    let is_late = waited >= LATE_START.0 * starts && waited >= LATE_START.1 * summary.wall_seconds;
    is_late.then_some(Anomaly { kind: AnomalyKind::LateStarts, program: None, excess_seconds: waited, text })
}

//! Adds up what the sweep finds, in tables of bounded size.

use crate::anomalies::{self, Calls};
use crate::attribute::Placed;
use crate::event::Shape;
use crate::summary::{Cause, Copies, Gap, Kernel, Program, Summary, Waiting};
use crate::{About, Kind, Name};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Ranges with a counter in their text would otherwise each take a row.
const PROGRAMS: usize = 2000;
const KERNELS: usize = 50_000;
const OTHERS: &str = "(others)";

/// Its rows hold nanoseconds and counts over all steps, until `finish` turns them into means. Both are whole numbers,
/// which an `f64` adds exactly.
#[derive(Default)]
pub struct Tally {
    steps: u64,
    wall: i64,
    programs: FxHashMap<Name, Totals>,
    kernel_count: usize,
    copies: FxHashMap<Name, Copies>,
    idle: BTreeMap<Cause, i64>,
    allocations: f64,
    synchronizations: f64,
    calls: Calls,
    /// The last call of CUDA: its thread and its end.
    api: (u64, i64),
}

#[derive(Default)]
struct Totals {
    program: Program,
    bytes: f64,
    calls_with_bytes: f64,
    /// Of kernels replayed from a graph, whose bytes no call states.
    has_kernels_without_call: bool,
    kernels: FxHashMap<(Name, Option<Shape>), (f64, f64)>,
}

impl Tally {
    fn row(&mut self, name: &Name) -> &mut Totals {
        let has_room = self.programs.len() < PROGRAMS || self.programs.contains_key(name);
        self.programs.entry(if has_room { name.clone() } else { OTHERS.into() }).or_default()
    }

    /// Its launches and its time.
    fn kernel(&mut self, placed: &Placed) -> &mut (f64, f64) {
        let key = (placed.event.name.clone(), placed.event.detail.shape);
        let is_new = !self.row(placed.program()).kernels.contains_key(&key);
        self.kernel_count += usize::from(is_new);
        let key = if is_new && self.kernel_count > KERNELS { (OTHERS.into(), None) } else { key };
        self.row(placed.program()).kernels.entry(key).or_default()
    }

    pub fn count(&mut self, placed: &Placed) {
        let Placed { event, place, .. } = placed;
        let Some(step) = place.step else { return };
        let length = (event.end - event.start) as f64;
        self.steps = self.steps.max(step);
        self.calls.see(placed);
        if placed.counts_call {
            self.row(placed.program()).program.calls += 1.0;
        }
        match event.kind {
            Kind::Program if placed.opens_call => {
                let row = self.row(placed.program());
                row.program.host_seconds += length;
                row.bytes += event.detail.bytes.unwrap_or(0) as f64;
                row.calls_with_bytes += f64::from(event.detail.bytes.is_some());
            }
            Kind::Kernel => {
                let row = self.row(placed.program());
                row.program.launches += 1.0;
                row.program.launches_in_graphs +=
                    f64::from(placed.launch.as_ref().is_some_and(|launch| launch.is_graph));
                row.program.fused_launches += f64::from(placed.is_fused);
                row.has_kernels_without_call |= place.call.is_none();
                self.kernel(placed).0 += 1.0;
            }
            Kind::Copy => {
                let copies = self.copies.entry(event.name.clone()).or_default();
                copies.count += 1.0;
                copies.bytes += event.detail.bytes.unwrap_or(0) as f64;
            }
            // The driver's call inside the runtime's is not a second one.
            Kind::Allocation | Kind::Synchronization
                if self.api.0 != event.detail.lane || self.api.1 <= event.start =>
            {
                self.api = (event.detail.lane, event.end);
                let allocations = f64::from(event.kind == Kind::Allocation);
                self.allocations += allocations;
                self.synchronizations += 1.0 - allocations;
                if let Some(program) = &place.program {
                    let program = &mut self.row(program).program;
                    program.allocations += allocations;
                    program.synchronizations += 1.0 - allocations;
                }
            }
            _ => {}
        }
    }

    pub fn busy(&mut self, work: &Placed, nanoseconds: i64) {
        let Placed { event, place, .. } = work;
        self.wall += nanoseconds;
        self.calls.busy(work, nanoseconds);
        if event.kind == Kind::Kernel {
            self.kernel(work).1 += nanoseconds as f64;
            return;
        }
        self.copies.entry(event.name.clone()).or_default().seconds += nanoseconds as f64;
        if let Some(program) = &place.program {
            self.row(program).program.copy_seconds += nanoseconds as f64;
        }
    }

    pub fn idle(&mut self, step: u64, gap: &Gap) {
        let length = gap.end - gap.start;
        self.wall += length;
        self.calls.add_to_step(step, length);
        *self.idle.entry(gap.cause).or_default() += length;
        if let Some(program) = &gap.program {
            self.row(program).program.idle_seconds += length as f64;
        }
    }

    /// None if no step took any time.
    pub fn finish(self, mut about: About) -> Option<Summary> {
        if self.wall == 0 {
            return None;
        }
        if self.programs.len() > PROGRAMS {
            about.notes.push(format!("Programs after the first {PROGRAMS} are counted together as {OTHERS}."));
        }
        let steps = self.steps as f64;
        let seconds = |nanoseconds: f64| nanoseconds / steps / 1e9;
        let mut programs: Vec<_> =
            self.programs.into_iter().map(|(name, totals)| totals.mean(name, steps, about.copy_bandwidth)).collect();
        programs.sort_by(|a, b| b.kernel_seconds.total_cmp(&a.kernel_seconds).then(a.name.cmp(&b.name)));
        let mean = |(name, all): (Name, Copies)| Copies {
            name,
            count: all.count / steps,
            bytes: all.bytes / steps,
            seconds: seconds(all.seconds),
        };
        let copies = self.copies.into_iter().map(mean).sorted_by(|a, b| a.name.cmp(&b.name)).collect();
        let mut summary = Summary {
            about,
            steps: self.steps,
            wall_seconds: seconds(self.wall as f64),
            step_seconds: vec![],
            programs,
            copies,
            idle: self.idle.into_iter().map(|(cause, all)| Waiting { cause, seconds: seconds(all as f64) }).collect(),
            allocations: self.allocations / steps,
            synchronizations: self.synchronizations / steps,
            exchanges: vec![],
            anomalies: vec![],
        };
        anomalies::find(self.calls, &mut summary);
        Some(summary)
    }
}

impl Totals {
    fn mean(self, name: Name, steps: f64, bandwidth: Option<f64>) -> Program {
        let seconds = |nanoseconds: f64| nanoseconds / steps / 1e9;
        let mean =
            |((name, shape), (count, all))| Kernel { name, shape, launches: count / steps, seconds: seconds(all) };
        let kernel_seconds = seconds(self.kernels.values().fold(0.0, |sum, (_, time)| sum + time));
        let mut kernels: Vec<_> = self.kernels.into_iter().map(mean).collect();
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then((&a.name, a.shape).cmp(&(&b.name, b.shape))));
        let all = self.program;
        let has_floor = all.calls > 0.0 && self.calls_with_bytes == all.calls && !self.has_kernels_without_call;
        Program {
            name,
            calls: all.calls / steps,
            launches: all.launches / steps,
            launches_in_graphs: all.launches_in_graphs / steps,
            fused_launches: all.fused_launches / steps,
            kernel_seconds,
            floor_seconds: bandwidth.filter(|rate| has_floor && *rate > 0.0).map(|rate| self.bytes / steps / rate),
            host_seconds: seconds(all.host_seconds),
            idle_seconds: seconds(all.idle_seconds),
            copy_seconds: seconds(all.copy_seconds),
            allocations: all.allocations / steps,
            synchronizations: all.synchronizations / steps,
            kernels,
        }
    }
}

//! Factors the ratio of two durations.
//!
//! Every cycle of every warp belongs to one issued instruction, so
//!
//! ```text
//! time = instructions × cycles for each issued instruction / (active warps × schedulers × clock)
//! ```
//!
//! as long as schedulers have warps and no instruction is issued twice. The remainder takes up those two, the noise
//! between the profiler's passes, and any factor that the export lacks, so the product is the ratio exactly.

use super::launch::{Launch, quotient};
use super::metric::Metric::*;
use itertools::Itertools;
use serde::Serialize;

/// Each is what that quantity alone does to the second launch's time over the first's.
#[derive(Clone, Copy, Serialize)]
pub struct Factors {
    pub instructions: Option<f64>,
    pub cycles_per_instruction: Option<f64>,
    pub active_warps: Option<f64>,
    pub clock: Option<f64>,
    /// Only if their numbers differ.
    pub multiprocessors: Option<f64>,
    pub remainder: f64,
    /// The part of the remainder that idle multiprocessors explain.
    pub idle: Option<f64>,
    pub ratio: f64,
}

impl Factors {
    pub fn of(first: &Launch, second: &Launch) -> Option<Self> {
        let rising = |get: &dyn Fn(&Launch) -> Option<f64>| quotient(get(second), get(first)).filter(|r| *r > 0.0);
        let falling = |get| rising(get).map(f64::recip);
        let ratio = rising(&Launch::seconds)?;
        let mut found = Self {
            instructions: rising(&|launch| launch.get(Executed)),
            cycles_per_instruction: rising(&|launch| launch.get(CyclesPerIssue)),
            active_warps: falling(&Launch::warps),
            clock: falling(&Launch::clock),
            multiprocessors: falling(&|launch| launch.get(Multiprocessors)).filter(|factor| *factor != 1.0),
            remainder: ratio,
            idle: falling(&Launch::active_share),
            ratio,
        };
        let known = [found.instructions, found.cycles_per_instruction, found.active_warps, found.clock];
        found.remainder /= known.iter().chain([&found.multiprocessors]).flatten().product::<f64>();
        Some(found)
    }
}

/// The time that one stall reason accounts for in each launch.
#[derive(Serialize)]
pub struct StallCost {
    pub reason: &'static str,
    pub meaning: &'static str,
    pub seconds: Vec<Option<f64>>,
}

impl StallCost {
    pub fn change(&self) -> Option<f64> {
        Some((*self.seconds.last()?)? - self.seconds[0]?)
    }
}

/// For the reasons that any of the launches has, the dearest first.
pub fn stall_costs(launches: &[&Launch]) -> Vec<StallCost> {
    let costs = super::stall::REASONS.iter().map(|reason| {
        let cost = |launch: &&Launch| launch.cost(launch.stalls().find(|stall| stall.0.name == reason.name)?.1);
        StallCost { reason: reason.name, meaning: reason.meaning, seconds: launches.iter().map(cost).collect() }
    });
    let most = |cost: &StallCost| cost.seconds.iter().flatten().copied().fold(0.0, f64::max);
    let known = costs.filter(|cost| cost.seconds.iter().any(Option::is_some));
    known.sorted_by(|a, b| most(b).total_cmp(&most(a))).collect()
}

//! Joins statements of different calls that can be moved next to each other, where that costs less.
//!
//! The later one then takes the earlier one's values from registers, and what both read is read once.

use crate::joint::Joint;
use crate::price::{self, Pricer};
use crate::task::Task;
use crate::{forward, fuse_statements, owed};

/// A statement looks for a partner among so many before it.
const REACH: usize = 12;
/// In choosing a partner, the cost of each event that the earlier one, and all behind it, would wait for the later one.
const WAITING: f64 = 1e6;

pub fn run(joint: &mut Joint, tasks: &mut Vec<Task>, pricer: &mut Pricer) {
    let mut late = 0;
    while late < tasks.len() {
        let trials =
            (late.saturating_sub(REACH)..late).rev().filter_map(|early| trial(joint, tasks, early, late, pricer));
        // Of equal gains, the nearest partner's counts.
        match trials.reduce(|best, other| if other.0 > best.0 { other } else { best }) {
            Some((_, fused, position)) => (*tasks, late) = (fused, position),
            None => late += 1,
        }
    }
}

/// The gain, the tasks with the two joined, and where the joined one stands.
fn trial(
    joint: &mut Joint,
    tasks: &[Task],
    early: usize,
    late: usize,
    pricer: &mut Pricer,
) -> Option<(f64, Vec<Task>, usize)> {
    let (first, second, between) = (&tasks[early], &tasks[late], &tasks[early + 1..late]);
    if first.is_look() || second.is_look() || joint.calls(first) == joint.calls(second) {
        return None;
    }
    let eagerness = joint.schedule(first).fuse_calls.min(joint.schedule(second).fuse_calls);
    let passes = |task: &Task| between.iter().all(|other| !task.footprint.conflicts(&other.footprint, &joint.program));
    if eagerness == 0 || !fuse_statements::can_join(&joint.program, &first.stores, &second.stores) {
        return None;
    }
    // A call that comes after a look is not known before it.
    let position = match () {
        () if passes(first) => late - 1,
        () if passes(second) && !between.iter().any(Task::is_look) => early,
        () => return None,
    };
    if !forward::keeps_bits(&joint.program, &first.stores, &second.stores) {
        return None;
    }
    let apart = [pricer.of(joint, first)?, pricer.of(joint, second)?];
    let (heavy, light) = if apart[0].cost >= apart[1].cost { (first, second) } else { (second, first) };
    let stores =
        fuse_statements::join(&mut joint.program, first.with_origins().collect(), second.with_origins().collect());
    let fused = heavy.changed(&joint.program, stores, &light.events)?;
    let together = pricer.of(joint, &fused)?;
    let gain = apart[0].cost + apart[1].cost - together.cost;
    if eagerness == 1 && (gain <= 0.0 || !price::is_bearable(together, apart)) {
        return None;
    }
    let mut trial = [&tasks[..early], between, &tasks[late + 1..]].concat();
    trial.insert(position, fused);
    let waits = if position == early { second.ready().saturating_sub(first.ready()) as f64 } else { 0.0 };
    owed::is_recoverable(joint, &trial).then_some((gain - WAITING * waits, trial, position))
}

//! Joins statements that do the same work on different fields, so that tables and coefficients are loaded once.
//!
//! The later one moves up to the earlier one, with all that it is computed from. What stands in their way only because
//! it uses the same fields for other values is [renamed](crate::rename).

use crate::area::Area;
use crate::fuse_calls::{self, Joined, shared_bytes};
use crate::joint::Joint;
use crate::pace::Horizons;
use crate::price::{HARMLESS_LOADS, Pricer};
use crate::task::{Task, Tasks};
use crate::{Decision, owed, rename};
use std::cmp::Reverse;
use std::rc::Rc;

/// So many of the last statements with the same program are considered.
const PARTNERS: usize = 4;
/// The later one's cost must fall by this share.
const LEAST_GAIN: f64 = 0.08;

pub fn run(
    joint: &mut Joint,
    tasks: &mut Tasks,
    horizons: &Horizons,
    pricer: &mut Pricer,
    decisions: &mut Vec<Decision>,
) {
    let (mut late, mut batches) = (0, Vec::new());
    while late < tasks.len() {
        let batched = partners(joint, tasks, late, horizons).into_iter().find_map(|early| {
            let trial = hoisted(joint, tasks, early, late, horizons, pricer)?;
            let is_eager = [early, late].iter().all(|&one| joint.schedule(&tasks[one]).batch_calls == 2);
            let pays = trial.gain() >= LEAST_GAIN * trial.apart[1].cost && trial.together.loads <= HARMLESS_LOADS;
            ((is_eager || pays) && rename::fits(joint, &trial.tasks, horizons)).then_some(trial)
        });
        match batched {
            Some(trial) => {
                let calls = joint.calls(&trial.tasks[trial.position]);
                batches.retain(|earlier: &Vec<usize>| !calls.contains(&earlier[0]));
                batches.push(calls);
                *tasks = trial.tasks;
            }
            None => late += 1,
        }
    }
    decisions.extend(batches.into_iter().map(|calls| Decision::Batched { calls }));
}

/// Those that share most come first, and of those the earliest.
fn partners(joint: &Joint, tasks: &[Rc<Task>], late: usize, horizons: &Horizons) -> Vec<usize> {
    let second = &tasks[late];
    let may_batch = |task: &Task| task.is_statement() && joint.schedule(task).batch_calls != 0;
    if !may_batch(second) {
        return Vec::new();
    }
    let name = &joint.call(second).program.name;
    let is_alike = |&early: &usize| {
        let mut calls = tasks[early].events.iter().filter_map(|&event| joint.sequence.call(event));
        may_batch(&tasks[early]) && calls.any(|call| call.program.name == *name)
    };
    let mut found: Vec<_> =
        (0..late).rev().take_while(|&early| !tasks[early].is_look()).filter(is_alike).take(PARTNERS).collect();
    found.retain(|&early| {
        second.ready <= horizons.strict(&tasks[early]) && joint.calls(&tasks[early]) != joint.calls(second)
    });
    found.sort_by_cached_key(|&early| (Reverse(shared_bytes(&joint.program, &tasks[early], second)), early));
    found
}

fn hoisted(
    joint: &mut Joint,
    tasks: &Tasks,
    early: usize,
    late: usize,
    horizons: &Horizons,
    pricer: &mut Pricer,
) -> Option<Joined> {
    let (mut wanted, mut moving) = (Area::of(&tasks[late].footprint.reads), vec![late]);
    for position in (early..late).rev().filter(|&position| tasks[position].is_statement()) {
        let footprint = &tasks[position].footprint;
        if wanted.meets(&joint.program, &footprint.writes) {
            wanted.remove(&footprint.writes);
            wanted.add(&footprint.reads);
            moving.insert(0, position);
        }
    }
    if moving[0] == early {
        return None;
    }
    let staying = |before: usize| (early..before).filter(|position| moving.binary_search(position).is_err());
    let mut renamed = tasks.clone();
    for &position in &moving {
        let others = staying(position).map(|other| &renamed[other].footprint);
        let in_the_way = Area::of(others.flat_map(|other| other.reads.iter().chain(&other.writes)));
        let task = renamed[position].clone();
        for field in task.outputs() {
            if in_the_way.meets(&joint.program, task.footprint.writes.iter().filter(|write| write.field == field)) {
                rename::run(joint, &mut renamed, position, field)?;
            }
        }
        if staying(position).any(|other| renamed[other].must_precede(&renamed[position], &joint.program)) {
            return None;
        }
    }
    let ahead = &moving[..moving.len() - 1];
    let order = (0..early).chain(ahead.iter().copied()).chain([early, late]).chain(staying(late).skip(1));
    let trial: Tasks = order.chain(late + 1..tasks.len()).map(|position| renamed[position].clone()).collect();
    let (first, origins) =
        (early + ahead.len(), Vec::from_iter(moving.iter().flat_map(|&one| tasks[one].origins.clone())));
    if !fuse_calls::can_join(&joint.program, &trial[first], &trial[first + 1])
        || !owed::is_recoverable(joint, &trial, &origins)
    {
        return None;
    }
    fuse_calls::joined(joint, &trial, [first, first + 1], first, horizons, pricer)
}

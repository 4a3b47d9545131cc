//! Joins statements of different calls that can be moved next to each other, where that costs less.
//!
//! The later one then takes the earlier one's values from registers, and what both read is read once.

use crate::joint::Joint;
use crate::pace::Horizons;
use crate::price::{self, Price, Pricer};
use crate::task::{Kind, Task, Tasks};
use crate::{Decision, drop_dead, forward, fuse_statements, owed};
use bise_ir::{Patch, Program, bytes};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

/// So many of a statement's possible partners are priced.
const PARTNERS: usize = 4;
/// So many just before it are among them even if they share nothing, since a launch is saved.
const NEIGHBOURS: usize = 3;
/// In choosing a partner, the cost of each event for which a GPU would hold back the earlier one and all behind it.
const WAITING: f64 = 1e6;

/// How two statements come together.
#[derive(Clone, Copy, PartialEq)]
pub enum Moves {
    /// Nothing stands between them.
    Free,
    /// The later one stores fields that die between them, and that then stay alive.
    PastDeaths,
}

/// Tasks in which two statements have become one.
pub struct Joined {
    pub tasks: Tasks,
    pub position: usize,
    pub apart: [Price; 2],
    pub together: Price,
}

impl Joined {
    pub fn gain(&self) -> f64 {
        self.apart[0].cost + self.apart[1].cost - self.together.cost
    }
}

pub fn run(
    joint: &mut Joint,
    tasks: &mut Tasks,
    moves: Moves,
    horizons: &Horizons,
    pricer: &mut Pricer,
    decisions: &mut Vec<Decision>,
) {
    // For each task, the calls that it is made of. Its events also have those whose values it computes again.
    let mut calls: Vec<_> = tasks.iter().map(|task| joint.calls(task)).collect();
    let before = calls.clone();
    let mut late = 0;
    while late < tasks.len() {
        let mut best: Option<(f64, usize, Joined)> = None;
        for (early, position) in partners(joint, tasks, late, moves, horizons) {
            let Some(trial) = joined(joint, tasks, [early, late], position, horizons, pricer) else { continue };
            let is_eager = [early, late].iter().all(|&one| joint.schedule(&tasks[one]).fuse_calls == 2);
            let is_awaited = position == early && pricer.machine.is_gpu();
            let waits = if is_awaited { tasks[late].ready.saturating_sub(tasks[early].ready) } else { 0 };
            let gain = trial.gain() - WAITING * waits as f64;
            let pays = is_eager || (trial.gain() > 0.0 && price::is_bearable(trial.together, trial.apart));
            if pays && best.as_ref().is_none_or(|(best, ..)| gain > *best) {
                best = Some((gain, early, trial));
            }
        }
        match best {
            Some((_, early, fused)) => {
                let both = [calls.remove(late), calls.remove(early)].concat();
                let events = fused.tasks[fused.position].events.iter().copied();
                calls.insert(fused.position, events.filter(|event| both.contains(event)).collect());
                (*tasks, late) = (fused.tasks, fused.position);
            }
            None => late += 1,
        }
    }
    calls.retain(|calls| calls.len() > 1 && !before.contains(calls));
    let has_grown = |old: &[usize]| calls.iter().any(|new| old.iter().filter(|call| new.contains(call)).count() > 1);
    decisions.retain(|decision| !matches!(decision, Decision::Fused { calls } if has_grown(calls)));
    decisions.splice(0..0, calls.into_iter().map(|calls| Decision::Fused { calls }));
}

/// The bytes that `late` need not read if it runs with `early`.
pub fn shared_bytes(program: &Program, early: &Task, late: &Task) -> u64 {
    let touched = || early.footprint.reads.iter().chain(&early.footprint.writes);
    let common = late.footprint.reads.iter().flat_map(|read| {
        let same = touched().filter(|patch| patch.is_in(read.field, read.slot));
        same.map(|patch| Patch { domain: patch.domain.intersect(&read.domain), ..*read })
    });
    bytes::of(program, &common.collect::<Vec<_>>())
}

/// Earlier statements that can be joined with this one, however far back, each with the position that both would take.
/// They are the last to use one of its fields, and those that share most come first.
fn partners(joint: &Joint, tasks: &[Rc<Task>], late: usize, moves: Moves, horizons: &Horizons) -> Vec<(usize, usize)> {
    let (program, second) = (&joint.program, &tasks[late]);
    let may_fuse = |task: &Task| task.is_statement() && joint.schedule(task).fuse_calls != 0;
    if !may_fuse(second) {
        return Vec::new();
    }
    let fields =
        |task: &Task| Vec::from_iter(task.footprint.reads.iter().chain(&task.footprint.writes).map(|p| p.field));
    let (mut unmet, mut candidates) = (BTreeSet::from_iter(fields(second)), Vec::new());
    for (early, first) in tasks[..late].iter().enumerate().rev().filter(|(_, task)| task.is_statement()) {
        let is_near = candidates.len() < NEIGHBOURS;
        if unmet.is_empty() && !is_near {
            break;
        }
        let met = fields(first).iter().filter(|field| unmet.remove(field)).count();
        candidates.extend((is_near || met > 0).then_some(early));
    }
    candidates.sort_by_cached_key(|&early| Reverse(shared_bytes(program, &tasks[early], second)));
    let placed = |early: usize| {
        let (first, between) = (&tasks[early], &tasks[early + 1..late]);
        // A wait for the next inner step would come at the end of each.
        let horizon = if moves == Moves::Free { horizons.patient(first) } else { horizons.strict(first) };
        if !may_fuse(first) || second.ready > horizon || joint.calls(first) == joint.calls(second) {
            return None;
        }
        // A call that comes after a look is not known before it.
        let mut ahead =
            between.iter().filter(|other| other.is_look() || other.must_precede(second, program)).peekable();
        let position = match moves {
            _ if !between.iter().any(|other| first.must_precede(other, program)) => {
                (moves == Moves::Free).then_some(late - 1)?
            }
            Moves::Free if ahead.peek().is_none() => early,
            Moves::PastDeaths if ahead.peek().is_some() && ahead.all(|other| other.kind == Kind::Death) => early,
            _ => return None,
        };
        can_join(program, first, second).then_some((early, position))
    };
    candidates.into_iter().filter_map(placed).take(PARTNERS).collect()
}

pub fn can_join(program: &Program, first: &Task, second: &Task) -> bool {
    fuse_statements::can_join(program, &first.stores, &second.stores)
        && forward::keeps_bits(program, &first.stores, &second.stores)
}

/// The two can be joined, and can move to `position` among the others.
pub fn joined(
    joint: &mut Joint,
    tasks: &[Rc<Task>],
    [early, late]: [usize; 2],
    position: usize,
    horizons: &Horizons,
    pricer: &mut Pricer,
) -> Option<Joined> {
    let (first, second) = (&tasks[early], &tasks[late]);
    let apart = [pricer.of(joint, first)?, pricer.of(joint, second)?];
    let (heavy, light) = if apart[0].cost >= apart[1].cost { (first, second) } else { (second, first) };
    let stores =
        fuse_statements::join(&mut joint.program, first.with_origins().collect(), second.with_origins().collect());
    let fused = heavy.changed(&joint.program, stores, &light.events)?;
    let mut trial = [&tasks[..early], &tasks[early + 1..late], &tasks[late + 1..]].concat();
    for passed in trial[position..late - 1].iter_mut().filter(|task| task.kind == Kind::Death) {
        *passed = passed.sparing(&joint.program, |field| second.stores.iter().any(|store| store.field == field));
    }
    trial.insert(position, fused);
    if !owed::is_recoverable(joint, &trial, &[&first.origins[..], &second.origins].concat()) {
        return None;
    }
    // What only the second one read is dead now. If all is, a later pass drops the whole.
    let mut trimmed = trial.clone();
    drop_dead::try_to_drop(joint, &mut trimmed, position, &first.outputs(), horizons);
    let tasks = if trimmed.len() == trial.len() { trimmed } else { trial };
    Some(Joined { together: pricer.of(joint, &tasks[position])?, tasks, position, apart })
}

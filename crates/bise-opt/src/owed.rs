//! What is left to do if only some tasks have run, and the sequence goes on otherwise than it was recorded.
//!
//! Each task stores what its recorded statements would have stored. So the rest of those statements can run late,
//! unless their inputs are gone by then.

use crate::area::Area;
use crate::from_memory;
use crate::joint::Joint;
use crate::task::{Task, Tasks};
use bise_ir::footprint::meet;
use bise_ir::{Patch, Store};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// For each recorded task, the one by which all that it stores has been overwritten or has died.
pub fn expiries(recorded: &[Rc<Task>]) -> Vec<usize> {
    let expiry = |(number, task): (usize, &Rc<Task>)| {
        let mut open = Area::of(task.footprint.writes.iter().filter(|_| task.is_statement()));
        let is_last = |&later: &usize| {
            open.remove(recorded[later].overwrites().iter().filter(|_| later > number));
            open.is_empty()
        };
        (number..recorded.len()).find(is_last).unwrap_or(usize::MAX)
    };
    recorded.iter().enumerate().map(expiry).collect()
}

/// A statement that updates a field cannot run again. Some of its stores can still be made from what the others left.
pub fn late_forms(joint: &mut Joint) -> FxHashMap<usize, Rc<Task>> {
    let program = &mut joint.program;
    let form = |(number, task): (usize, &Rc<Task>)| {
        let is_plain = |store: &Store| !store.is_maximum && !program.is_aliased(store.field);
        (task.stores.iter().all(is_plain) && meet(program, &task.footprint.reads, &task.footprint.writes))
            .then_some(())?;
        let stores =
            task.stores.iter().filter_map(|store| Some((from_memory::least(program, &task.stores, store)?, number)));
        let stores = stores.collect();
        Some((number, task.changed(program, stores, &[])?))
    };
    joint.recorded.iter().enumerate().filter_map(form).collect()
}

/// What is left of a recorded statement in its late form, if that has all of `rest`, and reads only what was `made`.
fn late(joint: &Joint, number: usize, rest: &Task, made: &[Patch]) -> Option<Rc<Task>> {
    let form = joint.late_forms.get(&number)?;
    let again = |store: &Store| {
        let holds =
            |late: &&Store| (late.field, late.slot) == (store.field, store.slot) && late.domain.meets(&store.domain);
        Some((Store { value: form.stores.iter().find(holds)?.value, ..store.clone() }, number))
    };
    let late = form.changed(&joint.program, rest.stores.iter().map(again).collect::<Option<_>>()?, &[])?;
    let mut unmade = Area::of(&joint.recorded[number].footprint.writes);
    unmade.remove(made);
    (!unmade.meets(&joint.program, &late.footprint.reads)).then_some(late)
}

/// The recorded stores up to event `last` that `done` lacks, if making them now gives what they would have given.
pub fn after(joint: &Joint, done: &[Rc<Task>], last: usize) -> Option<Tasks> {
    with_missing(joint, done, last).map(|(owed, _)| owed)
}

/// With the points that `done` lacks of each recorded task until then.
fn with_missing(joint: &Joint, done: &[Rc<Task>], last: usize) -> Option<(Tasks, Vec<i64>)> {
    let (program, count) = (&joint.program, joint.recorded.partition_point(|task| task.ready <= last));
    let (mut missing, mut made) = (joint.points[..count].to_vec(), Vec::new());
    let first_temporary = joint.first_temporary();
    for task in done {
        for ((store, &origin), points) in task.stores.iter().zip(&task.origins).zip(task.points()) {
            if store.field < first_temporary {
                missing[origin] -= points;
                made.push((origin, store));
            }
        }
    }
    made.sort_by_key(|&(origin, _)| origin);
    // For each recorded task, the last one that may read what is missing of it or of those before it.
    let furthest = (0..count).scan(None, |furthest, number| {
        *furthest = (missing[number] != 0).then_some(joint.expiries[number]).max(*furthest);
        Some(*furthest)
    });
    let furthest: Vec<_> = furthest.collect();

    // Going backwards: what nothing needs, what later statements have written, and what looks have seen.
    let (mut dead, mut written, mut seen) = (Area::default(), Area::default(), Area::default());
    let (mut owed, mut first_owed, mut number) = (Vec::new(), count, count);
    while number > 0 && furthest[number - 1] >= Some(first_owed) {
        number -= 1;
        let task = &joint.recorded[number];
        let own = made.split_off(made.partition_point(|&(origin, _)| origin < number));
        let own: Vec<_> = own.into_iter().map(|(_, store)| Patch::of(store)).collect();
        let needed = |store: &Store| {
            let made = own.iter().filter(|patch| patch.is_in(store.field, store.slot)).map(|patch| &patch.domain);
            store.domain.outside(made.chain(dead.boxes(store.field, store.slot)))
        };
        let rest =
            if missing[number] != 0 && joint.expiries[number] >= first_owed { task.cut(program, needed) } else { None };
        dead.add(task.overwrites());
        if task.is_look() {
            seen.add(&task.footprint.writes);
            dead.remove_shared(program, &task.footprint.reads);
        }
        let Some(rest) = rest else {
            written.add(&own);
            continue;
        };
        let is_outdated = meet(program, &own, &rest.footprint.reads);
        let rest = if is_outdated { late(joint, number, &rest, &own)? } else { rest };
        let touched = || rest.footprint.reads.iter().chain(&rest.footprint.writes);
        if written.meets(program, touched())
            || seen.meets(program, touched())
            || meet(program, &own, &rest.footprint.writes)
        {
            return None;
        }
        written.add(&own);
        dead.remove_shared(program, &rest.footprint.reads);
        dead.add(own.iter().filter(|_| is_outdated));
        first_owed = number;
        owed.push(rest);
    }
    owed.reverse();
    Some((owed, missing))
}

/// Whether every look still finds the tasks before it in a state from which the recorded calls can be completed, after a
/// change to the stores that come from `origins`.
pub fn is_recoverable(joint: &Joint, tasks: &[Rc<Task>], origins: &[usize]) -> bool {
    let Some(&first) = origins.iter().min() else { return true };
    let is_later = |(_, task): &(usize, &Rc<Task>)| task.is_look() && task.ready >= joint.recorded[first].ready;
    for (position, look) in tasks.iter().enumerate().filter(is_later) {
        let Some((owed, missing)) = with_missing(joint, &tasks[..position], look.ready) else { return false };
        // What is not owed here is not owed at any later look either.
        let first_owed = owed.first().map_or(missing.len(), |task| task.origins[0]);
        let is_settled =
            |&origin: &usize| origin < first_owed && (missing[origin] == 0 || joint.expiries[origin] < first_owed);
        if origins.iter().all(is_settled) {
            break;
        }
    }
    true
}

//! What is left to do if only some tasks have run, and the sequence goes on otherwise than it was recorded.
//!
//! Each task stores what its recorded statements would have stored. So the rest of those statements can run late,
//! unless their inputs are gone by then.

use crate::joint::Joint;
use crate::task::Task;
use bise_ir::Store;
use bise_ir::footprint::{Patch, meet, outside};

/// The recorded stores up to event `last` that `done` lacks, if making them now gives what they would have given.
pub fn after(joint: &Joint, done: &[Task], last: usize) -> Option<Vec<Task>> {
    let program = &joint.program;
    let mut made: Vec<Vec<Patch>> = vec![Vec::new(); joint.recorded.len()];
    for task in done {
        task.stores.iter().zip(&task.origins).for_each(|(store, &origin)| made[origin].push(Patch::of(store)));
    }
    // Going backwards: what later statements have written, what looks have seen, and what owed statements read.
    let (mut written, mut seen, mut read, mut owed) = (Vec::new(), Vec::new(), Vec::<Patch>::new(), Vec::new());
    for (number, task) in joint.recorded.iter().enumerate().rev().filter(|(_, task)| task.ready() <= last) {
        if task.is_look() {
            seen.extend_from_slice(&task.footprint.writes);
            continue;
        }
        let missing = task.cut(|store| outside(store, &made[number]));
        let patches: Vec<_> = missing.iter().map(|(store, _)| Patch::of(store)).collect();
        // A store that has been overwritten is not made any more, so nothing that is owed may need it.
        let is_lost = |patch: &Patch| {
            let mut over = written.iter().filter(|later| patch.meets(later, program));
            over.any(|later: &Patch| {
                let lost = [Patch { domain: patch.domain.intersect(&later.domain), ..*patch }];
                later.field != patch.field || meet(program, &lost, &read)
            })
        };
        if patches.iter().any(is_lost) {
            return None;
        }
        let stores = missing.into_iter().flat_map(|(store, origin)| {
            outside(&store, &written).into_iter().map(move |domain| (Store { domain, ..store }, origin))
        });
        let stores = stores.collect();
        written.append(&mut made[number]);
        let Some(rest) = task.changed(program, stores, &[]) else { continue };
        let (reads, writes) = (&rest.footprint.reads, &rest.footprint.writes);
        let is_shared =
            |write: &Patch| program.is_aliased(write.field) && written.iter().any(|later| write.meets(later, program));
        if meet(program, reads, &written)
            || meet(program, reads, &seen)
            || meet(program, writes, &seen)
            || writes.iter().any(is_shared)
        {
            return None;
        }
        read.extend_from_slice(reads);
        owed.insert(0, rest);
    }
    Some(owed)
}

/// Whether every look finds the tasks before it in a state from which the recorded calls can be completed.
pub fn is_recoverable(joint: &Joint, tasks: &[Task]) -> bool {
    let mut looks = tasks.iter().enumerate().filter(|(_, task)| task.is_look());
    looks.all(|(position, look)| after(joint, &tasks[..position], look.ready()).is_some())
}

//! Cuts out of each store what nothing reads before it is overwritten, or before the end if its field is dead then.

use crate::joint::Joint;
use crate::owed;
use crate::task::Task;
use bise_ir::footprint::{Patch, outside};
use bise_ir::{Domain, Store};

/// A store is cut into at most this many boxes.
const MOST_BOXES: usize = 8;
/// A smaller share of a store is not worth another kernel.
const LEAST_SHARE: f64 = 0.25;

pub fn run(joint: &Joint, tasks: &mut Vec<Task>) {
    let program = &joint.program;
    let mut dead: Vec<Patch> = joint.dead.iter().flat_map(|&field| Patch::whole(program, field)).collect();
    for position in (0..tasks.len()).rev() {
        let task = tasks[position].clone();
        let mut kept = Some(task.clone());
        let mut fields: Vec<_> = task.stores.iter().map(|store| store.field).collect();
        fields.dedup();
        for field in fields.into_iter().filter(|_| joint.schedule(&task).drop_dead != 0) {
            let Some(now) = &kept else { break };
            let stores = now.cut(|store| if store.field == field { alive(store, &dead) } else { whole(store) });
            if stores.iter().map(|(store, _)| store).eq(&now.stores) {
                continue;
            }
            let (less, mut trial) = (now.changed(program, stores, &[]), tasks.clone());
            trial.splice(position..=position, less.clone());
            if owed::is_recoverable(joint, &trial) {
                (*tasks, kept) = (trial, less);
            }
        }
        // What was dropped is dead already.
        let Some(task) = kept else { continue };
        dead.extend(task.stores.iter().map(Patch::of));
        for read in &task.footprint.reads {
            let unread = |patch: Patch| {
                let rest = match patch.meets(read, program) {
                    false => vec![patch.domain.clone()],
                    true if patch.field == read.field => patch.domain.subtract(&read.domain),
                    true => Vec::new(),
                };
                rest.into_iter().map(move |domain| Patch { domain, ..patch })
            };
            if dead.iter().any(|patch| patch.meets(read, program)) {
                dead = dead.into_iter().flat_map(unread).collect();
            }
        }
    }
}

fn whole(store: &Store) -> Vec<Domain> {
    vec![store.domain.clone()]
}

fn alive(store: &Store, dead: &[Patch]) -> Vec<Domain> {
    let rest = outside(store, dead);
    let share = rest.iter().map(Domain::volume).sum::<i64>() as f64 / store.domain.volume() as f64;
    if rest.len() > MOST_BOXES || share > 1.0 - LEAST_SHARE { whole(store) } else { rest }
}

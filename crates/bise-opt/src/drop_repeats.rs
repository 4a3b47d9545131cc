//! Drops a recorded statement whose values an earlier one has left in the same memory.
//!
//! Equal nodes are one node, so two statements compute the same if their stores are equal and their inputs unchanged.

use crate::Decision;
use crate::joint::Joint;
use crate::task::{Kind, Task};
use bise_ir::footprint::meet;
use rustc_hash::FxHashMap;

pub fn run(joint: &mut Joint, decisions: &mut Vec<Decision>) {
    let mut last = FxHashMap::default();
    for late in 0..joint.recorded.len() {
        let task = joint.recorded[late].clone();
        if !task.is_statement() || joint.schedule(&task).drop_repeats == 0 {
            continue;
        }
        let Some(early) = last.insert(task.stores.clone(), late) else { continue };
        let (program, own) = (&joint.program, &task.footprint);
        let disturbs = |other: &Task| {
            let writes = &other.footprint.writes;
            other.kind != Kind::Death && (meet(program, writes, &own.reads) || meet(program, writes, &own.writes))
        };
        let between = &mut joint.recorded[early + 1..late];
        if meet(program, &own.writes, &own.reads) || between.iter().any(|other| disturbs(other)) {
            continue;
        }
        // The earlier values are needed after all.
        for death in between.iter_mut().filter(|other| other.kind == Kind::Death) {
            let is_needed =
                |field| own.writes.iter().any(|write| write.field == field || program.overlap(write.field, field));
            *death = death.sparing(program, is_needed);
        }
        // It keeps its place, since statements are known by theirs.
        joint.recorded[late] = Task::on(Kind::Death, program, [], task.ready);
        decisions.push(Decision::Repeated { call: task.ready });
    }
    decisions.dedup();
}

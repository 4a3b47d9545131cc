//! Gives a statement that updates a field from other points of it a temporary to read, in place of a copy.

use crate::joint::Joint;
use crate::pace::Horizons;
use crate::task::{Task, Tasks};
use crate::{owed, rename};
use bise_ir::{FieldId, Node, Program};

pub fn run(joint: &mut Joint, tasks: &mut Tasks, horizons: &Horizons) {
    for update in 0..tasks.len() {
        if !tasks[update].is_statement() || joint.schedule(&tasks[update]).batch_calls == 0 {
            continue;
        }
        for field in updated_from_elsewhere(&joint.program, &tasks[update]) {
            let writes = |task: &Task| task.footprint.writes.iter().any(|write| write.field == field);
            let Some(writer) = tasks[..update].iter().rposition(|task| writes(task)) else { continue };
            let mut trial = tasks.clone();
            // Lives that overlapped in a chain would make one launch of the whole sequence.
            let alive = &rename::bytes_alive(joint, tasks)[writer + 1..=update];
            if tasks[writer].is_statement()
                && alive.iter().all(|&bytes| (bytes == 0) == (alive[0] == 0))
                && tasks[writer].events != tasks[update].events
                && rename::run(joint, &mut trial, writer, field).is_some()
                && copies_little(&tasks[writer], &trial[writer], field)
                && rename::fits(joint, &trial, horizons)
                && owed::is_recoverable(joint, &trial, &tasks[writer].origins)
            {
                *tasks = trial;
            }
        }
    }
}

/// A writer copies the points that it used to leave alone. If those are most, the update's own copy costs no more.
fn copies_little(before: &Task, after: &Task, field: FieldId) -> bool {
    let own = before.stores.iter().filter(|store| store.field == field).map(|store| store.domain.volume());
    after.points().iter().sum::<i64>() - before.points().iter().sum::<i64>() <= own.sum()
}

fn updated_from_elsewhere(program: &Program, task: &Task) -> Vec<FieldId> {
    let graph = &program.graph;
    let nodes = graph.reachable(task.stores.iter().map(|store| store.value));
    let moved =
        graph.reachable(nodes.into_iter().filter(|&id| matches!(graph[id], Node::Shift { .. } | Node::At { .. })));
    let is_read =
        |field: &FieldId| moved.iter().any(|&id| matches!(graph[id], Node::Load { field: own, .. } if own == *field));
    task.outputs().into_iter().filter(is_read).collect()
}

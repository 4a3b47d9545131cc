//! Decides when tasks are launched, and which of them may run side by side.
//!
//! A look needs the tasks before it. A GPU also gets work ahead of that, or it would wait while the calls are recorded.

use crate::joint::Joint;
use crate::send_ahead::is_send;
use crate::task::Task;
use crate::{Event, Sequence, Stage, Unit, owed, rename};
use bise_machine::Machine;
use std::rc::Rc;

/// A look is followed by work on the host, which takes about as long as so many calls.
const CALLS_IN_A_LOOK: u64 = 2;
/// If what a launch would owe cannot be made later, so many shorter ones are tried.
const SHORTER_LAUNCHES: usize = 12;
/// Units run side by side only within runs of so many, so that ordering them takes linear time.
const SIDE_BY_SIDE: usize = 64;

/// No stage is launched before the event `earliest`.
pub fn run(joint: &Joint, tasks: &[Rc<Task>], machine: &Machine, earliest: usize) -> Vec<Stage> {
    let events = &joint.sequence.events;
    let mut before = vec![0];
    tasks.iter().for_each(|task| before.push(before[before.len() - 1] + task.bytes(&joint.program)));
    // Temporaries do not outlive a launch.
    let temporaries = rename::bytes_alive(joint, tasks);
    // The backlog is the work that a GPU has left, if it was idle at the start.
    let (mut stages, mut start, mut end, mut backlog, mut pace) = (Vec::new(), 0, 0, 0u64, 0);
    for (after, event) in events.iter().enumerate() {
        end += tasks[end..].iter().take_while(|task| task.ready <= after).count();
        let ends: Vec<_> = match event {
            Event::Look(_) => {
                vec![start + tasks[start..end].iter().position(|task| task.is_look()).map_or(0, |at| at + 1)]
            }
            Event::Call(call) => {
                pace = call.schedule.pace();
                backlog = backlog.saturating_sub(pace);
                // The events until more is ready. There are none if a look or the return comes next.
                let next = tasks[end..].iter().find(|task| task.is_statement() || task.is_look());
                let wait = next.map_or(0, |next| next.ready.saturating_sub(usize::from(next.is_look()) + after) as u64);
                let runs_dry = wait > 0 && (pace == 0 || backlog < (wait + 1) * pace);
                let is_due = machine.is_gpu() && after >= earliest && runs_dry;
                // A launch takes the host as long as a quick call. Any work is better than none for a GPU that has had none.
                let least = if stages.is_empty() { pace / 10 } else { pace * 2 / 5 };
                let large = (start..=end).rev().take_while(|&end| is_due && before[end] - before[start] > least);
                large.filter(|&end| temporaries[end] == 0).take(SHORTER_LAUNCHES).collect()
            }
        };
        if let Some((end, owed)) =
            ends.into_iter().find_map(|end| Some((end, owed::after(joint, &tasks[..end], after)?)))
        {
            stages.push(stage(joint, machine, &tasks[start..end], after, &owed));
            (start, backlog) = (end, backlog + before[end] - before[start]);
        }
        if matches!(event, Event::Look(_)) {
            // After a send the host waits for the GPU, since the messages cannot leave before they are packed.
            let is_awaited =
                after.checked_sub(1).and_then(|last| joint.sequence.call(last)).is_some_and(|call| is_send(call));
            backlog = if is_awaited { 0 } else { backlog.saturating_sub(CALLS_IN_A_LOOK * pace) };
        }
    }
    stages.push(stage(joint, machine, &tasks[start..], events.len(), &[]));
    stages
}

fn stage(joint: &Joint, machine: &Machine, tasks: &[Rc<Task>], after: usize, owed: &[Rc<Task>]) -> Stage {
    let (program, groups) = (&joint.program, groups(joint, tasks));
    // Two statements that each move more bytes fill a GPU by themselves, and would only evict each other's data.
    let is_large = |task: &Rc<Task>| task.bytes(program) > machine.cache_bytes * 16 / 25;
    let large: Vec<_> = groups.iter().map(|(_, tasks)| tasks.iter().any(is_large)).collect();
    let conflict = |a: &[Rc<Task>], b: &[Rc<Task>]| a.iter().any(|a| b.iter().any(|b| a.must_precede(b, program)));
    let must_follow = |late: usize| {
        // Every so many units, one follows all before it, and all later ones follow that.
        let fence = late.saturating_sub(1) / SIDE_BY_SIDE * SIDE_BY_SIDE;
        let is_fenced = |early: usize| late.is_multiple_of(SIDE_BY_SIDE) || (early == fence && fence > 0);
        let follows = |&early: &usize| {
            is_fenced(early) || (large[early] && large[late]) || conflict(groups[early].1, groups[late].1)
        };
        (fence..late).filter(follows).collect()
    };
    let dependencies = (0..groups.len()).map(must_follow).collect();
    let units = |groups: Vec<(Unit, _)>| groups.into_iter().map(|(unit, _)| unit).collect();
    Stage { after, units: units(groups), dependencies, owed: units(self::groups(joint, owed)) }
}

/// The units, each with its tasks. A call whose statements are all unchanged and together stays as it is.
fn groups<'a>(joint: &Joint, tasks: &'a [Rc<Task>]) -> Vec<(Unit, &'a [Rc<Task>])> {
    let is_recorded = |task: &Task| task.is_statement() && !task.is_changed;
    let mut groups = Vec::new();
    for run in tasks.chunk_by(|a, b| is_recorded(a) && is_recorded(b) && a.events == b.events) {
        match &run[0] {
            task if !task.is_statement() => {}
            task if is_recorded(task) && run.len() == joint.statements[task.ready] => {
                groups.push((Unit { calls: task.events.clone(), ..joint.call(task).clone() }, run));
            }
            _ => groups.extend(run.chunks(1).map(|one| (joint.unit(&one[0]), one))),
        }
    }
    groups
}

/// Each call as it is, after the one before.
pub fn plain(sequence: &Sequence) -> Vec<Stage> {
    let (mut stages, mut units) = (Vec::new(), Vec::new());
    for after in 0..=sequence.events.len() {
        if let Some(Event::Call(unit)) = sequence.events.get(after) {
            units.push(Unit { calls: vec![after], ..(**unit).clone() });
            continue;
        }
        let dependencies = (0..units.len()).map(|unit| Vec::from_iter(unit.checked_sub(1))).collect();
        stages.push(Stage { after, units: std::mem::take(&mut units), dependencies, owed: Vec::new() });
    }
    stages
}

//! Decides when tasks are launched, and which of them may run side by side.
//!
//! A look needs the tasks before it. A GPU also gets work ahead of that, or it would wait while the calls are recorded.

use crate::joint::Joint;
use crate::task::Task;
use crate::{Event, Sequence, Stage, Unit, owed};
use bise_machine::Machine;

/// A look is followed by work on the host, which takes about as long as so many calls.
const CALLS_IN_A_LOOK: u64 = 2;

/// No stage is launched before the event `earliest`.
pub fn run(joint: &Joint, tasks: &[Task], machine: &Machine, earliest: usize) -> Vec<Stage> {
    let events = &joint.sequence.events;
    let bytes = |tasks: &[Task]| -> u64 {
        tasks.iter().filter(|task| !task.is_look()).map(|task| task.footprint.bytes(&joint.program)).sum()
    };
    // The backlog is the work that a GPU has left, if it was idle at the start.
    let (mut stages, mut start, mut backlog, mut pace) = (Vec::new(), 0, 0u64, 0);
    for (after, event) in events.iter().enumerate() {
        let end = start + tasks[start..].iter().take_while(|task| task.ready() <= after).count();
        let ready = bytes(&tasks[start..end]);
        let is_due = match event {
            Event::Look(_) => true,
            Event::Call(call) => {
                pace = u64::from(call.schedule.head_start) * 1_000_000;
                backlog = backlog.saturating_sub(pace);
                // The events until more is ready. There are none if a look or the return comes next.
                let wait = tasks.get(end).map_or(0, |next| (next.ready() - usize::from(next.is_look()) - after) as u64);
                let runs_dry = wait > 0 && ready > pace && (pace == 0 || backlog < (wait + 1) * pace);
                machine.is_gpu() && after >= earliest && runs_dry
            }
        };
        if let Some(owed) = is_due.then(|| owed::after(joint, &tasks[..end], after)).flatten() {
            stages.push(stage(joint, machine, &tasks[start..end], after, &owed));
            (start, backlog) = (end, backlog + ready);
        }
        if matches!(event, Event::Look(_)) {
            backlog = backlog.saturating_sub(CALLS_IN_A_LOOK * pace);
        }
    }
    stages.push(stage(joint, machine, &tasks[start..], events.len(), &[]));
    stages
}

fn stage(joint: &Joint, machine: &Machine, tasks: &[Task], after: usize, owed: &[Task]) -> Stage {
    let groups = groups(joint, tasks);
    // Two statements that each move more bytes fill a GPU by themselves, and would only evict each other's data.
    let is_large = |task: &Task| task.footprint.bytes(&joint.program) > machine.cache_bytes * 16 / 25;
    let large: Vec<_> = groups.iter().map(|(_, tasks)| tasks.iter().any(is_large)).collect();
    let conflict = |a: &[Task], b: &[Task]| {
        a.iter().any(|a| b.iter().any(|b| a.footprint.conflicts(&b.footprint, &joint.program)))
    };
    let must_follow = |late: usize| {
        let follows = |&early: &usize| (large[early] && large[late]) || conflict(groups[early].1, groups[late].1);
        (0..late).filter(follows).collect()
    };
    let dependencies = (0..groups.len()).map(must_follow).collect();
    let units = groups.into_iter().map(|(unit, _)| unit).collect();
    Stage { after, units, dependencies, owed: owed.iter().map(|task| joint.unit(task)).collect() }
}

/// The units, each with its tasks. A call whose statements are all unchanged and together stays as it is.
fn groups<'a>(joint: &Joint, tasks: &'a [Task]) -> Vec<(Unit, &'a [Task])> {
    let mut groups = Vec::new();
    for run in tasks.chunk_by(|a, b| !a.is_changed && !b.is_changed && a.events == b.events) {
        let recorded = joint.recorded.iter().filter(|task| task.events == run[0].events).count();
        match &run[0] {
            task if task.is_look() => {}
            task if !task.is_changed && run.len() == recorded => {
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
        let dependencies = (0..units.len()).map(|unit| (0..unit).collect()).collect();
        stages.push(Stage { after, units: std::mem::take(&mut units), dependencies, owed: Vec::new() });
    }
    stages
}

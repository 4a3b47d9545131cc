//! Decides when tasks are launched, and which of them may run side by side.
//!
//! A look needs the tasks before it. A GPU also gets work ahead of that, or it would wait while the calls are recorded.

use crate::joint::Joint;
use crate::task::Task;
use crate::{Event, Sequence, Stage, Unit, owed};
use bise_plan::Target;

/// Two statements that each move more bytes fill a GPU by themselves, and would only evict each other's data.
const LARGE_BYTES: u64 = 32 << 20;

/// No stage is launched before the event `earliest`.
pub fn run(joint: &Joint, tasks: &[Task], target: Target, earliest: usize) -> Vec<Stage> {
    let (mut stages, mut start, mut launched) = (Vec::new(), 0, 0);
    let bytes = |tasks: &[Task]| -> u64 {
        tasks.iter().filter(|task| !task.is_look()).map(|task| task.footprint.bytes(&joint.program)).sum()
    };
    let last = joint.sequence.events.len();
    for (after, event) in joint.sequence.events.iter().enumerate() {
        let end = start + tasks[start..].iter().take_while(|task| task.ready() <= after).count();
        // Each head start is as long as all work before it, which leaves the host the time to record the next.
        let is_due = match event {
            Event::Look(_) => true,
            Event::Call(call) => {
                let least = (u64::from(call.schedule.head_start) * 1_000_000).max(1);
                let is_last = !matches!(joint.sequence.events.get(after + 1), Some(Event::Call(_)));
                let needed = if call.schedule.head_start == 0 { least } else { least.max(launched) };
                target == Target::Gpu && after >= earliest && !is_last && bytes(&tasks[start..end]) >= needed
            }
        };
        if let Some(owed) = is_due.then(|| owed::after(joint, &tasks[..end], after)).flatten() {
            stages.push(stage(joint, &tasks[start..end], after, &owed));
            (start, launched) = (end, launched + bytes(&tasks[start..end]));
        }
    }
    stages.push(stage(joint, &tasks[start..], last, &[]));
    stages
}

fn stage(joint: &Joint, tasks: &[Task], after: usize, owed: &[Task]) -> Stage {
    let groups = groups(joint, tasks);
    let is_large = |task: &Task| task.footprint.bytes(&joint.program) > LARGE_BYTES;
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

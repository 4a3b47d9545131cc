//! The passes over a sequence, in order.

use crate::footprint::{self, Patch};
use crate::joint::Joint;
use crate::price::Pricer;
use crate::task::Task;
use crate::{Decision, Planned, Prices, Sequence, drop_dead, fuse, recompute, stages};
use bise_ir::{Result, error, verify};
use bise_plan::Machine;

/// No stage is launched before the event `earliest`, and there is no look before it.
pub fn plan(sequence: &Sequence, machine: &Machine, earliest: usize, prices: &mut Prices) -> Result<Planned> {
    let Some(mut joint) = Joint::new(sequence) else {
        return Ok(Planned { stages: stages::plain(sequence), decisions: Vec::new() });
    };
    let (mut tasks, mut decisions, pricer) =
        (joint.recorded.clone(), Vec::new(), &mut Pricer { known: prices, machine: *machine });
    // First, so that no dead store weighs on a price or keeps two statements apart.
    drop_dead::run(&joint, &mut tasks);
    fuse::run(&mut joint, &mut tasks, pricer);
    let fused = tasks.iter().map(|task| joint.calls(task)).filter(|calls| calls.len() > 1);
    decisions.extend(fused.map(|calls| Decision::Fused { calls }));
    // A store whose readers are all in its own statement now may be dead.
    drop_dead::run(&joint, &mut tasks);
    // After fusion, which does the same for less where it can.
    recompute::run(&mut joint, &mut tasks, pricer, &mut decisions);

    let stages = stages::run(&joint, &tasks, machine, earliest);
    for unit in stages.iter().flat_map(|stage| stage.units.iter().chain(&stage.owed)) {
        verify(&unit.program)
            .map_err(|fault| error!("internal error in the plan for {}: {fault}", unit.program.name))?;
    }
    if stages.iter().filter(|stage| stage.after < sequence.events.len() && sequence.call(stage.after).is_none()).count()
        != tasks.iter().filter(|task| task.is_look()).count()
    {
        return Err(error!("internal error: a whole step's plan leaves a look without its work"));
    }
    decisions.extend(dropped(&joint, &tasks));
    Ok(Planned { stages, decisions })
}

fn dropped(joint: &Joint, tasks: &[Task]) -> Vec<Decision> {
    let made: Vec<_> = tasks.iter().flat_map(Task::with_origins).collect();
    let mut decisions = Vec::new();
    for (origin, task) in joint.recorded.iter().enumerate() {
        let fields: std::collections::BTreeSet<_> = task.stores.iter().map(|store| store.field).collect();
        for field in fields {
            let bytes = |stores: &[(bise_ir::Store, usize)]| {
                let own = stores.iter().filter(|(store, own)| (store.field, *own) == (field, origin));
                footprint::bytes(&joint.program, &own.map(|(store, _)| Patch::of(store)).collect::<Vec<_>>())
            };
            let bytes = bytes(&task.with_origins().collect::<Vec<_>>()) - bytes(&made);
            let mut later = joint.recorded[origin + 1..].iter().flat_map(|task| &task.stores);
            let is_scratch = joint.dead.contains(&field) && !later.any(|store| store.field == field);
            let (call, field) = joint.source(origin, field);
            decisions.extend((bytes > 0).then_some(Decision::Dropped { call, field, bytes, is_scratch }));
        }
    }
    decisions
}

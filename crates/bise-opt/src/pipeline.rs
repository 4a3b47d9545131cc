//! The passes, in order: first those within each call, then those across calls.

use crate::joint::Joint;
use crate::task::Task;
use crate::{Decision, Planned, Pricer, Schedule, Sequence, stages};
use crate::{cheap_powers, drop_dead, drop_unchanged, drop_unread_state, drop_unused_loads};
use crate::{fuse_calls, fuse_statements, recompute};
use bise_ir::{Patch, Program, Result, bytes, error, verify};

type Pass = fn(&mut Program, &Schedule);

/// It runs first, before any pass that could make an exponent constant, so that no other option changes its bits. A
/// sequence leaves it to its units, since it must run once.
const ROUNDING: (&str, Pass) = ("cheap_powers", cheap_powers::run);

/// These change no bit.
const WITHIN_A_CALL: [(&str, Pass); 4] = [
    ("drop_unused_loads", drop_unused_loads::run),
    ("drop_unread_state", drop_unread_state::run),
    // Early, so that fusion does not forward, or stop at, a store that changes nothing.
    ("drop_unchanged", drop_unchanged::run),
    // Afterwards each statement is a phase: its stores are disjoint, and it is planned as a whole.
    ("fuse_statements", fuse_statements::run),
];

pub fn call_passes() -> impl Iterator<Item = &'static str> {
    [ROUNDING].into_iter().chain(WITHIN_A_CALL).map(|(name, _)| name)
}

/// The program whose bits a plan with this schedule gives.
pub fn as_rounded(mut program: Program, schedule: &Schedule) -> Program {
    ROUNDING.1(&mut program, schedule);
    program
}

/// A sequence of one verified call. Shows `watch` the program after each pass.
pub fn optimise_call(
    program: &mut Program,
    schedule: &Schedule,
    mut watch: impl FnMut(&'static str, &Program),
) -> Result<()> {
    for (name, pass) in [ROUNDING].into_iter().chain(WITHIN_A_CALL) {
        pass(program, schedule);
        verify(program).map_err(|fault| error!("internal error after the pass '{name}': {fault}"))?;
        watch(name, program);
    }
    Ok(())
}

/// No stage is launched before the event `earliest`, and there is no look before it.
pub fn optimise_sequence(sequence: &Sequence, earliest: usize, pricer: &mut Pricer) -> Result<Planned> {
    let within =
        |call: &mut Program, schedule: &Schedule| WITHIN_A_CALL.iter().for_each(|(_, pass)| pass(call, schedule));
    let Some(mut joint) = Joint::new(sequence, within) else {
        return Ok(Planned { stages: stages::plain(sequence), decisions: Vec::new() });
    };
    let (mut tasks, mut decisions) = (joint.recorded.clone(), Vec::new());
    // First, so that no dead store weighs on a price or keeps two statements apart.
    drop_dead::run(&joint, &mut tasks);
    fuse_calls::run(&mut joint, &mut tasks, pricer);
    let fused = tasks.iter().map(|task| joint.calls(task)).filter(|calls| calls.len() > 1);
    decisions.extend(fused.map(|calls| Decision::Fused { calls }));
    // A store whose readers are all in its own statement now may be dead.
    drop_dead::run(&joint, &mut tasks);
    // After fusion, which does the same for less where it can.
    recompute::run(&mut joint, &mut tasks, pricer, &mut decisions);

    let stages = stages::run(&joint, &tasks, &pricer.machine, earliest);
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
                bytes::of(&joint.program, &own.map(|(store, _)| Patch::of(store)).collect::<Vec<_>>())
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

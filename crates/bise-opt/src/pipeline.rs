//! The passes, in order: first those within each call, then those across calls.

use crate::fuse_calls::Moves;
use crate::joint::Joint;
use crate::pace::Horizons;
use crate::recompute::Values;
use crate::task::{Kind, Task};
use crate::{Decision, Planned, Pricer, Schedule, Sequence, stages};
use crate::{
    batch_calls, drop_repeats, fuse_calls, fuse_statements, owed, recompute, rename, send_ahead, separate_updates,
    share_values,
};
use crate::{cheap_powers, drop_dead, drop_unchanged, drop_unread_state, drop_unused_loads};
use bise_ir::{Patch, Program, Result, bytes, error, verify};
use std::collections::BTreeMap;
use std::rc::Rc;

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
    let mut decisions = Vec::new();
    // First, while the repeated statements are whole. It changes what counts as recorded.
    drop_repeats::run(&mut joint, &mut decisions);
    joint.points = joint.recorded.iter().map(|task| task.points().iter().sum()).collect();
    joint.expiries = owed::expiries(&joint.recorded);
    joint.late_forms = owed::late_forms(&mut joint);
    let mut tasks = joint.recorded.clone();
    let horizons = &Horizons::of(&joint, &tasks, &pricer.machine);
    // Before fusion, which would make statements that are alike differ.
    share_values::run(&mut joint, &mut tasks, horizons, &mut decisions);
    // Early, so that no dead store weighs on a price or keeps two statements apart.
    drop_dead::run(&joint, &mut tasks, horizons);
    // Fusion does not reach these readers, and would make them too large for it, or move them past the values' inputs.
    recompute::run(&mut joint, &mut tasks, Values::Gathered, horizons, pricer, &mut decisions);
    drop_dead::run(&joint, &mut tasks, horizons);
    fuse_calls::run(&mut joint, &mut tasks, Moves::Free, horizons, pricer, &mut decisions);
    // A store whose readers are all in its own statement now may be dead.
    drop_dead::run(&joint, &mut tasks, horizons);
    // After fusion, which does the same for less where it can.
    recompute::run(&mut joint, &mut tasks, Values::All, horizons, pricer, &mut decisions);
    drop_dead::run(&joint, &mut tasks, horizons);
    // After recomputing, which drops fewer stores once they have joined a larger statement.
    fuse_calls::run(&mut joint, &mut tasks, Moves::PastDeaths, horizons, pricer, &mut decisions);
    drop_dead::run(&joint, &mut tasks, horizons);
    // After those, so that it keeps no statements apart, and a fused one runs while the messages travel.
    send_ahead::run(&mut joint, &mut tasks, pricer);
    let horizons = &Horizons::of(&joint, &tasks, &pricer.machine);
    // Before batches take the memory for temporaries, with which they gain less.
    separate_updates::run(&mut joint, &mut tasks, horizons);
    // Last, since registers gain more between a value and its readers.
    batch_calls::run(&mut joint, &mut tasks, horizons, pricer, &mut decisions);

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
    if tasks.iter().zip(rename::bytes_alive(&joint, &tasks)).any(|(task, bytes)| task.is_look() && bytes > 0) {
        return Err(error!("internal error: a whole step's plan keeps a temporary past a look"));
    }
    decisions.extend(dropped(&joint, &tasks));
    Ok(Planned { stages, decisions })
}

fn dropped(joint: &Joint, tasks: &[Rc<Task>]) -> Vec<Decision> {
    // By origin and field: what was recorded, and what is made.
    let mut stored: BTreeMap<_, [Vec<Patch>; 2]> = BTreeMap::new();
    for (side, tasks) in [&joint.recorded[..], tasks].into_iter().enumerate() {
        for (store, origin) in tasks.iter().flat_map(|task| task.with_origins()) {
            let field = joint.home(store.field);
            stored.entry((origin, field)).or_default()[side].push(Patch { field, ..Patch::of(&store) });
        }
    }
    let decision = |((origin, field), sides): ((usize, _), [Vec<Patch>; 2])| {
        let [recorded, made] = sides.map(|patches| bytes::of(&joint.program, &patches));
        let bytes = recorded.checked_sub(made).filter(|&bytes| bytes > 0)?;
        let next =
            joint.recorded[origin + 1..].iter().find(|task| task.overwrites().iter().any(|write| write.field == field));
        let (call, field) = joint.source(origin, field);
        Some(Decision::Dropped { call, field, bytes, is_scratch: next.is_some_and(|task| task.kind == Kind::Death) })
    };
    stored.into_iter().filter_map(decision).collect()
}

//! The planner's passes, in order.

use crate::context::Context;
use crate::{Machine, Part, Plan, Price, Schedule};
use crate::{
    cheap_powers, choose_loops, cost, cover_arms, drop_unchanged, drop_unread_state, fuse_statements, inline_gathers,
    scratch, separate_light, shape, unused_loads,
};
use bise_ir::{FieldId, Program, Result, demand, error, verify};
use std::collections::BTreeMap;

type Pass = fn(&mut Program, &Schedule);

/// Passes from program to program.
const GRAPH_PASSES: &[(&str, Pass)] = &[
    // Before any pass that could make an exponent constant, so that no other option changes its bits.
    ("cheap_powers", cheap_powers::run),
    ("drop_unread_state", drop_unread_state::run),
    // Early, so that fusion does not forward, or stop at, a store that changes nothing.
    ("drop_unchanged", drop_unchanged::run),
    // Afterwards each statement is a phase: its stores are disjoint, and it is planned as a whole.
    ("fuse_statements", fuse_statements::run),
];

pub fn graph_passes() -> impl Iterator<Item = &'static str> {
    GRAPH_PASSES.iter().map(|&(name, _)| name)
}

/// The program whose bits a plan with this schedule gives.
pub fn as_rounded(mut program: Program, schedule: &Schedule) -> Program {
    cheap_powers::run(&mut program, schedule);
    program
}

/// Runs the passes on the graph that change no bit. The result can still be planned.
pub fn into_phases(program: &mut Program, schedule: &Schedule) {
    GRAPH_PASSES[1..].iter().for_each(|(_, pass)| pass(program, schedule));
}

/// What a verified program costs, besides the bytes of its arguments.
pub fn price(program: Program, machine: &Machine, schedule: Schedule) -> Result<Price> {
    let mut program = as_rounded(program, &schedule);
    into_phases(&mut program, &schedule);
    let mut total = Price::default();
    for stores in &program.statements {
        let context = Context { program: &program, supports: &Default::default(), stores, machine, schedule };
        let price = cost::beyond_arguments(&inline_gathers::cheapest(context)?.0, machine);
        total = Price { cost: total.cost + price.cost, loads: total.loads.max(price.loads) };
    }
    Ok(total)
}

/// Plans a verified program.
pub fn plan(program: Program, machine: &Machine, schedule: Schedule) -> Result<Plan> {
    plan_watched(program, machine, schedule, |_, _| ())
}

/// Shows `watch` the program after each pass on the graph.
pub fn plan_watched(
    mut program: Program,
    machine: &Machine,
    schedule: Schedule,
    mut watch: impl FnMut(&'static str, &Program),
) -> Result<Plan> {
    let used = demand::used_fields(&program);
    for (name, pass) in GRAPH_PASSES {
        pass(&mut program, &schedule);
        verify(&program).map_err(|fault| error!("internal error after the pass '{name}': {fault}"))?;
        watch(name, &program);
    }
    let first_scratch = FieldId::new(program.fields.len());
    let (mut kernels, mut stored, mut gathered) = (Vec::new(), BTreeMap::new(), Vec::new());
    for stores in program.statements.clone() {
        // Lowers the phase several times, since what is worth storing shows only in the lowered code.
        let context = Context { program: &program, supports: &Default::default(), stores: &stores, machine, schedule };
        let (phase, decisions) = inline_gathers::cheapest(context)?;
        program.fields = phase.fields;
        kernels.extend(phase.kernels);
        stored.extend(phase.scratch.into_iter().map(|(node, field)| (field, node)));
        gathered.extend(decisions);
    }
    for kernel in &mut kernels {
        unused_loads::run(kernel, |field| field < first_scratch && !used.contains(&field));
        for piece in kernel.parts.iter_mut().flat_map(Part::pieces_mut).filter(|_| schedule.lazy_loads != 0) {
            piece.body = cover_arms::run(std::mem::take(&mut piece.body));
        }
    }
    if machine.is_gpu() {
        kernels = kernels.into_iter().flat_map(|kernel| separate_light::run(kernel, machine, &schedule)).collect();
        // Blocks start in order, so those of the light parts then fill the last wave.
        let loads =
            |part: &Part| part.pieces().map(|piece| piece.body.loads() as i64 * piece.levels.len()).sum::<i64>();
        kernels.iter_mut().for_each(|kernel| kernel.parts.sort_by_key(|part| -loads(part)));
    }
    // A shape depends on the fields' strides, and may ask for more scratch memory.
    scratch::lay_out(&mut program, first_scratch, machine.target());
    for (number, kernel) in kernels.iter_mut().enumerate() {
        kernel.shape = shape::choose(&mut program, first_scratch, kernel, machine, &schedule)?;
        kernel.shape.starts_early = machine.can_overlap() && number > 0 && schedule.overlap != 0;
    }
    let (scratch_offsets, scratch_bytes) = scratch::allocate(&program, first_scratch, &kernels);
    let machine = *machine;
    let mut plan =
        Plan { program, machine, schedule, kernels, first_scratch, scratch_offsets, scratch_bytes, stored, gathered };
    choose_loops::run(&mut plan);
    crate::verify(&plan).map(|()| plan)
}

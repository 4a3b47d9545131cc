//! The planner's passes, in order.

use crate::context::Context;
use crate::phase::Phase;
use crate::{Gathered, choose_loops, cost, cover_arms, inline_gathers, scratch, separate_light, shape, stagger};
use crate::{Machine, Part, Plan, Schedule};
use bise_ir::{FieldId, Footprint, Program, Result, Store};
use bise_opt::{Planned, Price, Pricer, Prices, Sequence};
use std::collections::BTreeMap;

/// Optimises a sequence by this planner's prices. Each unit of the result is then planned as a call.
pub fn plan_sequence(sequence: &Sequence, machine: &Machine, earliest: usize, known: &mut Prices) -> Result<Planned> {
    bise_opt::optimise_sequence(sequence, earliest, &mut Pricer { machine: *machine, estimate: price, known })
}

/// What a verified program costs.
fn price(mut program: Program, machine: &Machine, schedule: Schedule) -> Result<Price> {
    bise_opt::optimise_call(&mut program, &schedule, |_, _| ())?;
    program.statements.iter().try_fold(Price::default(), |total, stores| {
        let (.., price) = cheapest(&program, stores, machine, schedule)?;
        Ok(Price { cost: total.cost + price.cost, loads: total.loads.max(price.loads) })
    })
}

/// Lowers a statement several times, since what is worth storing shows only in the lowered code.
fn cheapest(
    program: &Program,
    stores: &[Store],
    machine: &Machine,
    schedule: Schedule,
) -> Result<(Phase, Vec<Gathered>, Price)> {
    let needed = &Footprint::of(program, stores).reads;
    let context = Context { program, supports: &Default::default(), stores, needed, machine, schedule };
    let (phase, decisions) = inline_gathers::cheapest(context)?;
    let price = cost::of_phase(&phase, context);
    Ok((phase, decisions, price))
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
    watch: impl FnMut(&'static str, &Program),
) -> Result<Plan> {
    bise_opt::optimise_call(&mut program, &schedule, watch)?;
    let first_scratch = FieldId::new(program.fields.len());
    let (mut kernels, mut stored, mut gathered) = (Vec::new(), BTreeMap::new(), Vec::new());
    for stores in program.statements.clone() {
        let (phase, decisions, _) = cheapest(&program, &stores, machine, schedule)?;
        program.fields = phase.fields;
        kernels.extend(phase.kernels);
        stored.extend(phase.scratch.into_iter().map(|(node, field)| (field, node)));
        gathered.extend(decisions);
    }
    for kernel in &mut kernels {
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
    for number in 0..plan.kernels.len() {
        plan.kernels[number].shape.stagger = stagger::choose(&plan, &plan.kernels[number]);
    }
    choose_loops::run(&mut plan);
    crate::verify(&plan).map(|()| plan)
}

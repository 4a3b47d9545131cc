//! The planner's passes, in order.

use crate::phase::Context;
use crate::{Plan, Schedule, Target};
use crate::{drop_unchanged, fuse_statements, inline_gathers, scratch, separate_light, shape};
use bise_ir::{FieldId, Program, Result, error, verify};

type Pass = fn(&mut Program, &Schedule);

/// Passes from program to program.
const GRAPH_PASSES: &[(&str, Pass)] = &[
    // First, so that fusion does not forward, or stop at, a store that changes nothing.
    ("drop_unchanged", drop_unchanged::run),
    // Afterwards each statement is a phase: its stores are disjoint, and it is planned as a whole.
    ("fuse_statements", fuse_statements::run),
];

/// Plans a verified program.
pub fn plan(mut program: Program, target: Target, schedule: Schedule) -> Result<Plan> {
    for (name, pass) in GRAPH_PASSES {
        pass(&mut program, &schedule);
        verify(&program).map_err(|fault| error!("internal error after the pass '{name}': {fault}"))?;
    }
    let first_scratch = FieldId::new(program.fields.len());
    let mut kernels = Vec::new();
    for stores in program.statements.clone() {
        // Lowers the phase several times, since what is worth storing shows only in the lowered code.
        let context = Context { program: &program, supports: &Default::default(), stores: &stores, target, schedule };
        let phase = inline_gathers::cheapest(context)?;
        program.fields = phase.fields;
        kernels.extend(phase.kernels);
    }
    if target == Target::Gpu {
        kernels = kernels.into_iter().flat_map(|kernel| separate_light::run(kernel, &schedule)).collect();
    }
    // A shape depends on the fields' strides, and may ask for more scratch memory.
    scratch::lay_out(&mut program, first_scratch, target);
    for kernel in &mut kernels {
        kernel.shape = shape::choose(&mut program, kernel, target, &schedule)?;
    }
    let (scratch_offsets, scratch_bytes) = scratch::allocate(&program, first_scratch, &kernels);
    Ok(Plan { program, target, schedule, kernels, first_scratch, scratch_offsets, scratch_bytes })
}

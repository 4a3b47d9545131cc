//! Settles each GPU kernel's register limit: plan, compile, and plan again with what the compiler reports.
//!
//! Left to itself, the compiler saves registers by making each load wait for the one before. So a kernel is first
//! compiled with room to spare, and then again only if a slightly lower limit lets more blocks run.

use crate::{Kernel, Machine, Plan, Schedule, Shape, verify, waves};
use bise_ir::Result;
use bise_machine::occupancy::{MOST_THREADS, WARP, register_limit};

/// With less than this share of the registers that it would take, a kernel loses more than it gains.
const SQUEEZE: f64 = 0.75;
/// A few spilled values stay in the first cache.
const HARMLESS_SPILL_BYTES: u32 = 32;

/// What the compiler reports of a GPU kernel.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub registers: u32,
    pub spilled_bytes: u32,
}

/// `compile` builds the kernels with these numbers. The plan is left as it was for those that are returned.
pub fn settle<T>(
    plan: &mut Plan,
    mut compile: impl FnMut(&Plan, &[usize]) -> Result<Vec<(T, Option<Usage>)>>,
) -> Result<Vec<(T, Option<Usage>)>> {
    let mut built = compile(plan, &Vec::from_iter(0..plan.kernels.len()))?;
    let (mut retried, mut shapes) = (Vec::new(), Vec::new());
    for (number, (kernel, (_, usage))) in plan.kernels.iter_mut().zip(&built).enumerate() {
        if let Some(shape) = usage.and_then(|usage| kernel.tighter(usage.registers, &plan.machine, &plan.schedule)) {
            retried.push(number);
            shapes.push(std::mem::replace(&mut kernel.shape, shape));
        }
    }
    if retried.is_empty() {
        return Ok(built);
    }
    for ((&number, before), again) in retried.iter().zip(shapes).zip(compile(plan, &retried)?) {
        match again.1.is_some_and(|usage| usage.spilled_bytes <= HARMLESS_SPILL_BYTES) {
            true => built[number] = again,
            false => plan.kernels[number].shape = before,
        }
    }
    verify(plan).map(|()| built)
}

impl Kernel {
    /// A shape with a lower register limit that is worth compiling for, given the registers with the present one.
    pub fn tighter(&self, registers: u32, machine: &Machine, schedule: &Schedule) -> Option<Shape> {
        if let Some(shape) = waves::fit(self, registers, schedule, machine.multiprocessors.into()) {
            return Some(shape);
        }
        // Shared memory sets the number of blocks with sweeps.
        if schedule.resident != 0 || self.parts.iter().any(|part| !part.sweeps.is_empty()) {
            return None;
        }
        let threads = self.shape.threads() as u32;
        let limit = |blocks: u32| register_limit(threads.div_ceil(WARP) * blocks);
        let is_mild = |&blocks: &u32| f64::from(limit(blocks)) >= SQUEEZE * f64::from(registers);
        let blocks = (1..=MOST_THREADS / threads).take_while(is_mild).last()?;
        (limit(blocks) < registers).then_some(Shape { resident: blocks.into(), ..self.shape })
    }
}

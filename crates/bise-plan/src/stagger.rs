//! Spreads the starts of a kernel's first blocks over the time that one takes.
//!
//! A block with sweeps loads, then sweeps, then stores. Blocks that start together stay in step, so all multiprocessors
//! ask for more than memory can give, and then all leave it idle. Out of step, some load while others sweep.

use crate::{Kernel, Plan};

/// With fewer waves, the wait at the start costs more than it gains.
const FEWEST_WAVES: i64 = 2;
/// The share of the bandwidth that such a kernel reaches.
const SHARE: f64 = 0.8;
/// With more on a multiprocessor, blocks fall out of step by themselves.
const MOST_RESIDENT: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stagger {
    /// The blocks of the first wave.
    pub blocks: i64,
    /// The longest that one of them waits.
    pub nanoseconds: i64,
}

/// Whether a kernel has one follows from its code alone, so that one compiled kernel serves all grids.
pub fn choose(plan: &Plan, kernel: &Kernel) -> Option<Stagger> {
    let (machine, shape) = (&plan.machine, &kernel.shape);
    let has_sweeps = kernel.parts.iter().any(|part| !part.sweeps.is_empty());
    if !machine.is_gpu() || plan.schedule.stagger == 0 || !has_sweeps || kernel.rolls() {
        return None;
    }
    let resident = machine.shared_bytes as usize / shape.shared_bytes().max(1);
    let wave = i64::from(machine.multiprocessors) * resident.min(MOST_RESIDENT) as i64;
    let pays = resident <= MOST_RESIDENT && kernel.total_blocks() >= FEWEST_WAVES * wave;
    if !pays && plan.schedule.stagger == 1 {
        return Some(Stagger::default());
    }
    let bytes = plan.traffic(kernel).total() as f64 * wave as f64 / kernel.total_blocks() as f64;
    Some(Stagger { blocks: wave, nanoseconds: (bytes / (SHARE * f64::from(machine.bandwidth))) as i64 })
}

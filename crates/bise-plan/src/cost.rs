//! The cost model. Its unit is the time that one byte takes to or from main memory.

use crate::context::Context;
use crate::phase::Phase;
use crate::{Inst, Kernel, Machine, Place, Traffic};
use bise_ir::{FieldId, Program};
use bise_opt::Price;

struct Weights {
    /// A load at the point's own column, beyond the bytes that it brings from memory.
    load: f64,
    gather: f64,
    /// An operation beside the loads, whose waits hide most of it.
    operation: f64,
    /// How many levels share the work that does not depend on the level.
    run: f64,
    /// How much longer code takes that is not vectorised.
    scalar: f64,
}

const GPU: Weights = Weights { load: 0.5, gather: 1.0, operation: 0.1, run: 6.0, scalar: 1.0 };
const CPU: Weights = Weights { load: 0.6, gather: 2.2, operation: 0.3, run: 12.0, scalar: 4.0 };

/// A rolling kernel has few threads, which wait for their own arithmetic, so it reaches this share of the full rate.
const ROLLING_RATE: f64 = 0.25;

fn weights(machine: &Machine) -> &'static Weights {
    if machine.is_gpu() { &GPU } else { &CPU }
}

/// Each kernel costs a launch and the larger of its traffic and its arithmetic. The caches are taken to catch every
/// second read of an element within a kernel, and none between two.
pub fn of_phase(phase: &Phase, context: Context) -> Price {
    let (declared, machine) = (Program { fields: phase.fields.clone(), ..Program::default() }, context.machine);
    let first_scratch = FieldId::new(context.program.fields.len());
    let bytes = |kernel: &Kernel| Traffic::of(&declared, context.needed, first_scratch, kernel).total() as f64;
    let time = |kernel: &Kernel| match kernel.rolls() {
        true => bytes(kernel) + computing(kernel, machine) / ROLLING_RATE,
        false => (bytes(kernel) + work(kernel, weights(machine))).max(computing(kernel, machine)),
    };
    let large = phase.kernels.iter().filter(|kernel| !machine.is_gpu() || kernel.points() > machine.wave());
    Price {
        cost: phase.kernels.iter().map(|kernel| machine.launch_bytes() + time(kernel)).sum(),
        loads: large.flat_map(Kernel::pieces).map(|(_, piece)| piece.body.loads()).max().unwrap_or(0),
    }
}

/// The time that a kernel's arithmetic takes at the machine's full rate.
fn computing(kernel: &Kernel, machine: &Machine) -> f64 {
    let only_arithmetic = Weights { load: 0.0, gather: 0.0, operation: 1.0, ..*weights(machine) };
    work(kernel, &only_arithmetic) / machine.operations_per_byte()
}

fn work(kernel: &Kernel, weights: &Weights) -> f64 {
    let mut total = 0.0;
    for (part, piece) in kernel.pieces() {
        let (body, levels) = (&piece.body, piece.levels.len() as f64);
        // The CPU has no vector code beside a maximum.
        let is_scalar = body.writes.iter().any(|write| matches!(write.place, Place::Maximum(..)));
        let columns = part.columns.volume() as f64 * if is_scalar { weights.scalar } else { 1.0 };
        let varying = body.varying(kernel.level);
        for id in body.values() {
            let price = match &body[id] {
                Inst::Load { coords, .. } if coords.iter().any(|&at| !matches!(body[at], Inst::Coord { .. })) => {
                    weights.gather
                }
                Inst::Load { .. } | Inst::Tile { .. } => weights.load,
                inst => weights.operation * f64::from(inst.operations()),
            };
            let times = if varying[id.index()] { levels } else { (levels / weights.run).ceil() };
            total += price * times * columns;
        }
    }
    total
}

//! The cost model. Its unit is the time that one byte takes to or from main memory.

use crate::branches::rest_of_region;
use crate::context::Context;
use crate::phase::Phase;
use crate::{Body, Inst, Kernel, Machine, Part, Piece, Place, Traffic, ValueId, first_case};
use bise_ir::{FieldId, Program};
use bise_opt::Price;
use rustc_hash::FxHashSet;
use std::borrow::Cow;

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
    let mut price = Price::default();
    for kernel in &phase.kernels {
        let usual = Usual::of(kernel, context);
        let time = match kernel.rolls() {
            true => bytes(kernel) + computing(&usual, machine) / ROLLING_RATE,
            false => (bytes(kernel) + work(&usual, weights(machine))).max(computing(&usual, machine)),
        };
        price.cost += machine.launch_bytes() + time;
        if !machine.is_gpu() || kernel.points() > machine.wave() {
            price.loads = usual.iter().map(Usual::loads).fold(price.loads, usize::max);
        }
    }
    price
}

/// What a piece does at nearly all of its points.
struct Usual<'a> {
    body: Cow<'a, Body>,
    varying: Vec<bool>,
    /// The loads that a branch spares them.
    rare: FxHashSet<ValueId>,
    columns: f64,
    levels: f64,
}

impl<'a> Usual<'a> {
    fn of(kernel: &'a Kernel, context: Context) -> Vec<Self> {
        let (is_gpu, schedule) = (context.machine.is_gpu(), context.schedule);
        let each = |(part, piece): (&Part, &'a Piece)| {
            let may_shorten = is_gpu && schedule.first_case != 0 && part.rolling.is_none();
            let short = may_shorten.then(|| first_case::of(&piece.body, kernel.lane)).flatten();
            let body = short.map_or(Cow::Borrowed(&piece.body), Cow::Owned);
            let varying = body.varying(kernel.level);
            let selects = body.values().filter(|_| schedule.lazy_loads != 0);
            let mut rare: FxHashSet<_> =
                selects.filter_map(|id| Some(rest_of_region(&body, &varying, id)?.1)).collect();
            for inst in body.insts.iter().filter(|inst| !matches!(inst, Inst::Select(..))) {
                inst.operands().iter().for_each(|operand| _ = rare.remove(operand));
            }
            Self { body, varying, rare, columns: part.columns.volume() as f64, levels: piece.levels.len() as f64 }
        };
        kernel.pieces().map(each).collect()
    }

    fn loads(&self) -> usize {
        self.body.loads() - self.rare.len()
    }
}

/// The time that a kernel's arithmetic takes at the machine's full rate.
fn computing(pieces: &[Usual], machine: &Machine) -> f64 {
    let only_arithmetic = Weights { load: 0.0, gather: 0.0, operation: 1.0, ..*weights(machine) };
    work(pieces, &only_arithmetic) / machine.operations_per_byte()
}

fn work(pieces: &[Usual], weights: &Weights) -> f64 {
    let mut total = 0.0;
    for Usual { body, varying, rare, columns, levels } in pieces {
        // The CPU has no vector code beside a maximum.
        let is_scalar = body.writes.iter().any(|write| matches!(write.place, Place::Maximum(..)));
        let columns = columns * if is_scalar { weights.scalar } else { 1.0 };
        for id in body.values().filter(|id| !rare.contains(id)) {
            let price = match &body[id] {
                Inst::Load { coords, .. } if coords.iter().any(|&at| !matches!(body[at], Inst::Coord { .. })) => {
                    weights.gather
                }
                Inst::Load { .. } | Inst::Tile { .. } => weights.load,
                inst => weights.operation * f64::from(inst.operations()),
            };
            let times = if varying[id.index()] { *levels } else { (levels / weights.run).ceil() };
            total += price * times * columns;
        }
    }
    total
}

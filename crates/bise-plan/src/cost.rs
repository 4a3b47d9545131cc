//! The cost model. Its unit is the time that one byte takes to or from main memory.

use crate::phase::Phase;
use crate::{Inst, Kernel, Machine};
use bise_ir::{Domain, Program};
use std::collections::BTreeMap;

struct Prices {
    /// A load at the point's own column, beyond the bytes that it brings from memory.
    load: f64,
    gather: f64,
    /// An operation beside the loads, whose waits hide most of it.
    operation: f64,
    /// How many levels share the work that does not depend on the level.
    run: f64,
}

const GPU: Prices = Prices { load: 0.5, gather: 1.0, operation: 0.1, run: 6.0 };
const CPU: Prices = Prices { load: 0.6, gather: 2.2, operation: 0.3, run: 12.0 };

#[derive(Clone, Copy, Debug, Default)]
pub struct Price {
    pub cost: f64,
    /// The most loads for one point, not counting GPU kernels that are one wave whatever they load.
    pub loads: usize,
}

fn prices(machine: &Machine) -> &'static Prices {
    if machine.is_gpu() { &GPU } else { &CPU }
}

/// Launches, work and scratch memory, which is written once and read once.
pub fn beyond_arguments(phase: &Phase, machine: &Machine) -> Price {
    let scratch = phase.scratch.values().map(|id| &phase.fields[id.index()]);
    let bytes: f64 = scratch.map(|field| 2.0 * field.domain().volume() as f64 * field.ty.bytes() as f64).sum();
    let work: f64 = phase.kernels.iter().map(|kernel| machine.launch_bytes() + work(kernel, prices(machine))).sum();
    let large = phase.kernels.iter().filter(|kernel| !machine.is_gpu() || kernel.points() > machine.wave());
    let loads = large.flat_map(Kernel::pieces).map(|(_, piece)| piece.body.loads());
    Price { cost: bytes + work, loads: loads.max().unwrap_or(0) }
}

pub fn of_phase(phase: &Phase, machine: &Machine) -> f64 {
    let (declared, prices) = (Program { fields: phase.fields.clone(), ..Program::default() }, prices(machine));
    let streaming = |kernel| bytes(&declared, kernel) + work(kernel, prices);
    phase.kernels.iter().map(|kernel| machine.launch_bytes() + streaming(kernel).max(computing(kernel, machine))).sum()
}

/// The time that a kernel's arithmetic takes at the machine's full rate.
fn computing(kernel: &Kernel, machine: &Machine) -> f64 {
    let only_arithmetic = Prices { load: 0.0, gather: 0.0, operation: 1.0, ..*prices(machine) };
    work(kernel, &only_arithmetic) / machine.operations_per_byte()
}

/// The kernel's traffic if the caches catch every second read of an element.
fn bytes(declared: &Program, kernel: &Kernel) -> f64 {
    let mut boxes: BTreeMap<_, Domain> = BTreeMap::new();
    for (written, accesses) in [(false, kernel.all_reads(declared)), (true, kernel.all_writes())] {
        for access in accesses {
            let known = boxes.entry((access.field, access.slot, written)).or_insert_with(|| access.domain.clone());
            *known = known.hull(&access.domain);
        }
    }
    boxes.iter().map(|(&(field, ..), domain)| domain.volume() as f64 * declared.field(field).ty.bytes() as f64).sum()
}

fn work(kernel: &Kernel, prices: &Prices) -> f64 {
    let mut total = 0.0;
    for (part, piece) in kernel.pieces() {
        let (body, levels) = (&piece.body, piece.levels.len() as f64);
        let varying = body.varying(kernel.level);
        for id in body.values() {
            let price = match &body[id] {
                Inst::Load { coords, .. } if coords.iter().any(|&at| !matches!(body[at], Inst::Coord { .. })) => {
                    prices.gather
                }
                Inst::Load { .. } | Inst::Tile { .. } => prices.load,
                inst => prices.operation * f64::from(inst.operations()),
            };
            let times = if varying[id.index()] { levels } else { (levels / prices.run).ceil() };
            total += price * times * part.columns.volume() as f64;
        }
    }
    total
}

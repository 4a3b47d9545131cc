//! Gives a random program's fields their ranges and strides, and lets some of them overlap.

use crate::data::{chance, pick};
use bise_ir::{Field, FieldId, Program, Range, demand};
use fastrand::Rng;

#[derive(Clone, Copy)]
enum Order {
    LevelsOutside,
    LevelsInside,
    Shuffled,
}

/// The fields' ranges are empty so far. `extents` are the ranges in which stores lie.
pub fn choose(rng: &mut Rng, program: &mut Program, extents: &[Range]) {
    let written: Vec<_> = program.stores().map(|store| (store.field, store.domain.clone())).collect();
    for (field, needed) in demand::checked_reads(program).iter().chain(&written) {
        for dim in &mut program.fields[field.index()].dims {
            // A gather may land anywhere.
            let range = Some(needed.range(dim.axis)).filter(|range| range.is_bounded());
            dim.range = dim.range.hull(range.unwrap_or(extents[dim.axis.index()]));
        }
    }
    let (order, percent_odd) =
        (pick(rng, &[Order::LevelsOutside, Order::LevelsInside, Order::Shuffled]), pick(rng, &[0, 0, 10, 30]));
    let vertical: Vec<_> = program.axes.iter().map(|axis| axis.vertical).collect();
    for (number, field) in program.fields.iter_mut().enumerate() {
        for dim in &mut field.dims {
            if dim.range.is_empty() || chance(rng, 30) {
                dim.range = dim.range.hull(extents[dim.axis.index()]);
            }
            if chance(rng, percent_odd) {
                dim.range = Range::new(dim.range.start - rng.i64(0..3), dim.range.end + rng.i64(0..3));
            }
        }
        field.dims.sort_by_key(|dim| vertical[dim.axis.index()]);
        if chance(rng, percent_odd) {
            rng.shuffle(&mut field.dims);
        }
        let is_written = written.iter().any(|(field, _)| field.index() == number);
        set_strides(rng, field, order, percent_odd, is_written);
    }
    if chance(rng, 25) {
        overlap(rng, program);
    }
}

fn set_strides(rng: &mut Rng, field: &mut Field, order: Order, percent_odd: u32, is_written: bool) {
    let dims = field.dims.iter_mut().map(|dim| (dim.range.len(), &mut dim.stride));
    let slots = (field.slots.count > 1).then_some((field.slots.count.into(), &mut field.slots.stride));
    let mut strides: Vec<_> = dims.chain(slots).collect();
    match order {
        Order::LevelsOutside => {}
        Order::LevelsInside => strides.reverse(),
        Order::Shuffled => rng.shuffle(&mut strides),
    }
    let mut next = if chance(rng, percent_odd) { 2 } else { 1 };
    for (length, stride) in strides {
        let is_broadcast = !is_written && chance(rng, percent_odd / 3);
        *stride = if is_broadcast { 0 } else { next * if chance(rng, percent_odd) { -1 } else { 1 } };
        next = next * length + if chance(rng, percent_odd) { rng.i64(1..4) } else { 0 };
    }
}

/// Gives all these fields, which have the same type, axes and slots, one layout that covers each of them.
pub fn share(rng: &mut Rng, program: &mut Program, fields: &[FieldId]) {
    let mut common = program.field(fields[0]).clone();
    for dim in &mut common.dims {
        dim.range = fields.iter().fold(dim.range, |all, &id| all.hull(program.field(id).domain().range(dim.axis)));
    }
    let (order, percent_odd) = (pick(rng, &[Order::LevelsOutside, Order::LevelsInside]), pick(rng, &[0, 0, 20]));
    set_strides(rng, &mut common, order, percent_odd, true);
    for &id in fields {
        program.fields[id.index()] = Field { name: program.field(id).name.clone(), ..common.clone() };
    }
}

/// Makes an output share memory with another field of its type, which may be an output too.
fn overlap(rng: &mut Rng, program: &mut Program) {
    let output = pick(rng, &program.stores().map(|store| store.field).collect::<Vec<_>>());
    let fits = |&other: &FieldId| other != output && program.field(other).ty == program.field(output).ty;
    let others: Vec<_> = (0..program.fields.len()).map(FieldId::new).filter(fits).collect();
    program.overlaps.extend(rng.choice(others).map(|other| (output, other)));
}

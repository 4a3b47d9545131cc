//! Lays out scratch fields, and packs them so that those that are never alive together share memory.

use crate::{Kernel, Target};
use bise_ir::{Field, FieldId, Program};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Rows start at multiples of this many elements, as do the blocks of a GPU kernel.
pub const ROW_ALIGNMENT: i64 = 32;
const FIELD_ALIGNMENT: usize = 512;

/// Whether most of the data in `fields` has neighbouring levels next to each other.
pub fn levels_are_contiguous<'a>(program: &Program, fields: impl Iterator<Item = &'a Field>) -> bool {
    let vote = |field: &Field| {
        let closest = field.dims.iter().min_by_key(|dim| (dim.stride.abs(), !program.is_vertical(dim.axis)));
        let has_levels = field.dims.len() > 1 && field.dims.iter().any(|dim| program.is_vertical(dim.axis));
        let sign = if closest.is_some_and(|dim| program.is_vertical(dim.axis)) { 1 } else { -1 };
        if has_levels { sign * i128::from(field.domain().volume()) } else { 0 }
    };
    fields.map(vote).sum::<i128>() > 0
}

/// Gives the scratch fields strides, in the same order as the arguments have them.
pub fn lay_out(program: &mut Program, first: FieldId, target: Target) {
    let arguments = &program.fields[..first.index()];
    let levels_inside = target == Target::Cpu && levels_are_contiguous(program, arguments.iter());
    let rank = |axis| {
        let strides = arguments.iter().filter(|field| field.dims.len() > 1).flat_map(|field| &field.dims);
        let stride = strides.filter(|dim| dim.axis == axis).map(|dim| dim.stride.abs()).max();
        (program.is_vertical(axis) != levels_inside, stride)
    };
    let ranks: Vec<_> = (0..program.axes.len()).map(|axis| rank(bise_ir::Axis::new(axis))).collect();
    let alignment = if target == Target::Gpu { ROW_ALIGNMENT } else { 8 };
    for field in &mut program.fields[first.index()..] {
        let mut dims: Vec<_> = field.dims.iter_mut().collect();
        dims.sort_by_key(|dim| ranks[dim.axis.index()]);
        if let Some(row) = dims.first_mut().filter(|row| !row.range.is_empty()) {
            row.range.start -= row.range.start.rem_euclid(alignment);
            row.range.end += (-row.range.end).rem_euclid(alignment);
        }
        let mut stride = 1i64;
        for dim in dims {
            dim.stride = stride;
            stride = stride.saturating_mul(dim.range.len());
        }
    }
}

pub fn bytes(field: &Field) -> usize {
    (field.domain().volume() as usize).saturating_mul(field.ty.bytes()).min(1 << 56).next_multiple_of(FIELD_ALIGNMENT)
}

/// The first and the last kernel that uses each scratch field.
pub fn lives(program: &Program, first: FieldId, kernels: &[Kernel]) -> BTreeMap<FieldId, (usize, usize)> {
    let mut lives = BTreeMap::new();
    for (time, kernel) in kernels.iter().enumerate() {
        for field in kernel.fields(program).chain(kernel.shape.spilled_tiles).filter(|&field| field >= first) {
            lives.entry(field).or_insert((time, time)).1 = time;
        }
    }
    lives
}

/// Each scratch field's offset in bytes, and the size of them all.
pub fn allocate(program: &Program, first: FieldId, kernels: &[Kernel]) -> (Vec<usize>, usize) {
    let order = lives(program, first, kernels).into_iter().sorted_by_key(|&(_, life)| life);
    let (mut offsets, mut total) = (vec![0; program.fields.len() - first.index()], 0);
    // The start, end and last use of what is alive, by start.
    let mut alive: Vec<(usize, usize, usize)> = Vec::new();
    for (field, (born, dies)) in order {
        let bytes = bytes(program.field(field));
        alive.retain(|&(.., last)| last >= born);
        let start = alive.iter().fold(0, |start, &(begin, end, _)| if begin < start + bytes { end } else { start });
        alive.push((start, start + bytes, dies));
        alive.sort_unstable();
        offsets[field.index() - first.index()] = start;
        total = total.max(start + bytes);
    }
    (offsets, total)
}

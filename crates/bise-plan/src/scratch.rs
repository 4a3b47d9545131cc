//! Lays out scratch fields, and packs them so that those that are never alive together share memory.

use crate::{Kernel, Target};
use bise_ir::{Field, FieldId, Program};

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

/// Each scratch field's offset in bytes, and the size of them all.
pub fn allocate(program: &Program, first: FieldId, kernels: &[Kernel]) -> (Vec<usize>, usize) {
    let fields = &program.fields[first.index()..];
    // The first and the last kernel that uses each field.
    let mut lives = vec![(usize::MAX, 0); fields.len()];
    for (time, kernel) in kernels.iter().enumerate() {
        let accesses = kernel.all_reads(program).into_iter().chain(kernel.all_writes()).map(|access| access.field);
        for field in accesses.chain(kernel.shape.spilled_tiles).filter(|&field| field >= first) {
            let life = &mut lives[field.index() - first.index()];
            *life = (life.0.min(time), time);
        }
    }
    let mut order: Vec<_> = (0..fields.len()).filter(|&field| lives[field].0 != usize::MAX).collect();
    order.sort_by_key(|&field| lives[field]);
    let (mut offsets, mut total) = (vec![0; fields.len()], 0);
    // The start, end and last use of what is alive, by start.
    let mut alive: Vec<(usize, usize, usize)> = Vec::new();
    for index in order {
        let (field, (born, dies)) = (&fields[index], lives[index]);
        let bytes = (field.domain().volume() as usize).saturating_mul(field.ty.bytes());
        let bytes = bytes.min(1 << 56).next_multiple_of(FIELD_ALIGNMENT);
        alive.retain(|&(.., last)| last >= born);
        let start = alive.iter().fold(0, |start, &(begin, end, _)| if begin < start + bytes { end } else { start });
        alive.push((start, start + bytes, dies));
        alive.sort_unstable();
        offsets[index] = start;
        total = total.max(start + bytes);
    }
    (offsets, total)
}

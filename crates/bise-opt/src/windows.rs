//! Finds buffers that are slices of one another, such as the output of an operator that was given a `domain`.
//!
//! They count as one field, so that the passes see which points they share. Other buffers that overlap stay opaque.

use crate::{Sequence, Unit};
use bise_ir::{Field, FieldId, demand};
use std::collections::{BTreeMap, BTreeSet};

/// For each slice, the buffer that it is a slice of. Of any two slices of one buffer, one covers the other.
pub fn find(sequence: &Sequence) -> BTreeMap<usize, usize> {
    let (mut fields, mut unfit) = (BTreeMap::new(), BTreeSet::new());
    let is_aligned = |buffer: usize| sequence.aligned.iter().any(|&(a, b)| a == buffer || b == buffer);
    for unit in (0..sequence.events.len()).filter_map(|event| sequence.call(event)) {
        let own = unit.buffers.iter().zip(&unit.program.fields).filter_map(|(buffer, field)| Some(((*buffer)?, field)));
        let own: Vec<_> = own.filter(|&(buffer, _)| is_aligned(buffer)).collect();
        if !own.is_empty() {
            unfit.extend(unfit_as_slices(unit));
        }
        fields.extend(own);
    }
    let mut order: Vec<_> = fields.keys().copied().collect();
    order.sort_by_key(|buffer| std::cmp::Reverse(fields[buffer].domain().volume()));
    // Each chain begins with its widest buffer.
    let mut chains: Vec<Vec<usize>> = Vec::new();
    for buffer in order {
        let fits = |chain: &&mut Vec<usize>| {
            let (widest, last) = (chain[0], chain[chain.len() - 1]);
            let covers = fields[&last].dims.iter().zip(&fields[&buffer].dims).all(|(a, b)| a.range.covers(b.range));
            sequence.aligned.contains(&(widest.min(buffer), widest.max(buffer)))
                && covers
                && has_distinct_points(fields[&widest])
        };
        match chains.iter_mut().find(fits).filter(|_| !unfit.contains(&buffer)) {
            Some(chain) => chain.push(buffer),
            None => chains.push(vec![buffer]),
        }
    }
    chains.iter().flat_map(|chain| chain[1..].iter().map(|&slice| (slice, chain[0]))).collect()
}

/// The buffers whose edges show in what the call reads, and those whose stores may meet another's.
fn unfit_as_slices(unit: &Unit) -> Vec<usize> {
    let program = &unit.program;
    let mut fields: Vec<FieldId> =
        program.statements.iter().flat_map(|stores| demand::read_outside(program, stores)).collect();
    let is_written = |field: FieldId| program.stores().any(|store| store.field == field);
    fields.extend(program.overlaps.iter().filter(|&&(a, b)| is_written(a) && is_written(b)).flat_map(|&(a, b)| [a, b]));
    fields.into_iter().filter_map(|field| unit.buffers[field.index()]).collect()
}

fn has_distinct_points(field: &Field) -> bool {
    let dims = field.dims.iter().map(|dim| (dim.stride.abs(), dim.range.len()));
    let mut dims: Vec<_> = dims.chain([(field.slots.stride.abs(), field.slots.count.into())]).collect();
    dims.retain(|&(_, points)| points > 1);
    dims.sort_unstable();
    let further = |reach: i64, &(stride, points): &(i64, i64)| (stride > reach).then(|| reach + stride * (points - 1));
    dims.iter().try_fold(0, further).is_some()
}

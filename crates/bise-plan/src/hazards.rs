//! Finds reads that could see a value which the same phase has already overwritten.
//!
//! A point may read what it writes itself, and the stages before the main one may read anything in their own column.
//! Any other read of a written element needs a copy of the old field: in a tile if it stays within the column.

use crate::context::{Context, Copies};
use crate::kernel::Access;
use crate::{Kernel, choose_tiles};
use bise_ir::{Node, NodeId, Program};
use std::collections::BTreeSet;

pub fn check(context: Context, declared: &Program, kernels: &[Kernel], copies: &Copies) -> Result<(), Copies> {
    let graph = &context.program.graph;
    let nodes = graph.reachable(context.stores.iter().map(|store| store.value));
    let load_of = |read: &Access| {
        let load = Node::load(read.field, declared.field(read.field), read.slot);
        nodes.iter().copied().find(|&id| graph[id] == load)
    };
    let clashes = |read: &Access, writes: &[Access]| {
        let mut in_slot = writes.iter().filter(|write| (write.field, write.slot) == (read.field, read.slot));
        in_slot.any(|write| write.domain.meets(&read.domain))
    };

    let (mut needed, mut earlier) = (Copies::default(), Vec::new());
    for kernel in kernels {
        let mut writes = kernel.all_writes();
        writes.retain(|write| write.field.index() < context.program.fields.len());
        for part in &kernel.parts {
            let early = part.pieces().count() - part.main.len();
            for (position, piece) in part.pieces().enumerate() {
                for read in kernel.reads(declared, part, piece) {
                    let is_safe = read.own_column && (read.own_level || position < early);
                    let is_late = clashes(&read, &earlier);
                    if !is_late && (is_safe || !clashes(&read, &writes)) {
                        continue;
                    }
                    let Some(load) = load_of(&read) else { continue };
                    let fits_tile = read.own_column && !is_late && !copies.in_tiles.contains(&load);
                    if fits_tile { &mut needed.in_tiles } else { &mut needed.in_scratch }.insert(load);
                }
            }
        }
        earlier.extend(writes);
    }
    if needed.in_scratch.is_empty() && needed.in_tiles.is_empty() { Ok(()) } else { Err(needed) }
}

/// With scans, the prologue may compute the outputs that read these loads at other levels. If they are no more than the
/// loads, they take the tiles, and the main stage needs none of their inputs.
pub fn outputs_in_place_of(context: Context, loads: &BTreeSet<NodeId>) -> BTreeSet<NodeId> {
    let (graph, values) = (&context.program.graph, context.stores.iter().map(|store| store.value));
    let after_scans = choose_tiles::after_scans(graph, &graph.reachable(values.clone()));
    let reads_elsewhere = |value: NodeId| {
        let shifts = graph.reachable([value]).into_iter().filter(|&id| matches!(graph[id], Node::Shift { .. }));
        graph.reachable(shifts).iter().any(|id| loads.contains(id))
    };
    let outputs: BTreeSet<_> =
        values.filter(|&value| !after_scans.contains(&value) && reads_elsewhere(value)).collect();
    if after_scans.is_empty() || outputs.len() > loads.len() { BTreeSet::new() } else { outputs }
}

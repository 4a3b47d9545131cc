//! Replaces reads of a field with the values that were stored in it.

use bise_ir::{Axis, BinaryOp, Dim, Graph, Node, NodeId, Program, Range, Store, demand};
use rustc_hash::FxHashSet;

/// The ranges in which a store's value stands for its field. At the field's edge, a value that repeats itself beyond
/// it needs no bound, since the field does the same.
fn reach(program: &Program, store: &Store) -> Vec<(Axis, Range)> {
    let along = |dim: &Dim| {
        let (range, support) = (store.domain.range(dim.axis), demand::support(program, store.value, dim.axis));
        let is_first = range.start == dim.range.start && support.is_some_and(|own| own.start >= range.start);
        let is_last = range.end == dim.range.end && support.is_some_and(|own| own.end <= range.end);
        let Range { start, end } = Range::ALL;
        (dim.axis, Range::new(if is_first { start } else { range.start }, if is_last { end } else { range.end }))
    };
    program.field(store.field).dims.iter().map(along).collect()
}

/// Whether a read past the field's edge would still need what the store wrote there.
pub fn needs_edge(program: &Program, store: &Store) -> bool {
    let mut ranges = program.field(store.field).dims.iter().zip(reach(program, store));
    ranges.any(|(dim, (_, range))| range.start == dim.range.start || range.end == dim.range.end)
}

/// Outside the boxes of `stored`, the readers still read the field.
pub fn run<T>(program: &mut Program, stored: &[Store], readers: &mut [(Store, T)]) {
    let reaches: Vec<_> = stored.iter().map(|store| reach(program, store)).collect();
    let values: Vec<_> = readers.iter().map(|(store, _)| store.value).collect();
    let values = program.graph.rewrite(&values, |graph, id| {
        let Node::Load { field, slot, .. } = graph[id] else { return id };
        let own = stored.iter().zip(&reaches).filter(|(store, _)| (store.field, store.slot) == (field, slot));
        own.fold(id, |outside, (store, reach)| {
            reach.iter().fold(store.value, |inside, &(axis, range)| graph.within(axis, range, inside, outside))
        })
    });
    readers.iter_mut().zip(values).for_each(|((store, _), value)| store.value = value);
}

/// Whether the readers would compute the same bits. They might not if a function of the maths library then ran at
/// compile time or on the host, which happens to constants, and to scalars that no region keeps apart.
pub fn keeps_bits(program: &Program, stored: &[Store], readers: &[Store]) -> bool {
    let graph = &program.graph;
    let mut constants = FxHashSet::default();
    for id in graph.reachable(stored.iter().map(|store| store.value)) {
        let is_constant = match graph[id] {
            Node::Scalar(..) | Node::Load { .. } | Node::Scan(..) | Node::Carry(..) => false,
            Node::Select(_, a, b) | Node::Region { below: a, above: b, .. } => {
                constants.contains(&a) || constants.contains(&b)
            }
            Node::At { operand, .. } => constants.contains(&operand),
            Node::Index(_) => false,
            _ => graph.operands(id).iter().all(|operand| constants.contains(operand)),
        };
        constants.extend(is_constant.then_some(id));
    }
    let is_known = |store: &&Store| constants.contains(&store.value) || store.domain.axes().is_empty();
    let known: Vec<_> = stored.iter().filter(is_known).map(|store| store.field).collect();
    let calls =
        graph.reachable(readers.iter().map(|store| store.value)).into_iter().filter(|&id| is_library(graph, id));
    !graph
        .reachable(calls)
        .into_iter()
        .any(|id| matches!(graph[id], Node::Load { field, .. } if known.contains(&field)))
}

fn is_library(graph: &Graph, id: NodeId) -> bool {
    match graph[id] {
        Node::Unary(op, _) => op.is_library(),
        Node::Binary(op, ..) => op == BinaryOp::Pow && graph.ty(id).is_float(),
        _ => false,
    }
}

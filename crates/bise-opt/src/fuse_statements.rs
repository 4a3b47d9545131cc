//! Joins consecutive statements into one, by replacing each read of an earlier store with the stored value.
//!
//! Statements stay apart if one gathers what the other writes: the kernel boundary between them costs less than the
//! copy or the recomputation would. In the result, no two stores of a statement write the same element of a field.

use crate::{Schedule, forward};
use bise_ir::footprint::{Patch, outside};
use bise_ir::{FieldId, Node, Program, Store, demand, misused_maximum};

pub fn run(program: &mut Program, schedule: &Schedule) {
    let mut phases: Vec<Vec<Store>> = Vec::new();
    let untagged = |stores: Vec<Store>| stores.into_iter().map(|store| (store, ())).collect();
    for stores in std::mem::take(&mut program.statements).into_iter().filter(|stores| !stores.is_empty()) {
        let phase = phases.pop_if(|phase| schedule.fuse_statements != 0 && can_join(program, phase, &stores));
        let both = join(program, untagged(phase.unwrap_or_default()), untagged(stores));
        phases.push(both.into_iter().map(|(store, ())| store).collect());
    }
    program.statements = phases;
}

/// The disjoint stores that do what `first`, whose stores are disjoint, and then `next` do. Each keeps its tag.
pub fn join<T: Copy>(program: &mut Program, first: Vec<(Store, T)>, mut next: Vec<(Store, T)>) -> Vec<(Store, T)> {
    forward::run(program, &first.iter().map(|(store, _)| store.clone()).collect::<Vec<_>>(), &mut next);
    next.into_iter().fold(first, |earlier, later| {
        let hole = Vec::from_iter((!later.0.is_maximum).then(|| Patch::of(&later.0)));
        let surviving = |(store, tag): (Store, T)| {
            outside(&store, &hole).into_iter().map(move |domain| (Store { domain, ..store }, tag))
        };
        earlier.into_iter().flat_map(surviving).chain([later]).collect()
    })
}

/// Whether `next` can become part of the statement before it.
pub fn can_join(program: &Program, phase: &[Store], next: &[Store]) -> bool {
    let gathers = |readers: &[Store], writers: &[Store]| {
        let gathered = gathered_fields(program, readers);
        writers.iter().any(|store| gathered.contains(&store.field))
    };
    next.iter().any(|store| phase.iter().any(|earlier| earlier.domain.axes() == store.domain.axes()))
        && !phase.iter().chain(next).any(|store| program.is_aliased(store.field))
        // A single value could become a constant, and a function of a constant may round differently.
        && !phase.iter().any(|store| store.domain.axes().is_empty())
        && misused_maximum(program, &[phase, next].concat()).is_none()
        && !gathers(next, phase)
        && !gathers(phase, next)
        // A read outside a field gives the value at its edge, which `forward` would not replace.
        && !demand::read_outside(program, next).iter().any(|&field| phase.iter().any(|store| store.field == field))
}

/// The fields that are read in other columns, or at computed levels.
pub fn gathered_fields(program: &Program, stores: &[Store]) -> Vec<FieldId> {
    let graph = &program.graph;
    let operands =
        graph.reachable(stores.iter().map(|store| store.value)).into_iter().filter_map(|id| match graph[id] {
            Node::At { operand, .. } => Some(operand),
            Node::Shift { axis, operand, .. } if !program.is_vertical(axis) => Some(operand),
            _ => None,
        });
    let field = |id| if let Node::Load { field, .. } = graph[id] { Some(field) } else { None };
    graph.reachable(operands).into_iter().filter_map(field).collect()
}

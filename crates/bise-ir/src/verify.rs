//! The verifier. A valid program keeps these invariants, and every pass may assume them:
//!
//! - A field names each axis once, and its coordinates are within ±2³⁰.
//! - A load has the type and axes of its field, and a slot that the field has.
//! - An operation accepts its operands' type; operands that meet have one type; a condition is a truth value, and a
//!   gather's index is an integer. A shift is by less than 2²⁹.
//! - A carry appears only in the steps of a scan that has such a component, and is never shifted or gathered.
//! - A scan starts from uniform values, and each step has the type of its start.
//! - A store has the type and exactly the axes of its field, its value varies along no other axis, and its box is
//!   not empty.
//! - A statement that takes a maximum in a field, which holds floats, uses that memory in no other way.

use crate::{FieldId, Node, NodeId, Program, Range, Result, Store, Ty, refuse};

const COORDINATES: Range = Range::new(-(1 << 30), 1 << 30);

pub fn verify(program: &Program) -> Result<()> {
    for field in &program.fields {
        if field.axes().iter().count() != field.dims.len() {
            refuse!("'{}' has the same axis twice", field.name);
        }
        if let Some(dim) = field.dims.iter().find(|dim| !COORDINATES.covers(dim.range)) {
            let axis = program.axis_name(dim.axis);
            refuse!("'{}' covers {axis} {}, but coordinates must be within ±2^30", field.name, dim.range);
        }
    }
    for id in program.graph.reachable(program.stores().map(|store| store.value)) {
        if let Some(fault) = node_fault(program, id) {
            let origin = program.graph.origin(id).map(|line| format!(" ({line})")).unwrap_or_default();
            refuse!("{fault}{origin}");
        }
    }
    for stores in program.statements.iter().filter(|stores| stores.iter().any(|store| store.is_maximum)) {
        if let Some(field) = misused_maximum(program, stores) {
            refuse!("a maximum needs '{}' to hold floats, and to serve nothing else", program.field(field).name);
        }
    }
    program.stores().try_for_each(|store| verify_store(program, store))
}

/// A field in which one of these stores takes a maximum, though it could not if they were one statement.
pub fn misused_maximum(program: &Program, stores: &[Store]) -> Option<FieldId> {
    let is_misused = |&field: &FieldId| {
        let is_same = |other| other == field || program.overlap(field, other);
        let is_read = |id| matches!(program.graph[id], Node::Load { field, .. } if is_same(field));
        !program.field(field).ty.is_float()
            || stores.iter().any(|store| is_same(store.field) && !(store.is_maximum && store.field == field))
            || program.graph.reachable(stores.iter().map(|store| store.value)).into_iter().any(is_read)
    };
    stores.iter().filter(|store| store.is_maximum).map(|store| store.field).find(is_misused)
}

fn node_fault(program: &Program, id: NodeId) -> Option<String> {
    let graph = &program.graph;
    let ty = |id| graph.ty(id);
    Some(match graph[id] {
        Node::Load { field, slot, .. } => {
            let declared = program.field(field);
            if graph[id] == Node::load(field, declared, slot) && slot < declared.slots.count {
                return None;
            }
            format!("a load of slot {slot} does not match '{}'", declared.name)
        }
        Node::Unary(op, a) if !op.accepts(ty(a)) => format!("'{}' does not take {}", op.name(), ty(a)),
        Node::Binary(op, a, b) if ty(a) != ty(b) || !op.accepts(ty(a)) => {
            format!("'{}' does not take {} and {}", op.name(), ty(a), ty(b))
        }
        Node::Select(condition, ..) if ty(condition) != Ty::Bool => format!("a condition is {}", ty(condition)),
        Node::Select(_, a, b) | Node::Region { below: a, above: b, .. } if ty(a) != ty(b) => {
            format!("one branch is {} and the other {}", ty(a), ty(b))
        }
        Node::At { index, .. } if !ty(index).is_integer() => format!("an index is {}", ty(index)),
        Node::At { operand, .. } | Node::Shift { operand, .. } if graph.is_open(operand) => {
            "a scan's state is read at another point".into()
        }
        Node::Shift { by, .. } if by.abs() >= 1 << 29 => format!("a shift by {by} is too far"),
        Node::Scan(scan, _) => {
            let scan = graph.scan(scan);
            let types = |ids: &[NodeId]| ids.iter().map(|&id| ty(id)).collect::<Vec<_>>();
            let state = types(&scan.inits);
            let inside = graph.reachable_until(scan.steps.iter().copied(), |id| !graph.is_open(id));
            let is_stray = |&id: &NodeId| matches!(graph[id], Node::Carry(i, ty) if state.get(i as usize) != Some(&ty));
            if !scan.inits.iter().all(|&init| graph.is_uniform(init)) {
                "a scan starts from a field".into()
            } else if state != types(&scan.steps) || inside.iter().any(is_stray) {
                "a scan's step does not have the types of its start".into()
            } else {
                return None;
            }
        }
        _ => return None,
    })
}

fn verify_store(program: &Program, store: &Store) -> Result<()> {
    let (graph, field) = (&program.graph, program.field(store.field));
    if graph.is_open(store.value) {
        refuse!("the value for '{}' uses a scan's state outside the scan", field.name);
    }
    if graph.ty(store.value) != field.ty || store.slot >= field.slots.count {
        refuse!("slot {} of '{}' ({}) cannot hold {}", store.slot, field.name, field.ty, graph.ty(store.value));
    }
    if store.domain.axes() != field.axes() || store.domain.is_empty() {
        let (stored, own) = (program.describe(&store.domain), program.describe(&field.domain()));
        refuse!("'{}' covers {own} and cannot be written on {stored}", field.name);
    }
    if let Some(axis) = graph.axes(store.value).iter().find(|&axis| !field.axes().contains(axis)) {
        refuse!("the value for '{0}' varies along '{1}', which '{0}' lacks", field.name, program.axis_name(axis));
    }
    Ok(())
}

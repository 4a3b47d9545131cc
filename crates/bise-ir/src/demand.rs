//! Where each node is needed. This gives scans their ranges, and finds fields that are too small.

use crate::{Axis, BinaryOp, Domain, FieldId, Graph, Node, NodeId, Program, Range, Result, Store, refuse};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// The box around the points at which a node is needed. A gathered axis has no limit.
#[derive(Default)]
struct Demand {
    /// Needed whatever the data is.
    certain: Option<Domain>,
    /// Needed in a branch of a select.
    guarded: Option<Domain>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GuardedShifts {
    Follow,
    /// `where(k > 0, f(K - 1), 0)` names a level of `f` that it never uses.
    Forgive,
    /// As `Follow`, and takes a computed offset to stay near its point.
    Estimate,
}

/// Makes `known` the box around itself and `more`.
pub fn widen(known: &mut Option<Domain>, more: &Domain) {
    if !more.is_empty() {
        *known = Some(known.as_ref().map_or_else(|| more.clone(), |known| known.hull(more)));
    }
}

/// Whether `condition` tests a neighbour table for its skip value.
pub fn is_skip_guard(graph: &Graph, condition: NodeId) -> bool {
    match graph[condition] {
        Node::Binary(BinaryOp::Ne, entry, skip) => {
            matches!(graph[entry], Node::Load { ty, .. } if ty.is_integer())
                && graph.constant(skip).is_some_and(|skip| skip.int() == -1)
        }
        Node::Binary(BinaryOp::And, a, b) => is_skip_guard(graph, a) && is_skip_guard(graph, b),
        Node::At { operand, .. } | Node::Shift { operand, .. } => is_skip_guard(graph, operand),
        _ => false,
    }
}

/// Passes the demand for `id` on to its operands, saying which of them are in a branch of a select.
pub fn pass_on(graph: &Graph, id: NodeId, domain: &Domain, mut need: impl FnMut(NodeId, &Domain, bool)) {
    match graph[id] {
        Node::Shift { axis, by, operand } => need(operand, &domain.with(axis, domain.range(axis).shifted(by)), false),
        Node::At { axis, index, operand } => {
            need(index, domain, false);
            need(operand, &domain.with(axis, Range::ALL), false);
        }
        Node::Region { axis, bound, below, above } => {
            let (low, high) = domain.range(axis).split(bound);
            need(below, &domain.with(axis, low), false);
            need(above, &domain.with(axis, high), false);
        }
        Node::Select(condition, a, b) => {
            let guarded = !is_skip_guard(graph, condition);
            need(condition, domain, false);
            need(a, domain, guarded);
            need(b, domain, guarded);
        }
        Node::Scan(scan, _) => {
            let column = domain.with(graph.scan(scan).axis, graph.scan(scan).range);
            graph.operands(id).into_iter().for_each(|operand| need(operand, &column, false));
        }
        _ => graph.operands(id).into_iter().for_each(|operand| need(operand, domain, false)),
    }
}

/// The demand for each load of one statement.
pub(crate) fn loads(graph: &Graph, stores: &[Store], shifts: GuardedShifts) -> Vec<(FieldId, u32, Domain)> {
    let mut demands: FxHashMap<NodeId, Demand> = FxHashMap::default();
    for store in stores {
        widen(&mut demands.entry(store.value).or_default().certain, &store.domain);
    }
    let mut found = Vec::new();
    for id in graph.reachable(stores.iter().map(|store| store.value)).into_iter().rev() {
        let demand = demands.remove(&id).unwrap_or_default();
        for (domain, guarded) in [(demand.certain, false), (demand.guarded, true)] {
            let Some(mut domain) = domain else { continue };
            match graph[id] {
                Node::Load { field, slot, .. } => found.push((field, slot, domain.clone())),
                Node::Shift { axis, .. } if guarded && shifts == GuardedShifts::Forgive => {
                    domain = domain.with(axis, Range::ALL);
                }
                Node::At { axis, index, operand }
                    if shifts == GuardedShifts::Estimate
                        && graph.reachable([index]).iter().any(|&id| graph[id] == Node::Index(axis)) =>
                {
                    [index, operand]
                        .into_iter()
                        .for_each(|id| widen(&mut demands.entry(id).or_default().certain, &domain));
                    continue;
                }
                _ => {}
            }
            pass_on(graph, id, &domain, |operand, domain, in_branch| {
                let demand = demands.entry(operand).or_default();
                widen(if guarded || in_branch { &mut demand.guarded } else { &mut demand.certain }, domain);
            });
        }
    }
    found
}

/// What [`support_among`] has found for one program. Without it a chain of gathers takes quadratic time.
#[derive(Default)]
pub struct Supports(RefCell<FxHashMap<Axis, FxHashMap<NodeId, Range>>>);

/// A range outside which `root` repeats its value at the nearest point inside, if there is one.
pub fn support(program: &Program, root: NodeId, axis: Axis) -> Option<Range> {
    support_among(program, &Supports::default(), root, axis)
}

/// Like [`support`], for many nodes of one program.
pub fn support_among(program: &Program, known: &Supports, root: NodeId, axis: Axis) -> Option<Range> {
    let (graph, mut known) = (&program.graph, known.0.borrow_mut());
    let ranges = known.entry(axis).or_default();
    for id in graph.reachable_until([root], |id| !graph.axes(id).contains(axis) || ranges.contains_key(&id)) {
        let of = |operand| ranges.get(&operand).copied().unwrap_or(Range::EMPTY);
        let operands = || graph.operands(id).into_iter().map(of).fold(Range::EMPTY, Range::hull);
        let range = match graph[id] {
            _ if !graph.axes(id).contains(axis) || ranges.contains_key(&id) => continue,
            Node::Load { field, .. } => program.field(field).domain().range(axis),
            Node::Index(_) => Range::ALL,
            Node::Shift { axis: along, by, operand } if along == axis => of(operand).shifted(-by),
            Node::At { axis: along, index, .. } if along == axis => of(index),
            Node::Region { axis: along, bound, .. } if along == axis => {
                operands().hull(Range::new(bound - 1, bound + 1))
            }
            Node::Scan(scan, _) if graph.scan(scan).axis == axis => graph.scan(scan).range,
            _ => operands(),
        };
        ranges.insert(id, range);
    }
    ranges.get(&root).copied().filter(|range| range.is_bounded() && !range.is_empty())
}

/// Gives each scan in a statement the range over which its results are needed, as GT4Py's compiled backends do.
/// A scan that is read at computed levels runs over the levels of the statement.
pub fn resolve_scan_ranges(program: &mut Program, stores: &[Store]) -> Result<()> {
    let mut demands: FxHashMap<NodeId, Option<Domain>> = FxHashMap::default();
    for store in stores {
        widen(demands.entry(store.value).or_default(), &store.domain);
    }
    for id in program.graph.reachable(stores.iter().map(|store| store.value)).into_iter().rev() {
        let Some(domain) = demands.remove(&id).flatten() else { continue };
        if let Node::Scan(scan, _) = program.graph[id] {
            let (axis, known) = (program.graph.scan(scan).axis, program.graph.scan(scan).range);
            let mut range = domain.range(axis);
            if !range.is_bounded() {
                let levels = stores.iter().map(|store| store.domain.range(axis)).filter(|range| range.is_bounded());
                range = levels.fold(Range::EMPTY, Range::hull);
            }
            if range.is_empty() {
                refuse!("the range of a scan along '{}' does not follow from any output", program.axis_name(axis));
            }
            program.graph.set_scan_range(scan, known.hull(range));
        }
        pass_on(&program.graph, id, &domain, |operand, domain, _| widen(demands.entry(operand).or_default(), domain));
    }
    Ok(())
}

/// Refuses a program that reads or writes a field outside its range, as far as that shows without the data.
pub fn check_ranges(program: &Program) -> Result<()> {
    let check = |verb: &str, field: FieldId, domain: &Domain| {
        let field = program.field(field);
        for dim in &field.dims {
            let needed = domain.range(dim.axis);
            if dim.range.is_empty() || (needed.is_bounded() && !dim.range.covers(needed)) {
                let axis = program.axis_name(dim.axis);
                let at = if needed.is_bounded() { format!(" at {axis} {needed}") } else { String::new() };
                refuse!("'{}' is {verb}{at}, but covers only {axis} {}", field.name, dim.range);
            }
        }
        Ok(())
    };
    for stores in &program.statements {
        for store in stores {
            check("written", store.field, &store.domain)?;
        }
        for (field, _, domain) in loads(&program.graph, stores, GuardedShifts::Forgive) {
            check("read", field, &domain)?;
        }
    }
    Ok(())
}

/// The reads that [`check_ranges`] holds against the fields' ranges. A gathered axis has no limit.
pub fn checked_reads(program: &Program) -> Vec<(FieldId, Domain)> {
    let reads = program.statements.iter().flat_map(|stores| loads(&program.graph, stores, GuardedShifts::Forgive));
    reads.map(|(field, _, domain)| (field, domain)).collect()
}

/// The fields that a statement may read outside their ranges: in a gather, or in a branch of a select.
pub fn read_outside(program: &Program, stores: &[Store]) -> Vec<FieldId> {
    let is_inside =
        |field, at: &Domain| program.field(field).dims.iter().all(|dim| dim.range.covers(at.range(dim.axis)));
    let reads = loads(&program.graph, stores, GuardedShifts::Follow).into_iter();
    reads.filter(|(field, _, domain)| !is_inside(*field, domain)).map(|(field, ..)| field).collect()
}

/// The fields that the program reads or writes anywhere.
pub fn used_fields(program: &Program) -> BTreeSet<FieldId> {
    let read = program.statements.iter().flat_map(|stores| loads(&program.graph, stores, GuardedShifts::Follow));
    read.map(|(field, ..)| field).chain(program.stores().map(|store| store.field)).collect()
}

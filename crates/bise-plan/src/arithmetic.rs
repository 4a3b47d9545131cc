//! The arithmetic that a program asks for, whatever runs it: with its bytes, that gives its floor.

use crate::{Schedule, guards};
use bise_ir::demand::widen;
use bise_ir::{Axis, BinaryOp, Domain, Graph, Node, NodeId, Program, Range, Store, Ty, UnaryOp, demand};
use rustc_hash::FxHashMap;

/// Additions of float64, or their worth. Each value counts once at each point that needs it, and integers are free.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arithmetic {
    /// As with bytes, what is under a mask counts in full.
    pub operations: f64,
    /// The part of that which is in no arm of a select.
    pub unconditional: f64,
}

impl Arithmetic {
    pub fn of(program: &Program) -> Self {
        Self::watched(program, |_, _, _, _| {})
    }

    /// Also tells `watch` each node's operations, and how many masks may skip it.
    pub fn watched(program: &Program, mut watch: impl FnMut(&Graph, NodeId, f64, usize)) -> Self {
        let mut program = program.clone();
        bise_opt::drop_unread_state::run(&mut program, &Schedule::default());
        let mut total = Self::default();
        program.statements.iter().for_each(|stores| total.add(&program, stores, &mut watch));
        total
    }

    fn add(&mut self, program: &Program, stores: &[Store], watch: &mut impl FnMut(&Graph, NodeId, f64, usize)) {
        let graph = &program.graph;
        let roots: Vec<_> = stores.iter().map(|store| store.value).collect();
        let nodes = graph.reachable(roots.iter().copied());
        let guards = guards::of_graph(graph, &roots, &nodes);
        // A gather may reach any point that a field has.
        let extent = |axis: Axis| {
            let dims = program.fields.iter().flat_map(|field| &field.dims).filter(|dim| dim.axis == axis);
            dims.fold(Range::EMPTY, |extent, dim| extent.hull(dim.range))
        };
        let mut demands: FxHashMap<NodeId, Option<Domain>> = FxHashMap::default();
        stores.iter().for_each(|store| widen(demands.entry(store.value).or_default(), &store.domain));
        for id in nodes.into_iter().rev() {
            let Some(domain) = demands.remove(&id).flatten() else { continue };
            let own = domain.iter().filter(|&(axis, _)| graph.is_open(id) || graph.axes(id).contains(axis));
            let lengths = own.map(|(axis, range)| if range.is_bounded() { range } else { extent(axis) }.len() as f64);
            let operations = each(program, id) * lengths.product::<f64>();
            let masks = guards[&id].iter().filter(|test| !demand::is_skip_guard(graph, test.condition));
            watch(graph, id, operations, masks.count());
            self.operations += operations;
            self.unconditional += if guards[&id].is_empty() { operations } else { 0.0 };
            demand::pass_on(graph, id, &domain, |operand, domain, _| {
                widen(demands.entry(operand).or_default(), domain)
            });
        }
    }
}

/// A node's operations at one point.
fn each(program: &Program, id: NodeId) -> f64 {
    let graph = &program.graph;
    let (operations, operand) = match graph[id] {
        _ if graph.is_uniform(id) => return 0.0,
        // In its cheap form.
        Node::Binary(BinaryOp::Pow, a, _) => (UnaryOp::Log2Low.operations() + BinaryOp::Exp2Sum.operations(), a),
        node @ (Node::Unary(_, a) | Node::Binary(_, a, _)) => (node.operations(), a),
        _ => return 0.0,
    };
    match graph.ty(operand) {
        Ty::F64 => operations.into(),
        Ty::F32 => f64::from(operations) / 2.0,
        _ => 0.0,
    }
}

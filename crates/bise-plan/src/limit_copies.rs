//! Stores the values that inlining would compute too often, so that code grows no faster than the program.
//!
//! A value is computed once for each position at which it is read and each kernel that reads it. In a chain of shifts
//! that number grows with every link, and in a chain of gathers it multiplies. The count here ignores regions, so it
//! errs on the high side.

use crate::context::Context;
use bise_ir::{Axis, Node, NodeId, Result, demand, refuse};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// A phase with more values than this after inlining would keep a C compiler busy for many minutes.
const MOST_VALUES: usize = 200_000;

/// Where a value is read.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Position {
    /// The stored value or scan whose code reads it, unless an output's does.
    reader: Option<NodeId>,
    /// By axis, the coordinates that are not the reader's own.
    moves: SmallVec<[Move; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Move {
    axis: Axis,
    /// The index that the coordinate starts from, and the position at which that is computed.
    gather: Option<(NodeId, usize)>,
    by: i64,
}

impl Position {
    fn moved(&self, axis: Axis, gather: Option<(NodeId, usize)>, by: i64) -> Self {
        let old = self.moves.iter().find(|old| old.axis == axis && gather.is_none());
        let new = old.map_or(Move { axis, gather, by }, |old| Move { by: old.by + by, ..*old });
        let others = self.moves.iter().copied().filter(|old| old.axis != axis);
        let mut moves: SmallVec<_> = others.chain((new.gather.is_some() || new.by != 0).then_some(new)).collect();
        moves.sort_by_key(|step: &Move| step.axis);
        Self { reader: self.reader, moves }
    }
}

/// Adds to `stored`.
pub fn run(context: Context, stored: &mut BTreeSet<NodeId>) -> Result<()> {
    let (program, graph) = (context.program, &context.program.graph);
    let mut positions: IndexSet<Position, FxBuildHasher> = [Position::default()].into_iter().collect();
    let mut reads: FxHashMap<NodeId, Vec<usize>> = context.stores.iter().map(|store| (store.value, vec![0])).collect();
    let mut total = 0;
    for id in graph.reachable(context.stores.iter().map(|store| store.value)).into_iter().rev() {
        let mut places = reads.remove(&id).into_iter().flatten().sorted().dedup().collect_vec();
        let is_arithmetic =
            matches!(graph[id], Node::Unary(..) | Node::Binary(..) | Node::Select(..) | Node::Region { .. });
        let is_too_often = is_arithmetic && !graph.is_uniform(id) && places.len() > context.schedule.copies as usize;
        // A scratch field needs bounds on each axis along which it is gathered.
        let is_bounded = |axis| {
            let is_gather = |step: &Move| step.axis == axis && step.gather.is_some();
            !places.iter().any(|&place| positions[place].moves.iter().any(is_gather))
                || demand::support_among(program, context.supports, id, axis).is_some()
        };
        if is_too_often && !graph.is_open(id) && graph.axes(id).iter().all(is_bounded) {
            stored.insert(id);
        }
        if stored.contains(&id) || matches!(graph[id], Node::Scan(..)) {
            // The components of one scan share its steps.
            let reader =
                if matches!(graph[id], Node::Scan(..)) { graph.operands(id).last().copied() } else { Some(id) };
            places = vec![positions.insert_full(Position { reader, ..Position::default() }).0];
        }
        total += places.len();
        if total > MOST_VALUES {
            let name = &program.name;
            refuse!(
                "'{name}' has more than {MOST_VALUES} operations once its shifts and gathers are inlined; split it"
            );
        }
        for place in places {
            let here = positions[place].clone();
            let mut read = |operand: NodeId, mut position: Position| {
                position.moves.retain(|step| graph.axes(operand).contains(step.axis));
                reads.entry(operand).or_default().push(positions.insert_full(position).0);
            };
            match graph[id] {
                Node::Shift { axis, by, operand } => read(operand, here.moved(axis, None, by)),
                Node::At { axis, index, operand } => {
                    read(operand, here.moved(axis, Some((index, place)), 0));
                    read(index, here);
                }
                _ => graph.operands(id).into_iter().for_each(|operand| read(operand, here.clone())),
            }
        }
    }
    Ok(())
}

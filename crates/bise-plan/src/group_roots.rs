//! Sorts a phase's outputs and stored nodes into kernels.
//!
//! Each stored node is computed as late as its readers allow, and all outputs come last. Those that are computed at
//! the same time on the same axes share a kernel.

use bise_ir::{Axis, AxisSet, Node, NodeId, Program, Store};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// What one kernel computes: either outputs or stored nodes.
#[derive(Default)]
pub struct Group {
    pub axes: AxisSet,
    pub outputs: Vec<Store>,
    pub stored: Vec<NodeId>,
}

/// The groups in the order in which they run.
pub fn run(program: &Program, stores: &[Store], stored: &BTreeSet<NodeId>) -> Vec<Group> {
    let graph = &program.graph;
    // How many kernels must run after the one that reads a node.
    let mut depths = vec![0; graph.len()];
    let mut groups: BTreeMap<(Reverse<usize>, AxisSet, Option<Axis>), Group> = BTreeMap::new();
    for id in graph.reachable(stores.iter().map(|store| store.value)).into_iter().rev() {
        let depth = depths[id.index()] + usize::from(stored.contains(&id));
        if stored.contains(&id) {
            // A kernel can sweep along one axis only.
            let group = groups.entry((Reverse(depth), graph.axes(id), graph.scan_axis(id))).or_default();
            group.axes = graph.axes(id);
            group.stored.insert(0, id);
        }
        for operand in graph.operands(id) {
            depths[operand.index()] = depths[operand.index()].max(depth);
        }
    }
    // Stores to memory that two outputs share must land in order, so they go to different rounds of kernels.
    let mut rounds: Vec<BTreeMap<AxisSet, Group>> = Vec::new();
    for store in stores {
        let shares = |group: &Group| group.outputs.iter().any(|earlier| program.overlap(earlier.field, store.field));
        let round = rounds.iter().rposition(|round| round.values().any(shares)).map_or(0, |round| round + 1);
        rounds.resize_with(rounds.len().max(round + 1), BTreeMap::new);
        let group = rounds[round].entry(store.domain.axes()).or_default();
        group.axes = store.domain.axes();
        group.outputs.push(store.clone());
    }
    let last = rounds.into_iter().flat_map(|round| readers_first(program, round.into_values().collect(), stored));
    groups.into_values().chain(last).collect()
}

/// Puts a group that reads a field before the one that overwrites it, where that is possible.
fn readers_first(program: &Program, mut groups: Vec<Group>, stored: &BTreeSet<NodeId>) -> Vec<Group> {
    let reads_from = |reader: &Group, writer: &Group| {
        let nodes = program.graph.reachable_until(reader.outputs.iter().map(|s| s.value), |id| stored.contains(&id));
        nodes.into_iter().any(|id| match program.graph[id] {
            Node::Load { field, .. } => writer.outputs.iter().any(|store| store.field == field),
            _ => false,
        })
    };
    let mut ordered = Vec::new();
    while !groups.is_empty() {
        let is_free =
            |writer: &Group| groups.iter().all(|other| other.axes == writer.axes || !reads_from(other, writer));
        ordered.push(groups.remove(groups.iter().position(is_free).unwrap_or(0)));
    }
    ordered
}

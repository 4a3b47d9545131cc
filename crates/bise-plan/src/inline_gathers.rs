//! Decides which values that are read in other columns are stored, and which are computed again by each reader.
//!
//! The search starts with all of them stored, where the code is smallest, and inlines while the cost falls.

use crate::context::Context;
use crate::cost;
use crate::phase::{self, Phase};
use bise_ir::{Graph, Node, NodeId, Result, demand};
use std::collections::{BTreeMap, BTreeSet};

/// Each trial lowers the whole phase, so a large one gets few.
const TRIAL_BUDGET: usize = 100_000;

/// The decision on a value that is read in other columns.
#[derive(Clone, Debug)]
pub struct Gathered {
    pub node: NodeId,
    /// The indices that gather it. `None` stands for a shift.
    pub indices: BTreeSet<Option<NodeId>>,
    pub is_stored: bool,
    pub is_flipped: bool,
    /// The phase's cost with the opposite decision over that with this one, when the two were last compared.
    pub cost_otherwise: Option<f64>,
}

pub fn cheapest(context: Context) -> Result<(Phase, Vec<Gathered>)> {
    let nodes = context.program.graph.reachable(context.stores.iter().map(|store| store.value));
    let candidates = candidates(context, &nodes);
    let mut stored: BTreeSet<NodeId> = candidates.keys().copied().collect();
    let mut best = phase::lower(context, stored.clone())?;
    let mut lowest = cost::of_phase(&best, context).cost;

    // Values that are gathered in the same way often share their inputs, and pay only if they are inlined together.
    let mut siblings: BTreeMap<_, BTreeSet<NodeId>> = BTreeMap::new();
    for (&id, uses) in &candidates {
        siblings.entry(uses).or_default().insert(id);
    }
    let singles = candidates.keys().map(|&id| BTreeSet::from([id]));
    let trials: Vec<_> = siblings.into_values().filter(|set| set.len() > 1).chain(singles).collect();
    let mut budget = if context.schedule.inline_gathers == 0 { 0 } else { TRIAL_BUDGET / nodes.len() };
    let (mut failed_in_a_row, mut ratios) = (0, BTreeMap::new());
    for inlined in trials.iter().cycle() {
        if failed_in_a_row == trials.len() || budget == 0 {
            break;
        }
        failed_in_a_row += 1;
        if !stored.is_disjoint(inlined) {
            budget -= 1;
            let Ok(trial) = phase::lower(context, &stored - inlined) else { continue };
            let cost = cost::of_phase(&trial, context).cost;
            ratios.extend(inlined.intersection(&stored).map(|&id| (id, cost.max(lowest) / cost.min(lowest))));
            if cost <= lowest {
                (stored, best, lowest, failed_in_a_row) = (&stored - inlined, trial, cost, 0);
            }
        }
    }

    let flipped = candidates.keys().zip(0..u32::BITS).filter(|(_, bit)| context.schedule.flip >> bit & 1 == 1);
    let flipped: BTreeSet<NodeId> = flipped.map(|(&id, _)| id).collect();
    if !flipped.is_empty() {
        stored = &stored ^ &flipped;
        best = phase::lower(context, stored.clone())?;
    }
    let decision = |(node, indices)| {
        let (is_stored, is_flipped) = (stored.contains(&node), flipped.contains(&node));
        Gathered { node, indices, is_stored, is_flipped, cost_otherwise: ratios.get(&node).copied() }
    };
    Ok((best, candidates.into_iter().map(decision).collect()))
}

/// The gathered nodes that involve arithmetic and can be stored, each with the indices that gather it.
fn candidates(context: Context, nodes: &[NodeId]) -> BTreeMap<NodeId, BTreeSet<Option<NodeId>>> {
    let (program, graph) = (context.program, &context.program.graph);
    let mut candidates: BTreeMap<NodeId, BTreeSet<_>> = BTreeMap::new();
    for &id in nodes {
        let (axis, index, operand) = match graph[id] {
            Node::At { axis, index, operand } => (axis, Some(index), operand),
            Node::Shift { axis, operand, .. } => (axis, None, operand),
            _ => continue,
        };
        if !program.is_vertical(axis)
            && !is_plain_read(graph, operand)
            && (index.is_none()
                || candidates.contains_key(&operand)
                || demand::support_among(program, context.supports, operand, axis).is_some())
        {
            candidates.entry(operand).or_default().insert(index);
        }
    }
    candidates
}

/// Whether reading it elsewhere takes no arithmetic.
pub fn is_plain_read(graph: &Graph, mut id: NodeId) -> bool {
    while let Node::Cast(_, operand) | Node::Shift { operand, .. } | Node::At { operand, .. } = graph[id] {
        id = operand;
    }
    matches!(graph[id], Node::Load { .. } | Node::Index(_))
}

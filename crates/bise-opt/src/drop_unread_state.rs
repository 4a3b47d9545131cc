//! Empties the components of a scan's state on which no result depends, so that no later pass sees their work.

use crate::Schedule;
use bise_ir::{Graph, Node, NodeId, Program, Scan, ScanId};
use std::collections::{BTreeMap, BTreeSet};

pub fn run(program: &mut Program, _: &Schedule) {
    let values = program.stores().map(|store| store.value);
    let old: Vec<_> = program.graph.reachable(values).into_iter().map(|id| program.graph[id]).collect();
    let mut read: BTreeMap<ScanId, BTreeSet<u32>> = BTreeMap::new();
    for node in &old {
        if let Node::Scan(scan, component) = *node {
            read.entry(scan).or_default().insert(component);
        }
    }
    let mut emptied: BTreeMap<ScanId, ScanId> = BTreeMap::new();
    // The rewrite meets the nodes in the same order.
    let mut old = old.into_iter();
    program.rewrite(|graph, id| match (old.next(), graph[id]) {
        (Some(Node::Scan(before, _)), Node::Scan(scan, component)) => {
            let scan = *emptied.entry(scan).or_insert_with(|| with_only(graph, scan, read[&before].clone()));
            graph.add(Node::Scan(scan, component))
        }
        _ => id,
    });
}

/// The scan in which only these components change, and those that they depend on.
fn with_only(graph: &mut Graph, id: ScanId, mut kept: BTreeSet<u32>) -> ScanId {
    let scan = graph.scan(id);
    let mut pending: Vec<NodeId> = kept.iter().map(|&component| scan.steps[component as usize]).collect();
    while !pending.is_empty() {
        for node in graph.reachable_until(std::mem::take(&mut pending), |node| !graph.is_open(node)) {
            if let Node::Carry(component, _) = graph[node]
                && kept.insert(component)
            {
                pending.push(scan.steps[component as usize]);
            }
        }
    }
    let step = |(component, (&step, &init))| if kept.contains(&component) { step } else { init };
    let steps: Vec<_> = (0..).zip(scan.steps.iter().zip(&scan.inits)).map(step).collect();
    if steps == scan.steps { id } else { graph.add_scan(Scan { steps, ..scan.clone() }) }
}

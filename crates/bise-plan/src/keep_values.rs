//! Picks values to keep in tiles from the prologue to the main stage, so that their inputs are read only once.
//!
//! The choice is greedy, and looks at the largest piece alone.

use crate::kernel::points;
use crate::lower::{Lowering, Options, Sources};
use crate::split_regions::Root;
use crate::{Inst, Part, choose_tiles};
use bise_ir::{Node, NodeId};
use std::collections::BTreeSet;

pub fn choose(sources: &Sources, roots: &[Root], parts: &[Part], budget: usize) -> Vec<NodeId> {
    let graph = &sources.program.graph;
    let part = parts.iter().max_by_key(|part| part.columns.volume()).filter(|part| !part.prologue.is_empty());
    let piece = part.and_then(|part| part.main.iter().max_by_key(|piece| piece.levels.len()));
    let (Some(part), Some(piece), Some(level)) = (part, piece, sources.level) else { return Vec::new() };

    let read_early: BTreeSet<NodeId> = (part.prologue.iter())
        .filter(|early| !early.levels.intersect(piece.levels).is_empty())
        .flat_map(|early| early.body.insts.iter().zip(&early.body.nodes))
        .filter(|&(inst, &id)| matches!(inst, Inst::Load { .. }) && graph.axes(id).contains(level))
        .filter(|&(_, &id)| graph.axes(id).iter().count() > 1)
        .map(|(_, &id)| id)
        .collect();

    let domain = points(&part.columns, sources.level, piece.levels);
    let mut lowering = Lowering::new(sources, &domain, Options { read_tiles: true, ..Options::default() });
    let roots: Vec<_> = roots.iter().filter(|root| root.domain.meets(&domain)).collect();
    if roots.iter().try_for_each(|root| lowering.write(root.place, root.value)).is_err() {
        return Vec::new();
    }
    let visited: BTreeSet<NodeId> = lowering.visited().map(|(id, _)| id).collect();
    let gathered: BTreeSet<NodeId> = lowering.visited().filter(|&(_, own)| !own).map(|(id, _)| id).collect();
    let is_stored = |id: NodeId| sources.scratch.contains_key(&id);
    let computed = graph.reachable_until(roots.iter().map(|root| root.value), is_stored);
    let after_scans =
        choose_tiles::after_scans(graph, &computed.into_iter().filter(|&id| !is_stored(id)).collect::<Vec<_>>());

    // What the main stage reads again. A gathered field counts double: it is larger, and costs more loads.
    let reread = |kept: &[NodeId]| -> usize {
        let is_tile = |id| kept.contains(&id) || sources.tiled.contains(&id) || matches!(graph[id], Node::Scan(..));
        let is_leaf = |id| is_tile(id) || is_stored(id) || !visited.contains(&id);
        let nodes = graph.reachable_until(roots.iter().map(|root| root.value), is_leaf);
        let loads = nodes.into_iter().filter(|&id| !is_tile(id) && visited.contains(&id) && read_early.contains(&id));
        loads.map(|id| 1 + usize::from(gathered.contains(&id))).sum()
    };
    let is_candidate = |id: &NodeId| graph.axes(*id).contains(level) && !after_scans.contains(id);
    let candidates: Vec<_> = visited.difference(&gathered).copied().filter(is_candidate).collect();
    // Each trial walks the whole kernel, so a huge one tries only its last values.
    let candidates = &candidates[candidates.len().saturating_sub(500)..];
    let mut kept = Vec::new();
    while kept.len() < budget {
        let with = |id: NodeId| reread(&[&kept[..], &[id]].concat());
        match candidates.iter().rev().copied().min_by_key(|&id| with(id)).filter(|&id| with(id) < reread(&kept)) {
            Some(best) => kept.push(best),
            None => break,
        }
    }
    kept
}

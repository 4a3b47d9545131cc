//! Which values a sweep takes from tiles, and which tiles share storage.

use crate::{Inst, Part, Piece, Place, TileId};
use bise_ir::{Axis, Graph, Node, NodeId};
use std::collections::{BTreeMap, BTreeSet};

/// The nodes that depend on a scan among `nodes`, which are sorted.
pub fn after_scans(graph: &Graph, nodes: &[NodeId]) -> BTreeSet<NodeId> {
    let mut after = BTreeSet::new();
    for &id in nodes {
        if matches!(graph[id], Node::Scan(..)) || graph.operands(id).iter().any(|operand| after.contains(operand)) {
            after.insert(id);
        }
    }
    after
}

/// The largest parts of the scans' steps that can be computed for all levels at once, before any sweep.
/// `nodes` are those that the kernel computes itself.
pub fn sweep_inputs(graph: &Graph, nodes: &[NodeId], level: Option<Axis>) -> BTreeSet<NodeId> {
    let after = after_scans(graph, nodes);
    let is_serial = |id: NodeId| graph.is_open(id) || after.contains(&id);
    let scans = nodes.iter().copied().filter(|&id| matches!(graph[id], Node::Scan(..)));
    let mut inputs = graph.reachable_until(scans, |id| !is_serial(id));
    inputs.retain(|&id| !is_serial(id) && level.is_some_and(|level| graph.axes(id).contains(level)));
    inputs.into_iter().collect()
}

/// Numbers a part's tiles from zero. A sweep's result overwrites a tile that nothing needs afterwards.
pub fn share(graph: &Graph, part: &mut Part, level: Option<Axis>) {
    // The first stage that may overwrite each tile.
    let mut free_from: BTreeMap<TileId, usize> = BTreeMap::new();
    for (stage, pieces) in part.stages().enumerate() {
        for body in pieces.iter().map(|piece| &piece.body) {
            for inst in &body.insts {
                if let &Inst::Tile { tile, level: at } = inst {
                    let in_step = level.is_some_and(|level| body[at].is_own(level));
                    let first = free_from.entry(tile).or_default();
                    *first = (*first).max(stage + usize::from(!in_step));
                }
            }
        }
    }
    let (mut holders, mut numbers) = (Vec::<TileId>::new(), BTreeMap::new());
    let ty = |tile: TileId| graph.ty(NodeId(tile.0));
    for (stage, pieces) in part.stages().enumerate() {
        let earlier = holders.clone();
        for write in pieces.iter().flat_map(|piece| &piece.body.writes) {
            let Place::Tile(tile) = write.place else { continue };
            numbers.entry(tile).or_insert_with(|| {
                let is_free = |old: &TileId| {
                    earlier.contains(old)
                        && ty(*old) == ty(tile)
                        && free_from.get(old).is_none_or(|&from| from <= stage)
                };
                let number = holders.iter().position(is_free).unwrap_or(holders.len());
                holders.resize(holders.len().max(number + 1), tile);
                holders[number] = tile;
                TileId::new(number)
            });
        }
    }
    part.tiles = holders.into_iter().map(ty).collect();
    part.held = numbers.keys().map(|tile| NodeId(tile.0)).collect();
    let sweeps = part.sweeps.iter_mut().flat_map(|sweep| &mut sweep.pieces);
    for Piece { body, .. } in part.prologue.iter_mut().chain(sweeps).chain(&mut part.main) {
        for inst in &mut body.insts {
            if let Inst::Tile { tile, .. } = inst {
                *tile = numbers[tile];
            }
        }
        for write in &mut body.writes {
            if let Place::Tile(tile) = &mut write.place {
                *tile = numbers[tile];
            }
        }
    }
}

//! Cuts out of each store the regions in which it writes the field's own value: `out = concat_where(c, new, out)`.

use crate::Schedule;
use bise_ir::{Graph, Node, NodeId, Program, Store};

/// A store is cut into at most this many boxes.
const MAX_BOXES: usize = 16;

pub fn run(program: &mut Program, schedule: &Schedule) {
    if schedule.drop_unchanged == 0 {
        return;
    }
    for index in 0..program.statements.len() {
        let stores = &program.statements[index];
        let mut kept = Vec::new();
        for (position, store) in stores.iter().enumerate() {
            // After another store to the same memory, writing the old value does change something.
            let is_rival = |other: &Store| {
                (other.field, other.slot) == (store.field, store.slot) || program.overlap(other.field, store.field)
            };
            let changed = if store.is_maximum || stores[..position].iter().any(is_rival) {
                None
            } else {
                changed(&program.graph, store)
            };
            kept.extend(changed.unwrap_or_else(|| vec![store.clone()]));
        }
        program.statements[index] = kept;
    }
    program.statements.retain(|stores| !stores.is_empty());
}

fn changed(graph: &Graph, store: &Store) -> Option<Vec<Store>> {
    let is_old =
        |id: NodeId| matches!(graph[id], Node::Load { field, slot, .. } if (field, slot) == (store.field, store.slot));
    let may_be_old =
        |id| graph.reachable_until([id], |id| !matches!(graph[id], Node::Region { .. })).into_iter().any(is_old);
    let (mut pending, mut kept) = (vec![store.clone()], Vec::new());
    while let Some(store) = pending.pop() {
        match graph[store.value] {
            _ if store.domain.is_empty() || is_old(store.value) => {}
            _ if kept.len() == MAX_BOXES => return None,
            Node::Region { axis, bound, below, above } if may_be_old(store.value) => {
                let (low, high) = store.domain.range(axis).split(bound);
                for (range, value) in [(high, above), (low, below)] {
                    pending.push(Store { domain: store.domain.with(axis, range), value, ..store });
                }
            }
            _ => kept.push(store),
        }
    }
    Some(kept)
}

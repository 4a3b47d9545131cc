//! The memory that stores read and write, as boxes. A box may be too large, but never too small.

use crate::{Domain, FieldId, Node, NodeId, Program, Store, demand};
use rustc_hash::FxHashMap;

/// A node that is needed in more boxes counts as needed in the one around them.
const MOST_BOXES: usize = 32;

#[derive(Clone, Debug)]
pub struct Patch {
    pub field: FieldId,
    pub slot: u32,
    pub domain: Domain,
}

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: Vec<Patch>,
    pub writes: Vec<Patch>,
}

impl Patch {
    pub fn of(store: &Store) -> Self {
        Self { field: store.field, slot: store.slot, domain: store.domain.clone() }
    }

    /// Each slot of a field.
    pub fn whole(program: &Program, field: FieldId) -> impl Iterator<Item = Self> + use<> {
        let domain = program.field(field).domain();
        (0..program.field(field).slots.count).map(move |slot| Self { field, slot, domain: domain.clone() })
    }

    pub fn is_in(&self, field: FieldId, slot: u32) -> bool {
        (self.field, self.slot) == (field, slot)
    }

    pub fn meets(&self, other: &Self, program: &Program) -> bool {
        match self.field == other.field {
            true => self.slot == other.slot && self.domain.meets(&other.domain),
            false => program.overlap(self.field, other.field),
        }
    }
}

pub fn meet(program: &Program, a: &[Patch], b: &[Patch]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.meets(b, program)))
}

/// Where `store` writes memory that lies in none of the `patches`.
pub fn outside(store: &Store, patches: &[Patch]) -> Vec<Domain> {
    let holes = patches.iter().filter(|patch| patch.is_in(store.field, store.slot));
    store.domain.outside(holes.map(|patch| &patch.domain))
}

/// The pieces of the stores that lie in none of the `patches`.
pub fn left(stores: Vec<Store>, patches: &[Patch]) -> Vec<Store> {
    let pieces = |store: Store| outside(&store, patches).into_iter().map(move |domain| Store { domain, ..store });
    stores.into_iter().flat_map(pieces).collect()
}

impl Footprint {
    pub fn of(program: &Program, stores: &[Store]) -> Self {
        let mut reads = reads(program, stores);
        // A maximum's points may share elements, so it reads them all.
        reads.extend(
            stores.iter().filter(|store| store.is_maximum).flat_map(|store| Patch::whole(program, store.field)),
        );
        Self { reads, writes: stores.iter().map(Patch::of).collect() }
    }

    /// Whether the order of the two matters.
    pub fn conflicts(&self, other: &Self, program: &Program) -> bool {
        meet(program, &self.writes, &other.reads)
            || meet(program, &self.writes, &other.writes)
            || meet(program, &self.reads, &other.writes)
    }
}

/// The box around `more` and those of the `boxes` that it can take in without gaining a point, which are removed.
pub fn absorbing(boxes: &mut Vec<Domain>, mut more: Domain) -> Domain {
    while let Some(position) = boxes.iter().position(|known| known.hull(&more).outside([known, &more]).is_empty()) {
        more = more.hull(&boxes.swap_remove(position));
    }
    more
}

fn join(boxes: &mut Vec<Domain>, more: Domain) {
    if more.is_empty() {
        return;
    }
    let mut more = absorbing(boxes, more);
    if boxes.len() == MOST_BOXES {
        more = boxes.drain(..).fold(more, |hull, known| hull.hull(&known));
    }
    boxes.push(more);
}

fn reads(program: &Program, stores: &[Store]) -> Vec<Patch> {
    let graph = &program.graph;
    let mut needed: FxHashMap<NodeId, Vec<Domain>> = FxHashMap::default();
    stores.iter().for_each(|store| join(needed.entry(store.value).or_default(), store.domain.clone()));
    let mut found = Vec::new();
    for id in graph.reachable(stores.iter().map(|store| store.value)).into_iter().rev() {
        for domain in needed.remove(&id).unwrap_or_default() {
            if let Node::Load { field, slot, .. } = graph[id] {
                // Outside its range, a field is read at the nearest point inside.
                let dims = program.field(field).dims.iter();
                let domain = dims.map(|dim| (dim.axis, domain.range(dim.axis).clamped(dim.range))).collect();
                found.push(Patch { field, slot, domain });
                continue;
            }
            demand::pass_on(graph, id, &domain, |operand, domain, _| {
                if !domain.is_empty() && !graph.is_uniform(operand) {
                    let own = domain.iter().filter(|&(axis, _)| graph.axes(operand).contains(axis));
                    join(needed.entry(operand).or_default(), own.collect());
                }
            });
        }
    }
    found
}

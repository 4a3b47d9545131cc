//! What the passes rearrange: statements and looks, in the order in which they run.

use bise_ir::footprint::{Footprint, Patch};
use bise_ir::{Domain, FieldId, Program, Store};
use std::rc::Rc;

/// A statement whose stores are disjoint, or a look, which has none.
#[derive(Clone)]
pub struct Task {
    pub stores: Vec<Store>,
    /// For each store, the recorded statement that it comes from. It stores the same values as that, in part of its box.
    pub origins: Vec<usize>,
    /// The events that its code comes from. The first one gives it its name and its schedule.
    pub events: Vec<usize>,
    pub footprint: Rc<Footprint>,
    pub is_changed: bool,
}

impl Task {
    pub fn statement(program: &Program, stores: Vec<Store>, origin: usize, event: usize) -> Self {
        let (footprint, origins) = (Rc::new(Footprint::of(program, &stores)), vec![origin; stores.len()]);
        Self { stores, origins, events: vec![event], footprint, is_changed: false }
    }

    pub fn look(program: &Program, fields: impl Iterator<Item = FieldId>, event: usize) -> Self {
        let all: Vec<_> = fields.flat_map(|field| Patch::whole(program, field)).collect();
        let footprint = Rc::new(Footprint { reads: all.clone(), writes: all });
        Self { stores: Vec::new(), origins: Vec::new(), events: vec![event], footprint, is_changed: false }
    }

    pub fn is_look(&self) -> bool {
        self.stores.is_empty()
    }

    /// The event after which it can run.
    pub fn ready(&self) -> usize {
        self.events.iter().copied().max().unwrap_or(0)
    }

    pub fn with_origins(&self) -> impl Iterator<Item = (Store, usize)> + '_ {
        self.stores.iter().cloned().zip(self.origins.iter().copied())
    }

    /// A task with other stores, and with code from `more` events too. Without stores there is none.
    pub fn changed(&self, program: &Program, stores: Vec<(Store, usize)>, more: &[usize]) -> Option<Self> {
        let (stores, origins): (Vec<_>, _) = stores.into_iter().unzip();
        let events = self.events.iter().chain(more.iter().filter(|event| !self.events.contains(event))).copied();
        let footprint = Rc::new(Footprint::of(program, &stores));
        (!stores.is_empty()).then(|| Self { stores, origins, events: events.collect(), footprint, is_changed: true })
    }

    /// The stores, each cut down to the boxes that `keep` gives for it.
    pub fn cut(&self, mut keep: impl FnMut(&Store) -> Vec<Domain>) -> Vec<(Store, usize)> {
        let pieces = |(store, origin): (Store, usize)| {
            keep(&store).into_iter().map(move |domain| (Store { domain, ..store }, origin))
        };
        self.with_origins().flat_map(pieces).collect()
    }
}

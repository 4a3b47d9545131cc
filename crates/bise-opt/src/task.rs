//! What the passes rearrange: statements, looks and deaths, in the order in which they happen.

use crate::Price;
use bise_ir::footprint::meet;
use bise_ir::{Domain, FieldId, Footprint, Patch, Program, Store};
use itertools::Itertools;
use std::cell::OnceCell;
use std::rc::Rc;

pub type Tasks = Vec<Rc<Task>>;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// Its stores are disjoint.
    #[default]
    Statement,
    /// It may read and write its fields.
    Look,
    /// Nothing needs what its fields hold. They stand among its writes.
    Death,
}

#[derive(Default)]
pub struct Task {
    pub kind: Kind,
    pub stores: Vec<Store>,
    /// For each store, the recorded statement that it comes from. It stores the same values as that, in part of its box.
    pub origins: Vec<usize>,
    /// The events that its code comes from. The first one gives it its name and its schedule.
    pub events: Vec<usize>,
    /// The event after which it can run.
    pub ready: usize,
    pub footprint: Footprint,
    pub is_changed: bool,
    pub price: OnceCell<Option<Price>>,
    bytes: OnceCell<u64>,
    points: OnceCell<Vec<i64>>,
}

impl Task {
    pub fn statement(program: &Program, stores: Vec<Store>, origin: usize, event: usize) -> Rc<Self> {
        let (footprint, origins) = (Footprint::of(program, &stores), vec![origin; stores.len()]);
        Rc::new(Self { stores, origins, events: vec![event], ready: event, footprint, ..Self::default() })
    }

    /// A look or a death.
    pub fn on(kind: Kind, program: &Program, fields: impl IntoIterator<Item = FieldId>, event: usize) -> Rc<Self> {
        let writes: Vec<_> = fields.into_iter().flat_map(|field| Patch::whole(program, field)).collect();
        let footprint = Footprint { reads: if kind == Kind::Look { writes.clone() } else { Vec::new() }, writes };
        Rc::new(Self { kind, events: vec![event], ready: event, footprint, ..Self::default() })
    }

    /// This death without some of its fields.
    pub fn sparing(&self, program: &Program, is_spared: impl Fn(FieldId) -> bool) -> Rc<Self> {
        let fields = self.footprint.writes.iter().map(|write| write.field).dedup();
        Self::on(Kind::Death, program, fields.filter(|&field| !is_spared(field)), self.ready)
    }

    pub fn is_statement(&self) -> bool {
        self.kind == Kind::Statement
    }

    pub fn is_look(&self) -> bool {
        self.kind == Kind::Look
    }

    pub fn first_event(&self) -> usize {
        self.events.iter().copied().fold(self.ready, usize::min)
    }

    pub fn bytes(&self, program: &Program) -> u64 {
        *self.bytes.get_or_init(|| if self.is_statement() { self.footprint.bytes(program) } else { 0 })
    }

    /// For each store.
    pub fn points(&self) -> &[i64] {
        self.points.get_or_init(|| self.stores.iter().map(|store| store.domain.volume()).collect())
    }

    /// After it, nothing depends on what these held before.
    pub fn overwrites(&self) -> &[Patch] {
        if self.is_look() { &[] } else { &self.footprint.writes }
    }

    /// Whether the two cannot change places.
    pub fn must_precede(&self, later: &Self, program: &Program) -> bool {
        let (own, other) = (&self.footprint, &later.footprint);
        match (self.kind, later.kind) {
            (Kind::Death, _) => meet(program, &own.writes, &other.writes),
            (_, Kind::Death) => meet(program, &own.reads, &other.writes),
            _ => own.conflicts(other, program),
        }
    }

    pub fn with_origins(&self) -> impl Iterator<Item = (Store, usize)> + '_ {
        self.stores.iter().cloned().zip(self.origins.iter().copied())
    }

    /// The fields that it stores, each once.
    pub fn outputs(&self) -> Vec<FieldId> {
        let mut fields: Vec<_> = self.stores.iter().map(|store| store.field).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    /// A task with other stores, and with code from `more` events too. Without stores there is none.
    pub fn changed(&self, program: &Program, stores: Vec<(Store, usize)>, more: &[usize]) -> Option<Rc<Self>> {
        let (stores, origins): (Vec<_>, _) = stores.into_iter().unzip();
        let events = self.events.iter().chain(more.iter().filter(|event| !self.events.contains(event))).copied();
        let (footprint, ready) = (Footprint::of(program, &stores), more.iter().copied().fold(self.ready, usize::max));
        let new =
            Self { stores, origins, events: events.collect(), ready, footprint, is_changed: true, ..Self::default() };
        (!new.stores.is_empty()).then(|| Rc::new(new))
    }

    /// The task with each store cut down to the boxes that `keep` gives for it. It is the same one if that cuts nothing.
    pub fn cut(self: &Rc<Self>, program: &Program, mut keep: impl FnMut(&Store) -> Vec<Domain>) -> Option<Rc<Self>> {
        let pieces = |(store, origin): (Store, usize)| {
            keep(&store).into_iter().map(move |domain| (Store { domain, ..store }, origin))
        };
        let stores: Vec<_> = self.with_origins().flat_map(pieces).collect();
        if stores.iter().map(|(store, _)| store).eq(&self.stores) {
            Some(self.clone())
        } else {
            self.changed(program, stores, &[])
        }
    }
}

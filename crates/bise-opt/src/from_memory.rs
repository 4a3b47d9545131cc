//! Writes a statement's values in terms of memory as it is after the statement, reading what that stored elsewhere.

use bise_ir::{Domain, FieldId, Node, NodeId, Program, Store};
use rustc_hash::{FxHashMap, FxHashSet};

/// The store with a value that reads all it can from the other fields of `stores`, and nothing that they overwrite.
pub fn all(program: &mut Program, stores: &[Store], store: &Store) -> Option<Store> {
    FromMemory { program, stores, field: store.field, only: None, known: FxHashMap::default() }.store(store)
}

/// The same, but it reads from them only what depends on memory that they overwrite.
pub fn least(program: &mut Program, stores: &[Store], store: &Store) -> Option<Store> {
    let mut stale = FxHashSet::default();
    for id in program.graph.reachable([store.value]) {
        let is_stale = match program.graph[id] {
            Node::Load { field, .. } => stores.iter().any(|store| store.field == field),
            _ => program.graph.operands(id).iter().any(|operand| stale.contains(operand)),
        };
        stale.extend(is_stale.then_some(id));
    }
    FromMemory { program, stores, field: store.field, only: Some(&stale), known: FxHashMap::default() }.store(store)
}

struct FromMemory<'a> {
    program: &'a mut Program,
    stores: &'a [Store],
    field: FieldId,
    /// The values that may be read from a field, if not all.
    only: Option<&'a FxHashSet<NodeId>>,
    known: FxHashMap<(NodeId, Domain), Option<NodeId>>,
}

impl FromMemory<'_> {
    fn store(&mut self, store: &Store) -> Option<Store> {
        Some(Store { value: self.node(store.value, &store.domain)?, ..store.clone() })
    }

    fn node(&mut self, id: NodeId, domain: &Domain) -> Option<NodeId> {
        if let Some(&known) = self.known.get(&(id, domain.clone())) {
            return known;
        }
        let new = self.rewritten(id, domain);
        self.known.insert((id, domain.clone()), new);
        new
    }

    fn rewritten(&mut self, id: NodeId, domain: &Domain) -> Option<NodeId> {
        let program = &*self.program;
        let holds_it = |store: &&Store| {
            (store.value, store.domain.axes()) == (id, program.graph.axes(id))
                && store.field != self.field
                && self.only.is_none_or(|only| only.contains(&id))
                && !store.is_maximum
                && !program.is_aliased(store.field)
                && domain.subtract(&store.domain).is_empty()
        };
        if let Some(store) = self.stores.iter().find(holds_it) {
            return Some(self.program.load(store.field, store.slot));
        }
        let node = match program.graph[id] {
            Node::Scan(..) => return None,
            Node::Load { field, .. } => {
                let overwrites = |store: &Store| store.field == field || program.overlap(store.field, field);
                return (!self.stores.iter().any(overwrites)).then_some(id);
            }
            Node::Shift { axis, by, operand } => {
                let operand = self.node(operand, &domain.with(axis, domain.range(axis).shifted(by)))?;
                Node::Shift { axis, by, operand }
            }
            Node::At { axis, index, operand } => {
                let operand = self.node(operand, &domain.with(axis, bise_ir::Range::ALL))?;
                Node::At { axis, index: self.node(index, domain)?, operand }
            }
            Node::Region { axis, bound, below, above } => {
                let (low, high) = domain.range(axis).split(bound);
                let mut side = |id, range: bise_ir::Range| match range.is_empty() {
                    true => Some(None),
                    false => self.node(id, &domain.with(axis, range)).map(Some),
                };
                let (below, above) = (side(below, low)?, side(above, high)?);
                // Where one side is left, what is computed from a scalar there would move to the host.
                if below.xor(above).is_some_and(|side| self.program.graph.is_uniform(side)) {
                    return None;
                }
                Node::Region { axis, bound, below: below.or(above)?, above: above.or(below)? }
            }
            node => {
                let mut new = Vec::new();
                for operand in program.graph.operands(id) {
                    new.push(self.node(operand, domain)?);
                }
                let mut new = new.into_iter();
                node.map(|old| new.next().unwrap_or(old))
            }
        };
        let origin = self.program.graph.origin(id).map(str::to_owned);
        self.program.graph.set_origin(origin.as_deref());
        Some(self.program.graph.add(node))
    }
}

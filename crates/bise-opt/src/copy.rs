//! Copies stores from one program into another, which numbers its axes, fields and scalars differently.
//!
//! Nodes are added in the order in which the stores need them, so the copy does not depend on the source's numbering.

use bise_ir::{Axis, Dim, Domain, Field, FieldId, Node, NodeId, Program, ScalarId, Scan, ScanId, Store};
use rustc_hash::FxHashMap;

/// The target's number for each of the source's that the stores use.
#[derive(Default)]
pub struct Numbering {
    pub axes: FxHashMap<Axis, Axis>,
    pub fields: FxHashMap<FieldId, FieldId>,
    pub scalars: FxHashMap<ScalarId, ScalarId>,
}

struct Copier<'a> {
    from: &'a Program,
    to: &'a mut Program,
    numbering: &'a Numbering,
    nodes: FxHashMap<NodeId, NodeId>,
    scans: FxHashMap<ScanId, ScanId>,
}

impl Numbering {
    pub fn field(&self, field: &Field) -> Field {
        Field {
            dims: field.dims.iter().map(|dim| Dim { axis: self.axes[&dim.axis], ..*dim }).collect(),
            ..field.clone()
        }
    }

    pub fn stores(&self, from: &Program, stores: &[Store], to: &mut Program) -> Vec<Store> {
        let mut copier = Copier { from, to, numbering: self, nodes: FxHashMap::default(), scans: FxHashMap::default() };
        let copy = |store: &Store| Store {
            field: self.fields[&store.field],
            domain: store.domain.iter().map(|(axis, range)| (self.axes[&axis], range)).collect::<Domain>(),
            value: copier.node(store.value),
            ..*store
        };
        let stores = stores.iter().map(copy).collect();
        to.graph.set_origin(None);
        stores
    }
}

impl Copier<'_> {
    fn node(&mut self, id: NodeId) -> NodeId {
        if let Some(&known) = self.nodes.get(&id) {
            return known;
        }
        let Numbering { axes, fields, scalars } = self.numbering;
        let mut node = self.from.graph[id].map(|operand| self.node(operand));
        match &mut node {
            Node::Load { field, slot, .. } => node = Node::load(fields[field], self.to.field(fields[field]), *slot),
            Node::Scalar(scalar, _) => *scalar = scalars[scalar],
            Node::Scan(scan, _) => *scan = self.scan(*scan),
            Node::Index(axis) | Node::Shift { axis, .. } | Node::At { axis, .. } | Node::Region { axis, .. } => {
                *axis = axes[axis];
            }
            _ => {}
        }
        self.to.graph.set_origin(self.from.graph.origin(id));
        let new = self.to.graph.add(node);
        self.nodes.insert(id, new);
        new
    }

    fn scan(&mut self, id: ScanId) -> ScanId {
        if let Some(&known) = self.scans.get(&id) {
            return known;
        }
        let scan = self.from.graph.scan(id);
        let [inits, steps] = [&scan.inits, &scan.steps].map(|ids| ids.iter().map(|&id| self.node(id)).collect());
        let new = self.to.graph.add_scan(Scan { axis: self.numbering.axes[&scan.axis], inits, steps, ..*scan });
        self.scans.insert(id, new);
        new
    }
}

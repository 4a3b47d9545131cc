//! The graph. A node is a function from a point to a value; equal nodes have one id, and operands come first.
//!
//! [`Graph::add`] folds constants and drops operations that change nothing. It never reorders floating-point
//! arithmetic.

use crate::{Axis, AxisSet, BinaryOp, Field, FieldId, Range, ScalarId, Ty, UnaryOp, Value};
use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

crate::id!(
    #[derive(Serialize, Deserialize)]
    NodeId
);
crate::id!(
    #[derive(Serialize, Deserialize)]
    ScanId
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    Const(Value),
    Scalar(ScalarId, Ty),
    /// The field as it was before the statement. Outside its range, the nearest point inside.
    Load {
        field: FieldId,
        slot: u32,
        ty: Ty,
        axes: AxisSet,
    },
    /// The coordinate itself, as int32.
    Index(Axis),
    Unary(UnaryOp, NodeId),
    Binary(BinaryOp, NodeId, NodeId),
    Cast(Ty, NodeId),
    Select(NodeId, NodeId, NodeId),
    /// `operand`, `by` points further along `axis`.
    Shift {
        axis: Axis,
        by: i64,
        operand: NodeId,
    },
    /// `operand` where the coordinate on `axis` is `index`: a gather.
    At {
        axis: Axis,
        index: NodeId,
        operand: NodeId,
    },
    /// `below` where the coordinate on `axis` is less than `bound`, otherwise `above`.
    Region {
        axis: Axis,
        bound: i64,
        below: NodeId,
        above: NodeId,
    },
    /// One component of a scan's state. Outside the scan's range, the nearest point inside.
    Scan(ScanId, u32),
    /// Inside a scan's step: one component of the state before the step.
    Carry(u32, Ty),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub axis: Axis,
    pub forward: bool,
    pub range: Range,
    pub inits: Vec<NodeId>,
    pub steps: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Facts {
    ty: Ty,
    axes: AxisSet,
    uniform: bool,
    open: bool,
    origin: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
    facts: Vec<Facts>,
    scans: Vec<Scan>,
    origins: IndexSet<String, FxBuildHasher>,
    origin: Option<u32>,
}

impl Node {
    pub fn load(id: FieldId, field: &Field, slot: u32) -> Self {
        Self::Load { field: id, slot, ty: field.ty, axes: field.axes() }
    }

    /// Its cost in additions.
    pub fn operations(self) -> u32 {
        match self {
            Self::Unary(op, _) => op.operations(),
            Self::Binary(op, ..) => op.operations(),
            Self::Cast(..) | Self::Select(..) => 1,
            _ => 0,
        }
    }

    /// The same node on other operands. A scan's operands belong to its [`Scan`], and stay.
    pub fn map(self, mut new: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Unary(op, a) => Self::Unary(op, new(a)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Cast(ty, a) => Self::Cast(ty, new(a)),
            Self::Select(condition, a, b) => Self::Select(new(condition), new(a), new(b)),
            Self::Shift { axis, by, operand } => Self::Shift { axis, by, operand: new(operand) },
            Self::At { axis, index, operand } => Self::At { axis, index: new(index), operand: new(operand) },
            Self::Region { axis, bound, below, above } => {
                Self::Region { axis, bound, below: new(below), above: new(above) }
            }
            leaf => leaf,
        }
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn ty(&self, id: NodeId) -> Ty {
        self.facts[id.index()].ty
    }

    /// The axes along which the node varies.
    pub fn axes(&self, id: NodeId) -> AxisSet {
        self.facts[id.index()].axes
    }

    /// Whether the node is computed from constants and scalar arguments alone.
    pub fn is_uniform(&self, id: NodeId) -> bool {
        self.facts[id.index()].uniform
    }

    /// Whether the node depends on a [`Node::Carry`] of the scan that it is in.
    pub fn is_open(&self, id: NodeId) -> bool {
        self.facts[id.index()].open
    }

    pub fn constant(&self, id: NodeId) -> Option<Value> {
        if let Node::Const(value) = self[id] { Some(value) } else { None }
    }

    /// The source line that first made the node.
    pub fn origin(&self, id: NodeId) -> Option<&str> {
        self.facts[id.index()].origin.map(|origin| self.origins[origin as usize].as_str())
    }

    /// Names the source line of the nodes that are added from now on.
    pub fn set_origin(&mut self, origin: Option<&str>) {
        self.origin = origin.map(|text| match self.origins.get_index_of(text) {
            Some(known) => known as u32,
            None => self.origins.insert_full(text.to_owned()).0 as u32,
        });
    }

    pub fn scan(&self, id: ScanId) -> &Scan {
        &self.scans[id.index()]
    }

    /// The axis of the scan that the node is a component of, if it is one.
    pub fn scan_axis(&self, id: NodeId) -> Option<Axis> {
        if let Node::Scan(scan, _) = self[id] { Some(self.scan(scan).axis) } else { None }
    }

    /// Equal scans stay apart, since each may get a range of its own.
    pub fn add_scan(&mut self, scan: Scan) -> ScanId {
        self.scans.push(scan);
        ScanId::new(self.scans.len() - 1)
    }

    pub(crate) fn set_scan_range(&mut self, id: ScanId, range: Range) {
        self.scans[id.index()].range = range;
    }

    /// What the node is computed from. For a scan's component, that is all the scan's starts and steps.
    pub fn operands(&self, id: NodeId) -> SmallVec<[NodeId; 4]> {
        self.operands_of(self[id])
    }

    fn operands_of(&self, node: Node) -> SmallVec<[NodeId; 4]> {
        if let Node::Scan(scan, _) = node {
            return self.scan(scan).inits.iter().chain(&self.scan(scan).steps).copied().collect();
        }
        let mut operands = smallvec![];
        node.map(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// The nodes that `roots` depend on, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        self.reachable_until(roots, |_| false)
    }

    /// Like [`Self::reachable`], but does not look at the operands of a node for which `is_leaf` holds.
    pub fn reachable_until(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        is_leaf: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        let mut seen = FixedBitSet::with_capacity(self.len());
        let mut pending: Vec<_> = roots.into_iter().collect();
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if !seen.put(id.index()) {
                found.push(id);
                if !is_leaf(id) {
                    pending.extend(self.operands(id));
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// Rebuilds `roots`, passing each node on the way, with its operands rebuilt, through `rewrite`.
    pub fn rewrite(&mut self, roots: &[NodeId], mut rewrite: impl FnMut(&mut Self, NodeId) -> NodeId) -> Vec<NodeId> {
        let mut new: FxHashMap<NodeId, NodeId> = FxHashMap::default();
        let mut new_scans = FxHashMap::default();
        for id in self.reachable(roots.iter().copied()) {
            self.origin = self.facts[id.index()].origin;
            let node = match self[id] {
                Node::Scan(old, component) => {
                    let scan = *new_scans.entry(old).or_insert_with(|| {
                        let mut scan = self.scan(old).clone();
                        scan.inits.iter_mut().chain(&mut scan.steps).for_each(|id| *id = new[id]);
                        if scan == *self.scan(old) { old } else { self.add_scan(scan) }
                    });
                    Node::Scan(scan, component)
                }
                node => node.map(|operand| new[&operand]),
            };
            let rebuilt = self.add(node);
            new.insert(id, rewrite(self, rebuilt));
        }
        self.origin = None;
        roots.iter().map(|root| new[root]).collect()
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        if let Some(simpler) = self.simplify(node) {
            return simpler;
        }
        let (index, is_new) = self.nodes.insert_full(node);
        if is_new {
            self.facts.push(self.facts_of(node));
        }
        NodeId::new(index)
    }

    /// `inside` where the coordinate on `axis` is in `range`, otherwise `outside`.
    pub fn within(&mut self, axis: Axis, range: Range, inside: NodeId, outside: NodeId) -> NodeId {
        if range.is_empty() {
            return outside;
        }
        let above = self.add(Node::Region { axis, bound: range.end, below: inside, above: outside });
        self.add(Node::Region { axis, bound: range.start, below: outside, above })
    }

    fn simplify(&mut self, node: Node) -> Option<NodeId> {
        let folded = match node {
            Node::Unary(op, a) => op.apply(self.constant(a)?),
            Node::Binary(op, a, b) => match (op, self.constant(a), self.constant(b)) {
                (_, Some(a), Some(b)) => op.apply(a, b),
                (BinaryOp::And | BinaryOp::Or, x, y) if self.ty(a) == Ty::Bool => {
                    let (known, other) = if x.is_some() { (a, b) } else { (b, a) };
                    return Some(if x.or(y)?.is_true() == (op == BinaryOp::And) { other } else { known });
                }
                _ => return None,
            },
            Node::Cast(ty, a) if self.ty(a) == ty => return Some(a),
            Node::Cast(ty, a) => self.constant(a)?.cast(ty),
            Node::Select(_, a, b) | Node::Region { below: a, above: b, .. } if a == b => return Some(a),
            Node::Select(condition, a, b) => return Some(if self.constant(condition)?.is_true() { a } else { b }),
            Node::Region { bound, below, .. } if bound > i32::MAX.into() => return Some(below),
            Node::Region { bound, above, .. } if bound <= i32::MIN.into() => return Some(above),
            Node::Shift { by: 0, operand, .. } => return Some(operand),
            Node::Shift { axis, operand, .. } | Node::At { axis, operand, .. }
                if !self.axes(operand).contains(axis) =>
            {
                return Some(operand);
            }
            Node::Shift { axis, by, operand } => match self[operand] {
                Node::Shift { axis: inner, by: more, operand } if inner == axis => {
                    return Some(self.add(Node::Shift { axis, by: by + more, operand }));
                }
                _ => return None,
            },
            _ => return None,
        };
        // Neither the text form nor generated code tells NaNs apart, so they are one node.
        let folded = if folded.float().is_nan() { Value::from_float(folded.ty(), f64::NAN) } else { folded };
        Some(self.add(Node::Const(folded)))
    }

    fn facts_of(&self, node: Node) -> Facts {
        let operands = self.operands_of(node);
        let axes = operands.iter().fold(AxisSet::EMPTY, |axes, &operand| axes.union(self.axes(operand)));
        let (ty, axes) = match node {
            Node::Const(value) => (value.ty(), axes),
            Node::Scalar(_, ty) | Node::Carry(_, ty) | Node::Cast(ty, _) => (ty, axes),
            Node::Load { ty, axes, .. } => (ty, axes),
            Node::Index(axis) => (Ty::I32, axes.with(axis)),
            Node::Unary(op, a) => (op.result(self.ty(a)), axes),
            Node::Binary(op, a, _) => (op.result(self.ty(a)), axes),
            Node::Select(_, a, _) | Node::Shift { operand: a, .. } => (self.ty(a), axes),
            Node::At { axis, index, operand } => {
                (self.ty(operand), self.axes(operand).without(axis).union(self.axes(index)))
            }
            Node::Region { axis, below, .. } => (self.ty(below), axes.with(axis)),
            Node::Scan(id, component) => {
                (self.ty(self.scan(id).inits[component as usize]), axes.with(self.scan(id).axis))
            }
        };
        let open = match node {
            Node::Carry(..) => true,
            Node::Scan(..) => false,
            _ => operands.iter().any(|&operand| self.is_open(operand)),
        };
        let uniform = match node {
            Node::Const(_) | Node::Scalar(..) => true,
            Node::Unary(..) | Node::Binary(..) | Node::Cast(..) | Node::Select(..) => {
                operands.iter().all(|&operand| self.is_uniform(operand))
            }
            _ => false,
        };
        Facts { ty, axes, uniform, open, origin: self.origin }
    }
}

//! Programs: declarations, and statements that store nodes of the graph in fields.

use crate::{Axis, AxisSet, Domain, Graph, Node, NodeId, Range, Ty};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

crate::id!(
    #[derive(Serialize, Deserialize)]
    FieldId
);
crate::id!(
    #[derive(Serialize, Deserialize)]
    ScalarId
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AxisDecl {
    pub name: String,
    pub vertical: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalarDecl {
    pub name: String,
    pub ty: Ty,
}

/// One axis of a field. Strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dim {
    pub axis: Axis,
    pub range: Range,
    pub stride: i64,
}

/// The neighbour dimension of a sparse field or a table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    pub count: u32,
    pub stride: i64,
}

/// An array in memory. Its address, given with each call, is that of the first point of its ranges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    pub dims: Vec<Dim>,
    pub slots: Slots,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Store {
    pub field: FieldId,
    pub slot: u32,
    pub domain: Domain,
    pub value: NodeId,
    /// Whether each element becomes the largest of itself and its points' values, as [`crate::Value::larger`] orders
    /// them. With a stride of zero that is a reduction.
    pub is_maximum: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub axes: Vec<AxisDecl>,
    pub fields: Vec<Field>,
    pub scalars: Vec<ScalarDecl>,
    /// Pairs of fields that may share memory. All other fields are disjoint.
    pub overlaps: Vec<(FieldId, FieldId)>,
    pub graph: Graph,
    /// Statements run in order. Each computes all its values, then makes its stores in order.
    pub statements: Vec<Vec<Store>>,
}

impl Slots {
    pub const DENSE: Self = Self { count: 1, stride: 0 };
}

impl Field {
    pub fn axes(&self) -> AxisSet {
        self.dims.iter().map(|dim| dim.axis).collect()
    }

    pub fn domain(&self) -> Domain {
        self.dims.iter().map(|dim| (dim.axis, dim.range)).collect()
    }

    /// The bytes from its first point to the end of its last, if no stride is negative.
    pub fn span(&self) -> Option<usize> {
        let extents = self.dims.iter().map(|dim| (dim.range.len(), dim.stride));
        let mut extents = extents.chain([(self.slots.count.into(), self.slots.stride)]);
        let further = |last: usize, (length, stride): (i64, i64)| {
            last.checked_add(usize::try_from(stride.checked_mul((length - 1).max(0))?).ok()?)
        };
        extents.try_fold(1, further)?.checked_mul(self.ty.bytes())
    }

    /// How many elements the point with all coordinates zero lies before the first point.
    pub fn origin_offset(&self) -> i64 {
        self.dims.iter().fold(0, |sum, dim| sum.wrapping_add(dim.range.start.wrapping_mul(dim.stride)))
    }
}

impl Program {
    pub fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.index()]
    }

    pub fn axis_name(&self, axis: Axis) -> &str {
        &self.axes[axis.index()].name
    }

    pub fn is_vertical(&self, axis: Axis) -> bool {
        self.axes[axis.index()].vertical
    }

    pub fn load(&mut self, field: FieldId, slot: u32) -> NodeId {
        self.graph.add(Node::load(field, &self.fields[field.index()], slot))
    }

    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.statements.iter().flatten()
    }

    /// Gives each store the value that [`Graph::rewrite`] makes of its own.
    pub fn rewrite(&mut self, rewrite: impl FnMut(&mut Graph, NodeId) -> NodeId) {
        let values: Vec<_> = self.stores().map(|store| store.value).collect();
        let values = self.graph.rewrite(&values, rewrite);
        self.statements.iter_mut().flatten().zip(values).for_each(|(store, value)| store.value = value);
    }

    /// Whether two different fields may share memory.
    pub fn overlap(&self, a: FieldId, b: FieldId) -> bool {
        self.overlaps.contains(&(a, b)) || self.overlaps.contains(&(b, a))
    }

    /// Whether a field may share memory with any other.
    pub fn is_aliased(&self, field: FieldId) -> bool {
        self.overlaps.iter().any(|&(a, b)| a == field || b == field)
    }

    /// A box as `[Cell 0..10, K 0..5]`.
    pub fn describe(&self, domain: &Domain) -> String {
        format!("[{}]", domain.iter().map(|(axis, range)| format!("{} {range}", self.axis_name(axis))).join(", "))
    }
}

//! What the front end knows of one call: everything about the arguments but their addresses and contents.

use crate::Dimension;
use bise_ir::{FieldId, Range, Ty, Value};

/// One dimension of an array. The stride counts elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub dimension: Dimension,
    pub range: Range,
    pub stride: i64,
}

/// What makes an array a neighbour table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub codomain: Dimension,
    pub skip_value: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub ty: Ty,
    pub extents: Vec<Extent>,
    pub table: Option<Table>,
}

/// What the offset provider holds under a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Offset {
    Missing,
    Cartesian(Dimension),
    /// An index into [`Call::arrays`].
    Table(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Call<'a> {
    /// The fields among [`crate::Source::leaves`], then the tables.
    pub arrays: Vec<&'a Array>,
    /// The scalars among the leaves. Ahead of the first call their values are not known.
    pub scalars: Vec<Option<Value>>,
    /// One for each of [`crate::Source::offsets`].
    pub offsets: Vec<Offset>,
    /// Pairs of arrays, the earlier one first, that may share memory.
    pub overlaps: Vec<(usize, usize)>,
    /// Pairs of arrays, the earlier one first, that are the same view of the same memory.
    pub twins: Vec<(usize, usize)>,
}

impl Call<'_> {
    /// Twins are one field, so that the graph shows every dependence between them.
    pub fn field_of(&self, array: usize) -> FieldId {
        let twins_of = |array: usize| {
            self.twins.iter().filter(move |&&(a, b)| a == array || b == array).flat_map(|&(a, b)| [a, b])
        };
        // Two that are only read are not paired with each other, but each is with the one that is written.
        FieldId::new(twins_of(array).flat_map(twins_of).fold(array, usize::min))
    }
}

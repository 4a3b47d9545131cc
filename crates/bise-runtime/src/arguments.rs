//! The arguments of one call, and which of them share memory.

use bise_gtir::{Array, Extent, Kind, Offset};
use bise_ir::{Result, Value, refuse};
use std::ops::Range;
use std::sync::Arc;

/// What a plan depends on, of one array.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub array: Array,
    /// The GPU that holds it, if one does.
    pub device: Option<i32>,
    pub writable: bool,
}

#[derive(Clone, Debug)]
pub struct View {
    pub layout: Arc<Layout>,
    /// Of the first point.
    pub address: u64,
    /// The addresses between its lowest and its highest byte.
    pub(crate) span: Range<u64>,
}

impl View {
    pub fn new(layout: Layout, address: u64) -> Result<Self> {
        let (bytes, extents) = (layout.array.ty.bytes() as i64, &layout.array.extents);
        let reaches = || extents.iter().map(|extent| (extent.range.len() - 1) * extent.stride * bytes);
        let (below, above): (i64, i64) = (reaches().filter(|&by| by < 0).sum(), reaches().filter(|&by| by > 0).sum());
        let span = match extents.iter().any(|extent| extent.range.is_empty()) {
            true => 0..0,
            false => address.wrapping_add_signed(below)..address.wrapping_add_signed(above + bytes),
        };
        if !span.is_empty() && !address.is_multiple_of(bytes as u64) {
            refuse!("is not aligned to its {bytes}-byte elements");
        }
        Ok(Self { layout: Arc::new(layout), address, span })
    }

    /// Whether it may be written, and each point has an element of its own.
    pub(crate) fn is_assignable(&self) -> bool {
        let has_own_elements = |extent: &Extent| extent.stride != 0 || extent.range.len() <= 1;
        self.layout.writable && self.layout.array.extents.iter().all(has_own_elements)
    }

    #[inline]
    pub(crate) fn is_twin(&self, other: &Self) -> bool {
        self.address == other.address
            && (Arc::ptr_eq(&self.layout, &other.layout) || self.layout.array == other.layout.array)
    }

    /// Whether the two differ in their ranges alone, so that a point is the same element in both.
    pub(crate) fn is_aligned_with(&self, other: &Self) -> bool {
        let (a, b) = (&self.layout.array, &other.layout.array);
        let origin = |view: &Self| {
            let extents = view.layout.array.extents.iter();
            let elements = extents.fold(0i64, |sum, e| sum.wrapping_add(e.range.start.wrapping_mul(e.stride)));
            view.address.wrapping_sub(elements.wrapping_mul(a.ty.bytes() as i64) as u64)
        };
        let is_alike = |(x, y): (&Extent, &Extent)| {
            (&x.dimension, x.stride) == (&y.dimension, y.stride)
                && (x.dimension.kind != Kind::Local || x.range == y.range)
        };
        (a.ty, &a.table, a.extents.len(), origin(self)) == (b.ty, &b.table, b.extents.len(), origin(other))
            && a.extents.iter().zip(&b.extents).all(is_alike)
    }
}

#[inline]
pub fn spans_meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// In the order of [`bise_gtir::Call`].
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub views: Vec<View>,
    pub scalars: Vec<Value>,
    pub offsets: Vec<Offset>,
}

/// Two arrays, the earlier one first, that may share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alias {
    pub pair: (usize, usize),
    /// Whether they are the same view.
    pub twins: bool,
}

impl Arguments {
    pub fn aliases(&self) -> Vec<Alias> {
        let mut order: Vec<_> = (0..self.views.len()).filter(|&number| !self.views[number].span.is_empty()).collect();
        order.sort_unstable_by_key(|&number| self.views[number].span.start);
        let mut aliases = Vec::new();
        for (position, &a) in order.iter().enumerate() {
            let view = &self.views[a];
            for &b in order[position + 1..].iter().take_while(|&&b| self.views[b].span.start < view.span.end) {
                aliases.push(Alias { pair: (a.min(b), a.max(b)), twins: view.is_twin(&self.views[b]) });
            }
        }
        aliases.sort_unstable();
        aliases
    }
}

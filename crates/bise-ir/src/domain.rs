//! Axes, half-open ranges and the boxes that they span.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::fmt;

pub const MAX_AXES: usize = 16;

crate::id!(
    /// A horizontal or vertical dimension. Neighbour dimensions are slots of a field, not axes.
    #[derive(Serialize, Deserialize)]
    Axis
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AxisSet(u16);

impl AxisSet {
    pub const EMPTY: Self = Self(0);

    pub fn with(self, axis: Axis) -> Self {
        Self(self.0 | 1 << axis.0)
    }

    pub fn without(self, axis: Axis) -> Self {
        Self(self.0 & !(1 << axis.0))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, axis: Axis) -> bool {
        self.0 >> axis.0 & 1 == 1
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Axis> {
        (0..MAX_AXES).map(Axis::new).filter(move |&axis| self.contains(axis))
    }
}

impl FromIterator<Axis> for AxisSet {
    fn from_iter<T: IntoIterator<Item = Axis>>(axes: T) -> Self {
        axes.into_iter().fold(Self::EMPTY, Self::with)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    pub start: i64,
    pub end: i64,
}

impl Range {
    /// Stands for "no bound". It is far beyond any coordinate, and far from overflow.
    pub const INFINITY: i64 = 1 << 48;
    pub const ALL: Self = Self::new(-Self::INFINITY, Self::INFINITY);
    pub const EMPTY: Self = Self::new(0, 0);
    /// A gather's index counts as the nearest of these. They reach past every field, and leave int32 room for a shift.
    pub const INDICES: Self = Self::new(-(3 << 29), 3 << 29);

    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    pub fn point(at: i64) -> Self {
        Self::new(at, at + 1)
    }

    pub fn len(self) -> i64 {
        (self.end - self.start).max(0)
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    pub fn is_bounded(self) -> bool {
        self.start > -Self::INFINITY / 2 && self.end < Self::INFINITY / 2
    }

    pub fn shifted(self, by: i64) -> Self {
        Self::new(self.start + by, self.end + by)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    pub fn hull(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::new(self.start.min(other.start), self.end.max(other.end)),
        }
    }

    pub fn covers(self, other: Self) -> bool {
        other.is_empty() || (self.start <= other.start && other.end <= self.end)
    }

    /// The nearest point of a range that is not empty.
    pub fn nearest(self, at: i64) -> i64 {
        at.min(self.end - 1).max(self.start)
    }

    /// Where the points of `self` land when each moves to the nearest point of `limits`.
    pub fn clamped(self, limits: Self) -> Self {
        Self::new(limits.nearest(self.start), limits.nearest(self.end - 1) + 1)
    }

    pub fn split(self, at: i64) -> (Self, Self) {
        (Self::new(self.start, at.min(self.end)), Self::new(at.max(self.start), self.end))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}

/// A box: a range on each of some axes, and no limit on the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Domain(SmallVec<[(Axis, Range); 3]>);

impl Domain {
    pub fn range(&self, axis: Axis) -> Range {
        self.iter().find(|&(a, _)| a == axis).map_or(Range::ALL, |(_, range)| range)
    }

    pub fn with(&self, axis: Axis, range: Range) -> Self {
        self.iter().filter(|&(a, _)| a != axis).chain([(axis, range)]).collect()
    }

    pub fn without(&self, axis: Axis) -> Self {
        self.iter().filter(|&(a, _)| a != axis).collect()
    }

    /// The ranges, in the order of their axes.
    pub fn iter(&self) -> impl Iterator<Item = (Axis, Range)> + '_ {
        self.0.iter().copied()
    }

    pub fn axes(&self) -> AxisSet {
        self.iter().map(|(axis, _)| axis).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().any(|(_, range)| range.is_empty())
    }

    pub fn volume(&self) -> i64 {
        self.iter().fold(1, |volume, (_, range)| volume.saturating_mul(range.len()))
    }

    pub fn intersect(&self, other: &Self) -> Self {
        self.axes().union(other.axes()).iter().map(|a| (a, self.range(a).intersect(other.range(a)))).collect()
    }

    pub fn meets(&self, other: &Self) -> bool {
        !self.intersect(other).is_empty()
    }

    /// The smallest box around two boxes, neither of them empty.
    pub fn hull(&self, other: &Self) -> Self {
        self.axes().union(other.axes()).iter().map(|a| (a, self.range(a).hull(other.range(a)))).collect()
    }

    /// Disjoint boxes that together hold the points of `self` outside `hole`.
    pub fn subtract(&self, hole: &Self) -> Vec<Self> {
        if !self.meets(hole) {
            return vec![self.clone()];
        }
        let mut rest = self.clone();
        let mut boxes = Vec::new();
        for (axis, cut) in hole.iter() {
            let range = rest.range(axis);
            let outside = [range.split(cut.start).0, range.split(cut.end).1];
            boxes.extend(outside.into_iter().filter(|r| !r.is_empty()).map(|r| rest.with(axis, r)));
            rest = rest.with(axis, range.intersect(cut));
        }
        boxes
    }

    /// Disjoint boxes that cover what lies in none of the `holes`.
    pub fn outside<'a>(&self, holes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let cut = |rest: Vec<Self>, hole| rest.iter().flat_map(|part| part.subtract(hole)).collect();
        holes.into_iter().fold(vec![self.clone()], cut)
    }
}

impl FromIterator<(Axis, Range)> for Domain {
    fn from_iter<T: IntoIterator<Item = (Axis, Range)>>(ranges: T) -> Self {
        let mut ranges: SmallVec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|&(axis, _)| axis);
        Self(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtracting_a_hole_leaves_disjoint_boxes_around_it() {
        let square = |start, end| (0..2).map(|a| (Axis(a), Range::new(start, end))).collect::<Domain>();
        let rest = square(0, 10).subtract(&square(2, 5));
        assert_eq!(rest.iter().map(Domain::volume).sum::<i64>(), 91);
        for (i, a) in rest.iter().enumerate() {
            assert!(!a.meets(&square(2, 5)));
            assert!(rest[..i].iter().all(|b| !a.meets(b)));
        }
    }
}

//! The one count of bytes: each element of a field counts once, however often it is met.

use crate::{Domain, FieldId, Footprint, Node, Patch, Program, Store, demand, footprint};
use rustc_hash::FxHashMap;

/// The elements that have been counted.
#[derive(Default)]
pub struct Counted(FxHashMap<(FieldId, u32), Vec<Domain>>);

impl Counted {
    /// The bytes of a box that lie in its field and are new.
    pub fn add(&mut self, program: &Program, field: FieldId, slot: u32, domain: &Domain) -> u64 {
        let (known, field) = (self.0.entry((field, slot)).or_default(), program.field(field));
        let inside: Domain = field.dims.iter().map(|d| (d.axis, d.range.intersect(domain.range(d.axis)))).collect();
        let covers = |known: &Domain| inside.iter().all(|(axis, range)| known.range(axis).covers(range));
        if inside.is_empty() || known.iter().any(covers) {
            return 0;
        }
        let points = inside.outside(known.iter()).iter().fold(0, |sum: i64, new| sum.saturating_add(new.volume()));
        let widened = footprint::absorbing(known, inside);
        known.push(widened);
        (points as u64).saturating_mul(field.ty.bytes() as u64)
    }
}

pub fn of<'a>(program: &Program, patches: impl IntoIterator<Item = &'a Patch>) -> u64 {
    let mut counted = Counted::default();
    patches.into_iter().map(|patch| counted.add(program, patch.field, patch.slot, &patch.domain)).sum()
}

impl Footprint {
    pub fn bytes(&self, program: &Program) -> u64 {
        of(program, &self.reads) + of(program, &self.writes)
    }
}

/// The bytes that a program must move: each needed input read once, each output written once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Floor {
    pub read: u64,
    pub written: u64,
}

pub fn floor(program: &Program) -> Floor {
    let add = |sum: Floor, own: Floor| Floor { read: sum.read + own.read, written: sum.written + own.written };
    floor_by_field(program).into_iter().fold(Floor::default(), add)
}

pub fn floor_by_field(program: &Program) -> Vec<Floor> {
    let (mut touched, mut written) = (Counted::default(), Counted::default());
    let mut floor = vec![Floor::default(); program.fields.len()];
    for stores in &program.statements {
        let is_copy = |store: &Store| matches!(program.graph[store.value], Node::Load { field, slot, .. } if (field, slot) == (store.field, store.slot));
        let stores: Vec<_> = stores.iter().filter(|store| !is_copy(store)).cloned().collect();
        for (field, slot, domain) in demand::loads(&program.graph, &stores, demand::GuardedShifts::Estimate) {
            floor[field.index()].read += touched.add(program, field, slot, &domain);
        }
        for store in &stores {
            floor[store.field.index()].written += written.add(program, store.field, store.slot, &store.domain);
            touched.add(program, store.field, store.slot, &store.domain);
        }
    }
    floor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_computed_offset_moves_as_many_levels_as_are_stored() {
        let text = "program p\naxis K vertical\nfield a float64 [K 0..80 *1]\nfield by int32 [K 0..80 *1]\n\
                    field out float64 [K 0..80 *1]\n%0 = load a\n%1 = load by\n%2 = index K\n%3 = plus %2, %1\n\
                    %4 = at K %3, %0\nstatement\nstore out [K 78..80] %4\n";
        assert_eq!(floor(&crate::parse(text).unwrap()), Floor { read: 2 * (8 + 4), written: 2 * 8 });
    }
}

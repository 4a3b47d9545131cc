//! Lays out a stage's own memory: its temporaries, and the scratch memory of each unit.
//!
//! Two of them share memory if every unit that uses the one has ended before any that uses the other starts.

use crate::Stage;
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;
use std::ops::Range;

const ALIGNMENT: usize = 512;

/// Offsets are in bytes.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The units that it follows, but for those that it follows through others.
    pub after: Vec<usize>,
    pub scratch: usize,
    /// Fields, each with its offset.
    pub temporaries: Vec<(usize, usize)>,
}

impl Stage {
    /// Each unit's place, given the scratch memory that its plan needs, and the bytes of all.
    pub fn place(&self, scratch_bytes: &[usize]) -> (Vec<Place>, usize) {
        let mut users: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (number, unit) in self.units.iter().enumerate() {
            unit.temporaries.iter().for_each(|&(_, id)| users.entry(id).or_default().push(number));
        }
        let (mut places, mut ancestors) = (Vec::new(), Vec::<FixedBitSet>::new());
        let (mut taken, mut offsets) = (Vec::<(Range<usize>, Vec<usize>)>::new(), BTreeMap::new());
        for (number, (unit, needs)) in self.units.iter().zip(&self.dependencies).enumerate() {
            let mut ended = FixedBitSet::with_capacity(self.units.len());
            needs.iter().for_each(|&need| ended.union_with(&ancestors[need]));
            let after = needs.iter().copied().filter(|&need| !ended.put(need)).collect();
            let mut take = |bytes: usize, users: Vec<usize>| {
                let busy = taken.iter().filter(|(_, users)| !users.iter().all(|&user| ended[user]));
                let mut busy: Vec<_> = busy.map(|(span, _)| span.clone()).collect();
                busy.sort_by_key(|span| span.start);
                let start = busy
                    .iter()
                    .fold(0, |start, span| if span.start < start + bytes { span.end.max(start) } else { start });
                taken.extend((bytes > 0).then(|| (start..start + bytes.next_multiple_of(ALIGNMENT), users)));
                start
            };
            let temporary = |&(field, id): &(usize, usize)| {
                let bytes = unit.program.fields[field].span().unwrap_or(0);
                (field, *offsets.entry(id).or_insert_with(|| take(bytes, users[&id].clone())))
            };
            let temporaries = unit.temporaries.iter().map(temporary).collect();
            places.push(Place { after, scratch: take(scratch_bytes[number], vec![number]), temporaries });
            ancestors.push(ended);
        }
        (places, taken.iter().map(|(span, _)| span.end).max().unwrap_or(0))
    }
}

//! The bytes that a sequence moves, by field. A field here is a buffer, which each call may know by another name.

use super::Sides;
use crate::Traffic;
use bise_opt::{Sequence, Unit};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct FieldBytes {
    pub name: String,
    pub role: Role,
    #[serde(flatten)]
    pub moved: Sides<Moved>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// No call writes it.
    Input,
    Output,
    /// It is declared dead on return.
    Scratch,
    /// All the values that programs store between their own kernels.
    Intermediates,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Moved {
    pub read: u64,
    pub written: u64,
    /// The kernels that read it.
    pub readers: usize,
}

impl Moved {
    pub fn total(self) -> u64 {
        self.read + self.written
    }
}

impl std::ops::Add for Moved {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            read: self.read + other.read,
            written: self.written + other.written,
            readers: self.readers + other.readers,
        }
    }
}

/// Each buffer has its name in the first call that writes it, or else in the first that reads it. The call's number
/// tells apart those of one name.
pub struct Names(BTreeMap<usize, String>);

/// A field and its slices count as the first of them.
fn first_alias(sequence: &Sequence, buffer: usize) -> usize {
    let earlier = sequence.aligned.iter().filter(|pair| pair.1 == buffer).map(|pair| pair.0).min();
    earlier.map_or(buffer, |earlier| first_alias(sequence, earlier))
}

impl Names {
    pub fn of(sequence: &Sequence) -> Self {
        let mut uses = Vec::new();
        for (event, call) in (0..sequence.events.len()).filter_map(|event| Some((event, sequence.call(event)?))) {
            for (number, (field, buffer)) in call.program.fields.iter().zip(&call.buffers).enumerate() {
                let is_read_only = call.program.stores().all(|store| store.field.index() != number);
                uses.extend(buffer.map(|buffer| (first_alias(sequence, buffer), is_read_only, event, &field.name)));
            }
        }
        uses.sort();
        uses.dedup_by_key(|(buffer, ..)| *buffer);
        let label = |&(buffer, _, event, name): &(usize, bool, usize, &String)| {
            let is_shared = uses.iter().any(|other| other.3 == name && other.0 != buffer);
            (buffer, if is_shared { format!("{name} of call {}", event + 1) } else { name.clone() })
        };
        Self(uses.iter().map(label).collect())
    }

    pub fn of_all(&self, sequence: &Sequence, buffers: &[usize]) -> Vec<String> {
        let buffers: BTreeSet<_> = buffers.iter().map(|&buffer| first_alias(sequence, buffer)).collect();
        buffers.iter().filter_map(|buffer| self.0.get(buffer)).cloned().collect()
    }
}

/// By buffer. What has none is an intermediate.
#[derive(Default)]
pub struct Tally(BTreeMap<Option<usize>, Sides<Moved>>);

impl Tally {
    /// Returns the bytes of the unit's kernels.
    pub fn add(&mut self, unit: &Unit, kernels: &[Traffic], side: fn(&mut Sides<Moved>) -> &mut Moved) -> u64 {
        for traffic in kernels {
            let reads = traffic.reads.iter().map(|(id, flow)| (id, Moved { read: flow.bytes, written: 0, readers: 1 }));
            let writes =
                traffic.writes.iter().map(|(id, flow)| (id, Moved { written: flow.bytes, ..Moved::default() }));
            for (id, more) in reads.chain(writes) {
                let moved = side(self.0.entry(unit.buffers.get(id.index()).copied().flatten()).or_default());
                *moved = *moved + more;
            }
        }
        kernels.iter().map(Traffic::total).sum()
    }

    pub fn finish(self, sequence: &Sequence, names: &Names) -> Vec<FieldBytes> {
        let (first, mut merged) = (|buffer| first_alias(sequence, buffer), Self::default().0);
        for (buffer, moved) in self.0 {
            let known = merged.entry(buffer.map(first)).or_default();
            *known = [*known, moved].into_iter().sum();
        }
        let dead: Vec<_> = sequence.deaths.iter().flat_map(|(_, dead)| dead).copied().map(first).collect();
        let field = |(buffer, moved): (Option<usize>, Sides<Moved>)| {
            let role = match buffer {
                None => Role::Intermediates,
                Some(buffer) if dead.contains(&buffer) => Role::Scratch,
                Some(_) if moved.plain.written > 0 => Role::Output,
                Some(_) => Role::Input,
            };
            let name = buffer.and_then(|buffer| names.0.get(&buffer)).map_or("(within programs)", String::as_str);
            FieldBytes { name: name.into(), role, moved }
        };
        let mut fields: Vec<_> = merged.into_iter().map(field).collect();
        fields.sort_by_key(|field| std::cmp::Reverse((field.moved.whole.total(), field.moved.plain.total())));
        fields
    }
}

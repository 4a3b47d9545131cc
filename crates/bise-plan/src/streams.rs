//! How a kernel's loads and stores use the caches: which to start early, and which are not worth keeping.

use crate::kernel::points;
use crate::{Body, Entry, Inst, Kernel, Listing, Part, Piece, Place, Plan, ValueId};
use bise_ir::{Field, FieldId, Program, Range};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A taller column's outputs would crowd the first-level cache.
pub const MOST_STREAMED_LEVELS: i64 = 256;

/// Contiguous levels of an output, which the CPU writes past its caches.
#[derive(Clone, Debug, PartialEq)]
pub struct Streamed {
    pub field: FieldId,
    pub slot: u32,
    pub levels: Range,
}

impl Kernel {
    /// The outputs of a stage that the kernel does not read.
    pub(crate) fn streamed(&self, plan: &Plan, pieces: &[Piece]) -> Vec<Streamed> {
        let is_low = self.parts.iter().all(|part| part.levels().len() <= MOST_STREAMED_LEVELS);
        if !(self.shape.hints.put_away && self.shape.levels_inside && is_low) {
            return Vec::new();
        }
        // Each output's hull, and how many of its levels are written.
        let mut outputs: BTreeMap<_, (Range, i64)> = BTreeMap::new();
        for Piece { levels, body, .. } in pieces {
            for write in &body.writes {
                let Place::Field(field, slot) = write.place else { continue };
                let (hull, count) = outputs.entry((field, slot)).or_insert((Range::EMPTY, 0));
                (*hull, *count) = (hull.hull(*levels), *count + levels.len());
            }
        }
        let reads = self.all_reads(&plan.program);
        outputs.retain(|&(field, _), &mut (hull, count)| {
            let Field { dims, ty, .. } = plan.program.field(field);
            let Some(along) = dims.iter().find(|dim| Some(dim.axis) == self.level) else { return false };
            // A line that is written in part must be fetched after all.
            let strides = dims.iter().filter(|dim| dim.axis != along.axis).map(|dim| dim.stride);
            let mut steps = strides.chain([hull.start - along.range.start, count]);
            let fills_lines =
                steps.all(|elements| elements * ty.bytes() as i64 % i64::from(plan.machine.line_bytes) == 0);
            (along.stride, hull.len()) == (1, count)
                && (fills_lines || plan.schedule.cache_hints == 2)
                && !reads.iter().any(|read| read.field == field)
        });
        outputs.into_iter().map(|((field, slot), (levels, _))| Streamed { field, slot, levels }).collect()
    }

    /// The loads that a thread makes at every level, each from one column and at a fixed distance from that level.
    pub(crate) fn regular_loads(
        &self,
        program: &Program,
        body: &Body,
        listing: &Listing,
    ) -> impl Iterator<Item = ValueId> {
        let varying = body.varying(self.level);
        let is_computed = |at: ValueId| !matches!(body[at], Inst::Coord { .. } | Inst::Clamp { .. });
        listing.each_level.iter().filter_map(move |entry| {
            let &Entry::Value(id) = entry else { return None };
            let Inst::Load { field, ref coords, .. } = body[id] else { return None };
            let is_regular =
                program.field(field).dims.iter().zip(coords).all(|(dim, &at)| match Some(dim.axis) == self.level {
                    true => !is_computed(at) && !body[at].operands().into_iter().any(is_computed),
                    false => !varying[at.index()],
                });
            (is_regular && coords.len() > 1).then_some(id)
        })
    }

    /// One of those for each row of memory. Where columns lie side by side, the first gather of a field stands for
    /// all: neighbouring threads fetch the rest.
    pub(crate) fn worth_prefetching(&self, program: &Program, body: &Body, listing: &Listing) -> Vec<ValueId> {
        let mut loads = Vec::new();
        for id in self.regular_loads(program, body, listing) {
            let Inst::Load { field, slot, ref coords } = body[id] else { continue };
            let across = program.field(field).dims.iter().map(|dim| dim.axis).zip(coords.iter().copied());
            let across = across.filter(|&(axis, _)| Some(axis) != self.level);
            let is_gather = across.clone().any(|(axis, at)| !body[at].is_own(axis));
            loads.push((is_gather, (field, slot, across.filter(|_| self.shape.levels_inside).collect_vec()), id));
        }
        let own_first = loads.into_iter().sorted_by_key(|&(is_gather, ..)| is_gather);
        own_first.unique_by(|(_, row, _)| row.clone()).map(|(.., id)| id).collect()
    }

    /// For each field that a part reads, whether a stage is the last to use each element that it reads of it.
    pub(crate) fn last_reads(&self, program: &Program, part: &Part, stage: usize) -> FxHashMap<FieldId, bool> {
        let mut fields = FxHashMap::default();
        for (number, pieces) in part.stages().enumerate() {
            for piece in pieces {
                let (mut seen, axes) = (FxHashSet::default(), points(&part.columns, self.level, piece.levels).axes());
                for read in self.reads(program, part, piece) {
                    // The ends of a run are read by the next layer of blocks too.
                    let is_shifted = !seen.insert((read.field, read.slot)) && piece.levels.len() > 1;
                    *fields.entry(read.field).or_insert(true) &= number <= stage
                        && read.own_column
                        && read.domain.axes() == axes
                        && !(is_shifted && self.shape.run.is_some());
                }
            }
        }
        fields
    }
}

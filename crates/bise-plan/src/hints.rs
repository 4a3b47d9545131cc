//! Chooses what a kernel's loads and stores tell the caches.

use crate::{Access, Kernel, Machine, Plan, Schedule, Shape};
use bise_ir::{FieldId, Program};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hints {
    /// Data at its last use leaves the cache first.
    pub last_use: bool,
    /// Other data is fetched in larger pieces.
    pub wide: bool,
    /// Outputs leave the cache first, or on the CPU never enter it.
    pub put_away: bool,
    /// Neither of those that leave the cache first holds for a ragged field.
    pub spares_ragged: bool,
}

impl Kernel {
    /// The fields with levels among these accesses.
    pub(crate) fn streams(&self, accesses: impl IntoIterator<Item = Access>) -> BTreeSet<FieldId> {
        let has_levels = |access: &Access| self.level.is_some_and(|level| access.domain.axes().contains(level));
        accesses.into_iter().filter(has_levels).map(|access| access.field).collect()
    }

    /// Whether a field's levels start inside cache lines, as in unpadded arrays from Fortran. Neighbouring warps
    /// then share lines, which must stay in the cache until both are done.
    fn is_ragged(&self, program: &Program, machine: &Machine, field: FieldId) -> bool {
        let field = program.field(field);
        let stride = |axis| field.dims.iter().find(|dim| Some(dim.axis) == axis).map_or(0, |dim| dim.stride);
        stride(self.lane) == 1 && stride(self.level) * field.ty.bytes() as i64 % i64::from(machine.line_bytes) != 0
    }

    fn ragged_outputs(&self, program: &Program, machine: &Machine) -> usize {
        self.streams(self.all_writes()).into_iter().filter(|&field| self.is_ragged(program, machine, field)).count()
    }

    /// Whether so many outputs are a third of its streams or more.
    fn is_led_by(&self, program: &Program, outputs: usize) -> bool {
        3 * outputs >= self.streams(self.all_reads(program)).len() + self.streams(self.all_writes()).len()
    }

    /// Whether the lines that its ragged outputs share decide its speed.
    pub(crate) fn writes_shared_lines(&self, program: &Program, machine: &Machine) -> bool {
        let ragged = self.ragged_outputs(program, machine);
        !self.fits_in_cache(machine) && ragged > 0 && self.is_led_by(program, ragged)
    }

    /// Whether the kernel's hints to leave the cache first hold for this field.
    pub fn may_evict(&self, plan: &Plan, field: FieldId) -> bool {
        !(self.shape.hints.spares_ragged && self.is_ragged(&plan.program, &plan.machine, field))
    }
}

pub fn choose(
    program: &Program,
    first_scratch: FieldId,
    kernel: &Kernel,
    shape: &Shape,
    machine: &Machine,
    schedule: &Schedule,
) -> Hints {
    if schedule.cache_hints == 0 || (schedule.cache_hints == 1 && kernel.fits_in_cache(machine)) {
        return Hints::default();
    }
    let writes = kernel.all_writes();
    // Scratch is read again at once. If it is one band wide, so are its inputs, from the cache.
    let is_one_band = kernel.parts.iter().all(|part| kernel.lanes(part).len() <= shape.band * shape.columns);
    let is_prelude = is_one_band && writes.iter().all(|write| write.field >= first_scratch);
    let is_ragged = kernel.ragged_outputs(program, machine) > 0;
    let is_large = machine.is_gpu() && !kernel.fits_in_cache(machine);
    let has_narrow_blocks = shape.tile_bytes > 0 && is_ragged;
    Hints {
        last_use: !(is_prelude || shape.shares_lines || has_narrow_blocks),
        wide: !is_prelude && !kernel.jumps_between_levels(program, machine),
        put_away: !shape.shares_lines && writes.iter().all(|write| write.field < first_scratch),
        // A kernel that mostly reads needs the room more than it loses by fetching such lines twice.
        spares_ragged: is_ragged && is_large && kernel.is_led_by(program, kernel.streams(writes).len()),
    }
}

//! Finds the order of a part's strips from the tables of a variant's first call.

use bise_ir::{Field, Program, Value};
use bise_plan::Strips;
use std::sync::OnceLock;

pub struct Order {
    strips: Strips,
    /// One for each gather.
    tables: Vec<Field>,
    found: OnceLock<Option<Vec<u32>>>,
}

impl Order {
    pub fn new(program: &Program, strips: Strips) -> Self {
        let tables = strips.gathers.iter().map(|gather| program.field(gather.table).clone()).collect();
        Self { strips, tables, found: OnceLock::new() }
    }

    /// Zero stands for the order of the numbering.
    ///
    /// # Safety
    /// As for [`crate::Compiled::run`] on the host.
    pub unsafe fn address(&self, addresses: &[u64]) -> u64 {
        let entry = |number: usize, lane: i64| {
            let (gather, table, mut bits) = (self.strips.gathers[number], &self.tables[number], [0; 8]);
            let (dim, bytes) = (table.dims[0], table.ty.bytes());
            let offset = (lane - dim.range.start) * dim.stride + i64::from(gather.slot) * table.slots.stride;
            let element = addresses[gather.table.index()].wrapping_add_signed(offset * bytes as i64) as *const u8;
            // SAFETY: the kernel reads this same element, so it is inside the table.
            unsafe { element.copy_to(bits.as_mut_ptr(), bytes) };
            Value::from_bits(table.ty, u64::from_le_bytes(bits)).int() as i64
        };
        // Not `get_or_init`, which a child that is forked in the meantime would wait for forever.
        if self.found.get().is_none() {
            // A table in scratch memory has no address among the arguments.
            let is_known = self.strips.gathers.iter().all(|gather| gather.table.index() < addresses.len());
            self.found.set(is_known.then(|| crate::statistics::compiling(|| self.strips.order(entry))).flatten()).ok();
        }
        self.found.get().and_then(Option::as_ref).map_or(0, |order| order.as_ptr() as u64)
    }
}

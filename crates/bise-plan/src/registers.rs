//! Chooses a GPU kernel's register limit from what the compiler reports.
//!
//! Left to itself, the compiler saves registers by making each load wait for the one before. So a kernel is first
//! compiled with room to spare, and then again only if a slightly lower limit lets more blocks run.

use crate::{Kernel, Schedule, Shape, waves};

/// Of one multiprocessor, on every GPU since 2016.
const REGISTERS: i64 = 65536;
const MOST_THREADS: i64 = 1024;
/// With less than this share of the registers that it would take, a kernel loses more than it gains.
const SQUEEZE: f64 = 0.75;
/// A few spilled values stay in the first cache.
const HARMLESS_SPILL_BYTES: u32 = 32;

impl Shape {
    pub fn threads(&self) -> i64 {
        self.columns * self.rows
    }

    pub fn shared_bytes(&self) -> usize {
        if self.spilled_tiles.is_some() { 0 } else { self.tile_bytes }
    }

    /// The most registers that a thread can have if `blocks` run together.
    pub fn register_limit(&self, blocks: i64) -> i64 {
        let warps_in_a_quarter = ((self.threads() + 31) / 32 * blocks + 3) / 4;
        (REGISTERS / 4 / 32 / warps_in_a_quarter / 8 * 8).min(255)
    }
}

impl Kernel {
    /// A shape with a lower register limit that is worth compiling for, given the registers with the present one.
    pub fn tighter(&self, registers: u32, schedule: &Schedule, multiprocessors: u32) -> Option<Shape> {
        if let Some(shape) = waves::fit(self, registers, schedule, multiprocessors.into()) {
            return Some(shape);
        }
        let (shape, registers) = (self.shape, i64::from(registers));
        // Shared memory sets the number of blocks with sweeps.
        if schedule.resident != 0 || self.parts.iter().any(|part| !part.sweeps.is_empty()) {
            return None;
        }
        let is_mild = |&blocks: &i64| shape.register_limit(blocks) as f64 >= SQUEEZE * registers as f64;
        let blocks = (1..=MOST_THREADS / shape.threads()).take_while(is_mild).last()?;
        (shape.register_limit(blocks) < registers).then_some(Shape { resident: blocks, ..shape })
    }

    pub fn tolerates(spilled_bytes: u32) -> bool {
        spilled_bytes <= HARMLESS_SPILL_BYTES
    }
}

//! Fits a heavy GPU kernel's blocks to the GPU, so that they fill one or two waves.
//!
//! Such a kernel has many coefficients, which a thread loads once for its run of levels. Long runs save those loads,
//! but make so few blocks that a last wave which is half empty costs more. So they are taken only where they fit.

use crate::shape::divide;
use crate::{Kernel, Listing, Schedule, Shape};
use std::ops::RangeInclusive;

/// What a kernel takes with room to spare, if it runs well with the 128 registers that this shape leaves it.
const REGISTERS: RangeInclusive<u32> = 97..=150;
/// Narrow blocks spread evenly over the multiprocessors.
const COLUMNS: i64 = 64;
const RESIDENT: i64 = 8;
/// With fewer, long runs save nothing, and gathers from many fields take up to twice as long.
const FEWEST_COEFFICIENTS: usize = 8;
/// With more, the loads that long runs save are lost in the arithmetic.
const VALUES_FOR_A_COEFFICIENT: usize = 16;
const MOST_WAVES: i64 = 2;
const SHORTEST_RUN: i64 = 20;
/// The share of the waves' places that blocks must take.
const FILL: f64 = 0.85;

pub fn fit(kernel: &Kernel, registers: u32, schedule: &Schedule, multiprocessors: i64) -> Option<Shape> {
    let is_chosen = [schedule.columns, schedule.rows, schedule.run, schedule.resident] != [0; 4];
    // On long runs neighbouring blocks drift apart, and write a line that they share at different times.
    let suits = kernel.shape.run.is_some() && kernel.shape.rows == 1 && !kernel.shape.shares_lines;
    if schedule.fit_waves == 0 || is_chosen || !suits || !REGISTERS.contains(&registers) {
        return None;
    }
    let body = &kernel.largest_piece()?.1.body;
    let once = Listing::walking(body, kernel.level, schedule).once;
    let coefficients = once.iter().filter(|&&id| body[id].is_load()).count();
    if coefficients < FEWEST_COEFFICIENTS.max(body.insts.len() / VALUES_FOR_A_COEFFICIENT) {
        return None;
    }
    let (levels, places) = (kernel.shape.tile_levels, RESIDENT * multiprocessors);
    let mut trial = kernel.clone();
    (1..=levels / SHORTEST_RUN).find_map(|layers| {
        let band = kernel.shape.band * kernel.shape.columns / COLUMNS;
        let run = Some(divide(levels, layers));
        trial.shape =
            Shape { columns: COLUMNS, resident: RESIDENT, band, run, divides_by_products: false, ..kernel.shape };
        let blocks = trial.total_blocks();
        let waves = divide(blocks, places);
        let is_one_band = trial.parts.iter().all(|part| trial.blocks(part).bands == 1);
        (is_one_band && waves <= MOST_WAVES && blocks as f64 >= FILL * (waves * places) as f64).then_some(trial.shape)
    })
}

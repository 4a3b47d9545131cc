//! Deals a stage's levels out to the rows of a block that takes whole columns.
//!
//! The block waits for its slowest warp, and a warp runs different pieces one after the other. So a long piece is
//! spread over whole warps, and the short ones at the top and the bottom go to the warps that have least to do.

use crate::shape::divide;
use crate::{Piece, Shape};
use itertools::Itertools;

const WARP: i64 = 32;
/// The cost of a level, and of starting a piece.
const LEVEL: i64 = 10;
const STARTING: i64 = 7;
/// In percent of those: a piece that waits for memory, what the longest code adds to it, and one that does not wait.
const WAITING: i64 = 50;
const LONGEST: i64 = 50;
const COMPUTING: i64 = 15;

/// Row `first_row + n` walks the `n`th `run` levels of a piece.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub first_row: i64,
    pub run: i64,
}

impl Shape {
    pub fn shares(&self, pieces: &[Piece]) -> Vec<Share> {
        let together = (1..=self.rows).rev().find(|&rows| self.rows % rows == 0 && rows * self.columns <= WARP);
        let together = together.unwrap_or(1);
        let longest = pieces.iter().map(|piece| piece.levels.len()).max().unwrap_or(1);
        let shortest_run = divide(longest, self.rows);
        let trials = (shortest_run..=2 * shortest_run + 1).map(|run| deal(pieces, self.rows / together, together, run));
        trials.min_by_key(|&(slowest, _)| slowest).map(|(_, shares)| shares).unwrap_or_default()
    }
}

/// The slowest warp's cost, and shares with runs of at most `longest_run`.
fn deal(pieces: &[Piece], warps: i64, rows_in_a_warp: i64, longest_run: i64) -> (i64, Vec<Share>) {
    let (mut loads, mut shares) = (vec![0; warps as usize], vec![Share::default(); pieces.len()]);
    let size = |number: usize| pieces[number].body.insts.len() as i64;
    let largest = (0..pieces.len()).map(size).fold(1, i64::max);
    for number in (0..pieces.len()).sorted_by_key(|&number| (-pieces[number].levels.len(), -size(number))) {
        let Piece { levels, body, .. } = &pieces[number];
        let count = divide(levels.len(), rows_in_a_warp * longest_run);
        let run = divide(levels.len(), rows_in_a_warp * count);
        let weight = if body.loads() > 0 { WAITING + LONGEST * size(number) / largest } else { COMPUTING };
        // The last warp may have fewer levels.
        let cost = |warp: i64| weight * (STARTING + LEVEL * (levels.len() - warp * rows_in_a_warp * run).clamp(0, run));
        let slowest = |window: &[i64]| (0..).zip(window).map(|(warp, load)| load + cost(warp)).max();
        let first = loads.windows(count as usize).position_min_by_key(|window| slowest(window)).unwrap_or(0);
        (0..count).zip(&mut loads[first..]).for_each(|(warp, load)| *load += cost(warp));
        shares[number] = Share { first_row: first as i64 * rows_in_a_warp, run };
    }
    (loads.into_iter().max().unwrap_or(0), shares)
}

//! Gives a GPU kernel's light regions a kernel of their own, if they are large enough to pay for the launch.
//!
//! All of a kernel's threads take the registers and tiles of its heaviest region. Few of them then fit, and in a
//! region with few loads they cannot keep memory busy. Loads stand for registers here, since nothing is compiled yet.

use crate::{Kernel, Machine, Part, Piece, Schedule};

/// Fewer loads than this leave a multiprocessor about full.
const HEAVY_LOADS: usize = 24;
/// A light piece has at most this share of the heaviest one's loads.
const LIGHT_SHARE: usize = 4;

pub fn run(kernel: Kernel, machine: &Machine, schedule: &Schedule) -> Vec<Kernel> {
    let loads = |piece: &Piece| piece.body.loads();
    let weight = |(part, piece): (&Part, &Piece)| loads(piece).max(if part.tiles.is_empty() { 0 } else { HEAVY_LOADS });
    let heaviest = kernel.pieces().map(weight).max().unwrap_or(0);
    if schedule.separate_light == 0 || kernel.rolls() || heaviest < HEAVY_LOADS {
        return vec![kernel];
    }
    let is_light = |piece: &Piece| LIGHT_SHARE * loads(piece) <= heaviest;
    let [mut heavy, mut light] = [(); 2].map(|()| Kernel { parts: Vec::new(), ..kernel.clone() });
    for part in &kernel.parts {
        if !part.tiles.is_empty() {
            heavy.parts.push(part.clone());
            continue;
        }
        // Without tiles, no level reads what another writes.
        for pieces in part.main.chunk_by(|a, b| is_light(a) == is_light(b)) {
            let to = if is_light(&pieces[0]) { &mut light } else { &mut heavy };
            to.parts.push(Part { columns: part.columns.clone(), main: pieces.to_vec(), ..Part::default() });
        }
    }
    // One store for each of their points must take as long as the launch, and they need a tenth of all.
    let fewest = (machine.launch_bytes() as i64 / 8).max(kernel.points() / 10);
    if light.points() < fewest { vec![kernel] } else { vec![heavy, light] }
}

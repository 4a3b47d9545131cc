//! Writes a plan's outline, for people and for snapshot tests.

use crate::{Entry, Form, Hint, Inst, Kernel, Part, Piece, Place, Plan, Setup};
use std::fmt;

/// `, 3 carried`, or nothing for none.
fn count(number: usize, what: &str) -> String {
    if number == 0 { String::new() } else { format!(", {number} {what}") }
}

fn branches(entries: &[Entry]) -> usize {
    let own = |entry: &Entry| if let Entry::Branch(branch) = entry { 1 + branches(&branch.entries) } else { 0 };
    entries.iter().map(own).sum()
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Points => write!(f, "point by point"),
            Self::Walk { share: Some(share), .. } => write!(f, "runs of {} from row {}", share.run, share.first_row),
            Self::Walk { .. } => write!(f, "runs"),
            Self::Batches { inputs, steps } => write!(f, "{} inputs for {steps} steps at once", inputs.len()),
            Self::Turn { speculates, .. } => write!(f, "{}turns", if *speculates { "speculative " } else { "" }),
            Self::Simd => write!(f, "one vector loop"),
            Self::Lanes { width, .. } => write!(f, "{width:?} vectors in stretches"),
            Self::Chunks { width, .. } => write!(f, "{width:?} vectors"),
        }
    }
}

impl Plan {
    fn write_piece(&self, f: &mut fmt::Formatter<'_>, kernel: &Kernel, name: &str, piece: &Piece) -> fmt::Result {
        let Piece { levels, body, runs } = piece;
        let varying = body.varying(kernel.level);
        let loads = |each_level| {
            let loads = body.values().filter(|&id| matches!(body[id], Inst::Load { .. }));
            loads.filter(|id| varying[id.index()] == each_level).count()
        };
        let places = body.writes.iter().filter_map(|write| match write.place {
            Place::Field(field, _) | Place::Maximum(field, _) => Some(self.program.field(field).name.clone()),
            Place::Tile(tile) => Some(format!("tile{}", tile.0)),
            Place::Carry(_) | Place::Stop => None,
        });
        let places = places.collect::<Vec<_>>().join(", ");
        writeln!(f, "    {name} {levels}: loads {} + {} a level -> {places}", loads(false), loads(true))?;
        let counts = [
            count(runs.listing.carried.len(), "carried"),
            count(branches(&runs.listing.each_level), "branches"),
            count(if let Form::Walk { ahead, .. } = &runs.form { ahead.loads.len() } else { 0 }, "loaded ahead"),
            count(runs.prefetched.as_ref().map_or(0, Vec::len), "prefetched"),
        ];
        writeln!(f, "      {}{}", runs.form, counts.concat())?;
        runs.first_case.as_ref().map_or(Ok(()), |quick| self.write_piece(f, kernel, "  first case", quick))
    }

    fn write_part(&self, f: &mut fmt::Formatter<'_>, kernel: &Kernel, part: &Part) -> fmt::Result {
        writeln!(f, "  part {}", self.program.describe(&part.columns))?;
        let sweeps = part.sweeps.iter().map(|sweep| if sweep.forward { "forward" } else { "backward" });
        let names = ["prologue"].into_iter().chain(sweeps).chain(["main"]);
        for ((name, pieces), Setup { hints, streamed, .. }) in names.zip(part.stages()).zip(&part.setups) {
            pieces.iter().try_for_each(|piece| self.write_piece(f, kernel, name, piece))?;
            let hinted = |hint| hints.values().filter(|&&own| own == hint).count();
            let counts = [
                (hinted(Hint::LastUse) + hinted(Hint::CoherentLastUse), "at their last use"),
                (hinted(Hint::Wide), "wide"),
            ];
            let counts = counts.map(|(number, what)| count(number, what)).concat() + &count(streamed.len(), "streamed");
            if !counts.is_empty() && !pieces.is_empty() {
                writeln!(f, "    fields in {name}:{}", &counts[1..])?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, kernel) in self.kernels.iter().enumerate() {
            let shape = kernel.shape;
            write!(f, "kernel {number}: {} blocks of {} x {}", kernel.total_blocks(), shape.columns, shape.rows)?;
            if shape.tile_bytes > 0 {
                let spilled = if shape.spilled_tiles.is_some() { " in scratch" } else { "" };
                write!(f, ", {} bytes of tiles{spilled}", shape.tile_bytes)?;
            }
            write!(f, "{}", count(shape.run.unwrap_or(0) as usize, "levels a run"))?;
            write!(f, "{}", count(if shape.resident > 1 { shape.resident as usize } else { 0 }, "resident"))?;
            write!(f, "{}", count(shape.stagger.unwrap_or_default().nanoseconds as usize, "ns of stagger"))?;
            write!(f, "{}", if shape.starts_early { ", starts early" } else { "" })?;
            writeln!(f, "{}", if kernel.rolls() { ", rolling" } else { "" })?;
            kernel.parts.iter().try_for_each(|part| self.write_part(f, kernel, part))?;
        }
        writeln!(f, "scratch: {} bytes", self.scratch_bytes)
    }
}

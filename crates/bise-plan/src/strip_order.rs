//! Orders a part's strips of columns, on the CPU, so that those that gather the same memory run together.
//!
//! Many meshes number their edges and vertices in several passes over the surface. In that order each pass fetches
//! the gathered fields again. The order is found from the tables' contents, and any order gives the same results.

use crate::{Inst, Kernel, Part, ValueId};
use bise_ir::{Axis, FieldId, Program};
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};

/// Memory that more strips gather is no sign that they are neighbours.
const MOST_SHARERS: usize = 16;
/// About so many neighbouring columns meet each other's data in the last cache.
const WINDOW_COLUMNS: i64 = 1024;
/// Strips that grow into one patch, whose data stays in a core's own cache.
const PATCH: usize = 16;
/// The numbering stays unless another order fetches less than this share.
const WORTHWHILE: f64 = 0.85;

/// One slot of a table that is indexed by the lane, and the axis that it points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gather {
    pub table: FieldId,
    pub slot: u32,
    pub into: Axis,
}

/// A part's columns in strips. Strip `n` starts at lane `first_lane + n * width`.
#[derive(Clone, Debug)]
pub struct Strips {
    pub gathers: Vec<Gather>,
    pub lanes: bise_ir::Range,
    pub first_lane: i64,
    pub width: i64,
}

impl Kernel {
    /// `None` if the part's blocks always run as they are numbered.
    pub fn strips(&self, program: &Program, part: &Part) -> Option<Strips> {
        let (lane, mut gathers) = (self.lane.filter(|_| self.shape.ordered)?, BTreeSet::new());
        for body in part.pieces().map(|piece| &piece.body) {
            let entry = |mut at: ValueId| loop {
                match body[at] {
                    Inst::Clamp { value, .. } | Inst::Cast(_, value) => at = value,
                    Inst::Load { field, slot, ref coords } if matches!(coords[..], [at] if body[at].is_own(lane)) => {
                        return Some((field, slot)).filter(|_| program.field(field).ty.is_integer());
                    }
                    _ => return None,
                }
            };
            for inst in &body.insts {
                let Inst::Load { field, coords, .. } = inst else { continue };
                for (dim, &at) in program.field(*field).dims.iter().zip(coords) {
                    gathers.extend(entry(at).map(|(table, slot)| Gather { table, slot, into: dim.axis }));
                }
            }
        }
        (!gathers.is_empty()).then(|| Strips {
            gathers: gathers.into_iter().collect(),
            lanes: self.lanes(part),
            first_lane: self.blocks(part).first_lane,
            width: self.shape.columns,
        })
    }
}

impl Strips {
    /// The strip for each place, unless the numbering is about as good. `entry` reads a gather's table at a lane.
    pub fn order(&self, entry: impl Fn(usize, i64) -> i64) -> Option<Vec<u32>> {
        let count = ((self.lanes.end - self.first_lane + self.width - 1) / self.width) as u32;
        let mut fetches = Vec::new();
        for lane in self.lanes.start..self.lanes.end {
            let strip = ((lane - self.first_lane) / self.width) as u32;
            for (number, gather) in self.gathers.iter().enumerate() {
                fetches.push(((entry(number, lane) as u32) << 4 | gather.into.0, strip));
            }
        }
        fetches.sort_unstable();
        fetches.dedup();
        let sharers = || fetches.chunk_by(|a, b| a.0 == b.0).filter(|sharers| sharers.len() <= MOST_SHARERS);

        let mut shared: Vec<FxHashMap<u32, u32>> = vec![FxHashMap::default(); count as usize];
        for sharers in sharers() {
            for (&(_, a), &(_, b)) in
                sharers.iter().flat_map(|a| sharers.iter().map(move |b| (a, b))).filter(|(a, b)| a != b)
            {
                *shared[a as usize].entry(b).or_default() += 1;
            }
        }
        let order = grow_patches(&shared);

        let mut places = vec![0; count as usize];
        order.iter().enumerate().for_each(|(place, &strip)| places[strip as usize] = place);
        let fetched = |place: &dyn Fn(u32) -> usize| -> usize {
            let groups = |sharers: &[(u32, u32)], size: usize| {
                let is_new =
                    |n: &usize| sharers[..*n].iter().all(|other| place(other.1) / size != place(sharers[*n].1) / size);
                (0..sharers.len()).filter(is_new).count()
            };
            sharers()
                .map(|all| groups(all, PATCH) + 2 * groups(all, (WINDOW_COLUMNS / self.width).max(1) as usize))
                .sum()
        };
        let (numbered, ordered) = (fetched(&|strip| strip as usize), fetched(&|strip| places[strip as usize]));
        ((ordered as f64) < WORTHWHILE * numbered as f64).then_some(order)
    }
}

/// Each patch grows from the strip that has waited longest at the front, by the strips that share most with it.
fn grow_patches(shared: &[FxHashMap<u32, u32>]) -> Vec<u32> {
    let (mut order, mut is_placed) = (Vec::new(), vec![false; shared.len()]);
    let (mut front, mut untouched) = (VecDeque::new(), 0..shared.len() as u32);
    let mut scores: FxHashMap<u32, u32> = FxHashMap::default();
    while order.len() < shared.len() {
        if order.len() % PATCH == 0 {
            scores.clear();
        }
        let best =
            scores.iter().max_by_key(|&(&strip, &score)| (score, std::cmp::Reverse(strip))).map(|(&strip, _)| strip);
        let waiting =
            || std::iter::from_fn(|| front.pop_front()).chain(&mut untouched).find(|&strip| !is_placed[strip as usize]);
        let Some(strip) = best.or_else(waiting) else { break };
        is_placed[strip as usize] = true;
        order.push(strip);
        scores.remove(&strip);
        for (&other, &count) in shared[strip as usize].iter().filter(|&(&other, _)| !is_placed[other as usize]) {
            *scores.entry(other).or_default() += count;
            front.push_back(other);
        }
    }
    order
}

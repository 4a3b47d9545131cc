//! What a task costs, in the unit of the planner's cost model: one byte to or from main memory.

use crate::Schedule;
use crate::joint::Joint;
use crate::task::Task;
use bise_ir::{Program, Result};
use bise_machine::Machine;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default)]
pub struct Price {
    pub cost: f64,
    /// The most loads for one point, not counting GPU kernels that are one wave whatever they load.
    pub loads: usize,
}

/// Sequences share most of their statements, and pricing one means lowering it several times.
#[derive(Default)]
pub struct Prices(FxHashMap<(String, Schedule, Machine), Option<Price>>);

const REMEMBERED: usize = 4096;
/// Code from several calls takes long to compile if it has so many more nodes than the largest of them.
const MOST_GROWTH: usize = 1200;
/// A GPU kernel's parameters must fit in 4 kB.
const MOST_ARGUMENTS: usize = 160;

pub const HARMLESS_LOADS: usize = 48;

pub struct Pricer<'a> {
    pub known: &'a mut Prices,
    pub machine: Machine,
    /// The planner's price of a verified program.
    pub estimate: fn(Program, &Machine, Schedule) -> Result<Price>,
}

impl Pricer<'_> {
    /// There is none for a statement that is too large, or that the planner refuses.
    pub(crate) fn of(&mut self, joint: &Joint, task: &Task) -> Option<Price> {
        *task.price.get_or_init(|| self.afresh(joint, task))
    }

    fn afresh(&mut self, joint: &Joint, task: &Task) -> Option<Price> {
        let (unit, known) = (joint.unit(task), &mut self.known.0);
        let calls = task.events.iter().filter_map(|&event| joint.sequence.call(event));
        let most = MOST_GROWTH + calls.map(|call| call.program.graph.len()).max().unwrap_or(0);
        let is_large = unit.program.graph.len() + task.events.len() > most;
        if task.events.len() > 1 && (is_large || unit.buffers.len() + unit.scalars.len() > MOST_ARGUMENTS) {
            return None;
        }
        if known.len() >= REMEMBERED {
            known.clear();
        }
        let key = (unit.program.to_string(), unit.schedule, self.machine);
        *known.entry(key).or_insert_with(|| (self.estimate)((*unit.program).clone(), &self.machine, unit.schedule).ok())
    }
}

/// Loads stand for registers: with too many of them in one place, few threads fit or values spill.
pub fn is_bearable(new: Price, old: impl IntoIterator<Item = Price>) -> bool {
    const GROWTH: f64 = 1.4;
    let heaviest = old.into_iter().map(|price| price.loads).max().unwrap_or(0);
    new.loads <= HARMLESS_LOADS || new.loads as f64 <= GROWTH * heaviest as f64
}

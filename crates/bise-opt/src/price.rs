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

const REMEMBERED: usize = 1024;
/// Beyond these, code from several calls takes long to compile, and may have more arguments than a GPU kernel can.
const MOST_CALLS: usize = 32;
const MOST_ARGUMENTS: usize = 160;

pub struct Pricer<'a> {
    pub known: &'a mut Prices,
    pub machine: Machine,
    /// The planner's price of a verified program.
    pub estimate: fn(Program, &Machine, Schedule) -> Result<Price>,
}

impl Pricer<'_> {
    /// There is none for a statement that is too large, or that the planner refuses.
    pub(crate) fn of(&mut self, joint: &Joint, task: &Task) -> Option<Price> {
        let (unit, known) = (joint.unit(task), &mut self.known.0);
        let arguments = unit.buffers.len() + unit.scalars.len();
        if task.events.len() > MOST_CALLS || (task.events.len() > 1 && arguments > MOST_ARGUMENTS) {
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
    const HARMLESS_LOADS: usize = 48;
    const GROWTH: f64 = 1.4;
    let heaviest = old.into_iter().map(|price| price.loads).max().unwrap_or(0);
    new.loads <= HARMLESS_LOADS || new.loads as f64 <= GROWTH * heaviest as f64
}

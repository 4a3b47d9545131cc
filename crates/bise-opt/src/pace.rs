//! How far the recording of calls is ahead of a GPU that was idle at the start.
//!
//! A pass that makes a task depend on a later call delays its launch until that call has been recorded.

use crate::joint::Joint;
use crate::task::Task;
use bise_machine::Machine;
use std::rc::Rc;

/// A wait for so many calls is borne, since it comes once and most passes reach no further.
const PATIENCE: usize = 32;
/// The work of so many calls is not worth launching early.
const TRIFLE: u64 = 4;

/// For each event, the last one that will have been recorded when the GPU comes to its work.
pub struct Horizons(Vec<usize>);

impl Horizons {
    pub fn of(joint: &Joint, tasks: &[Rc<Task>], machine: &Machine) -> Self {
        let mut bytes = vec![0; joint.sequence.events.len() + 1];
        tasks.iter().for_each(|task| bytes[task.first_event()] += task.bytes(&joint.program));
        let (mut before, total) = (0, bytes.iter().sum::<u64>());
        let horizon = |(event, own): (usize, &u64)| {
            // The schedule's figure is for the slowest calls.
            let pace = joint.sequence.call(event).map_or(0, |call| call.schedule.pace() / 3);
            let is_pressing = machine.is_gpu() && pace > 0 && total - before > 2 * TRIFLE * pace;
            let horizon = if is_pressing { event.max((before / pace) as usize) } else { usize::MAX };
            before += own;
            horizon
        };
        Self(bytes.iter().enumerate().map(horizon).collect())
    }

    /// The last event that a task can depend on without any wait.
    pub fn strict(&self, task: &Task) -> usize {
        self.0[task.first_event()]
    }

    pub fn patient(&self, task: &Task) -> usize {
        self.strict(task).max(task.first_event() + PATIENCE)
    }
}

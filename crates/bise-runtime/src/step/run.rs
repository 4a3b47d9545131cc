//! One sequence under way: follows the plans while it can, and runs calls as they are when it cannot.

use super::Steps;
use super::batch::Given;
use super::buffers::Buffers;
use super::counts;
use super::plans::{self, Branch, Identity, Node, Seen};
use super::recording::Call;
use super::shadow::Shadow;
use crate::{Engine, Stream, in_background};
use bise_ir::{Result, Value};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct Run {
    pub engine: Engine,
    pub stream: Stream,
    pub buffers: Buffers,
    /// With `BISE_CHECK`, the copy of memory that the plans run on.
    pub shadow: Option<Shadow>,
    pub events: Vec<Seen>,
    scalars: Vec<Value>,
    /// The last node that it passed, and the number of events until then.
    node: Arc<Node>,
    at: usize,
    /// Once it has left the plans, the number of events that have run.
    ran: Option<usize>,
}

impl Run {
    pub fn new(steps: &Steps, engine: Engine, stream: Stream, is_checked: bool) -> Self {
        let (buffers, events, scalars) = Default::default();
        let shadow = is_checked.then(|| Shadow::new(engine.device(), stream));
        Self { engine, stream, buffers, shadow, events, scalars, node: steps.root(), at: 0, ran: None }
    }

    fn given(&self) -> Given<'_> {
        Given { addresses: &self.buffers.addresses, scalars: &self.scalars, stream: self.stream }
    }

    pub fn record(&mut self, call: &Call) -> Result<()> {
        let known = self.buffers.overlaps.len();
        let add = |&(field, is_written): &(usize, bool)| self.buffers.add(&call.views[field], is_written);
        let buffers: Vec<_> = call.routine.used.iter().map(add).collect();
        if let Some(shadow) = &mut self.shadow {
            shadow.cover(&mut self.buffers, call, &buffers)?;
        }
        self.scalars.extend(&call.scalars[..call.routine.program.scalars.len()]);
        let (routine, overlaps) = (Identity(call.routine.clone()), self.buffers.overlaps[known..].to_vec());
        self.events.push(Seen::Call { routine, buffers, overlaps });
        Ok(())
    }

    /// Launches what the plans have for the events so far, and says whether they have anything.
    ///
    /// # Safety
    /// Here and below: the memory of all recorded calls is alive.
    pub unsafe fn advance(&mut self) -> Result<bool> {
        while self.ran.is_none() {
            let mut ends = self.at + 1..=self.events.len();
            let Some((edge, end)) = ends.find_map(|end| Some((self.node.follow(&self.events[self.at..end])?, end)))
            else {
                break;
            };
            (self.node, self.at) = (edge.next.clone(), end);
            edge.counters.iter().for_each(|counter| counter.add(1));
            // SAFETY: these events are those that the edge was planned for.
            unsafe { edge.batch.run(self.given()) }?;
        }
        Ok(self.at == self.events.len())
    }

    /// Runs all that is left of the recorded calls.
    ///
    /// # Safety
    /// As for [`Self::advance`].
    pub unsafe fn catch_up(&mut self) -> Result<()> {
        let (owed, start) = self.ran.map_or((&self.node.owed[..], self.at), |ran| (&[], ran));
        self.ran = Some(self.events.len());
        counts::OWED.add(owed.len() as u64);
        let calls = plans::bound(&self.events);
        // SAFETY: each was made for this sequence.
        owed.iter().chain(calls[start..].iter().flatten()).try_for_each(|bound| unsafe { bound.run(self.given()) })
    }

    /// Ends the sequence. If `plans` holds for it, it gets a plan, which it still follows if it can.
    ///
    /// # Safety
    /// As for [`Self::advance`].
    pub unsafe fn end(
        &mut self,
        steps: &Arc<Steps>,
        dead: Vec<usize>,
        plans: impl FnOnce(&[Seen]) -> bool,
        interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        self.events.push(Seen::End(dead));
        // SAFETY: the caller vouches for the memory.
        unsafe {
            if self.advance()? {
                self.node.replays.fetch_add(1, Relaxed);
                return Ok(());
            }
            if self.ran.is_some() {
                self.catch_up()?;
            }
            let planned = if plans(&self.events) { self.plan(steps, interrupted) } else { Ok(()) };
            if !self.advance()? {
                self.catch_up()?;
            }
            planned
        }
    }

    fn plan(&self, steps: &Arc<Steps>, interrupted: &mut dyn FnMut() -> bool) -> Result<()> {
        let (before, after) = self.events.split_at(self.at);
        let (node, engine, steps) = (self.node.clone(), self.engine.clone(), steps.clone());
        let branch = Branch { node, before: before.to_vec(), after: after.to_vec(), engine };
        in_background(move |cancel| steps.grow(&branch, cancel), interrupted)
    }
}

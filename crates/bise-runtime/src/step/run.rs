//! One sequence under way: follows the plans while it can, and runs calls as they are when it cannot.

use super::Call;
use super::Steps;
use super::buffers::Buffers;
use super::counts;
use super::group::Given;
use super::plans::{self, Branch, Identity, Node, Seen};
use super::shadow::Shadow;
use crate::{Engine, Stream};
use bise_ir::{Result, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct Run {
    pub engine: Engine,
    pub stream: Stream,
    pub buffers: Buffers,
    /// With `BISE_CHECK`, the copy of memory that the plans run on.
    pub shadow: Option<Shadow>,
    pub events: Vec<Seen>,
    /// The buffers that have been declared dead since the last call.
    pub dead: Vec<usize>,
    scalars: Vec<Value>,
    /// By the hash of a routine and its buffers, the first scalar of its last call.
    last_scalars: FxHashMap<u64, usize>,
    /// The last node that it passed, and the number of events until then.
    node: Arc<Node>,
    at: usize,
    /// Once it has left the plans, the number of events that have run.
    ran: Option<usize>,
    is_planned_now: bool,
}

impl Run {
    pub fn new(steps: &Steps, engine: Engine, stream: Stream, is_checked: bool) -> Self {
        let (buffers, events, dead, scalars, last_scalars) = Default::default();
        let shadow = is_checked.then(|| Shadow::new(engine.driver(), stream));
        Self {
            engine,
            stream,
            buffers,
            shadow,
            events,
            dead,
            scalars,
            last_scalars,
            node: steps.root(),
            at: 0,
            ran: None,
            is_planned_now: false,
        }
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
        let (routine, overlaps) = (Identity(call.routine.clone()), self.buffers.overlaps[known..].to_vec());
        let own = &call.scalars[..call.routine.program.scalars.len()];
        let last = self.last_scalars.entry(FxBuildHasher.hash_one((&routine, &buffers))).or_insert(usize::MAX);
        if self.scalars.get(*last..).is_none_or(|earlier| !earlier.starts_with(own)) {
            *last = self.scalars.len();
            self.scalars.extend(own);
        }
        let dead = std::mem::take(&mut self.dead);
        self.events.push(Seen::Call { routine, buffers, overlaps, scalars: *last, dead });
        Ok(())
    }

    /// Launches what the plans have for the events so far, and says whether they have anything.
    ///
    /// # Safety
    /// Here and below: the memory of all recorded calls is alive.
    pub unsafe fn advance(&mut self) -> Result<bool> {
        while self.ran.is_none() {
            // After a call only an edge that ends with it is new, unless plans have been added.
            let is_call = matches!(self.events.last(), Some(Seen::Call { .. }));
            let mut ends = (self.at + 1).max(if is_call { self.events.len() } else { 0 })..=self.events.len();
            let Some((edge, end)) = ends.find_map(|end| Some((self.node.follow(&self.events[self.at..end])?, end)))
            else {
                break;
            };
            (self.node, self.at) = (edge.next.clone(), end);
            edge.counters.iter().for_each(|counter| counter.add(1));
            // SAFETY: these events are those that the edge was planned for.
            unsafe { edge.group.run(self.given()) }?;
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

    /// Ends the sequence if the plans have it, and says whether they do. If not, it stays open.
    ///
    /// # Safety
    /// As for [`Self::advance`].
    pub unsafe fn end_as_planned(&mut self, dead: Vec<usize>) -> Result<bool> {
        self.events.push(Seen::End(dead));
        // SAFETY: the caller vouches for the memory.
        let is_known = unsafe { self.advance() }?;
        if !is_known {
            self.events.pop();
        } else if !self.is_planned_now {
            self.node.replays.fetch_add(1, Relaxed);
        }
        Ok(is_known)
    }

    /// Whether it has left the plans, so that no new one can serve it.
    pub fn is_astray(&self) -> bool {
        self.ran.is_some()
    }

    /// What the plans lack of the sequence if it ends now, if `plans` holds for it. It is offered once.
    pub fn branch(&mut self, dead: Vec<usize>, plans: impl FnOnce(&[Seen]) -> bool) -> Option<Branch> {
        let mut before = [&self.events[..], &[Seen::End(dead)]].concat();
        if self.is_planned_now || !plans(&before) {
            return None;
        }
        self.is_planned_now = true;
        let after = before.split_off(self.at);
        Some(Branch { node: self.node.clone(), before, after, engine: self.engine.clone() })
    }
}

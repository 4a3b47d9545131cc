//! One call of a whole step: takes its program calls and looks, and cuts them into sequences.

use super::plans::{Branch, Seen};
use super::run::Run;
use super::{Call, Steps};
use crate::arguments::spans_meet;
use crate::checked::Mode;
use crate::{Cancel, Engine, Stream, View, in_background};
use bise_ir::{Result, refuse};
use std::ops::Range;
use std::sync::Arc;

/// A function that holds a whole simulation is cut after so many, which bounds the memory that it keeps alive.
const MOST_EVENTS: usize = 16_384;

pub struct Recording {
    steps: Arc<Steps>,
    mode: Mode,
    /// Memory whose arrays have been handed out. Its holder may use it at any time.
    escaped: Vec<Range<u64>>,
    run: Option<Run>,
}

#[derive(Clone, Copy)]
pub enum Ending<'a> {
    /// With the fields that nothing reads afterwards.
    Return(&'a [View]),
    /// The sequence is too long, or the next call runs somewhere else.
    Cut,
    Exception,
}

/// A sequence that is about to end, and should get a plan first.
pub struct Unplanned {
    steps: Arc<Steps>,
    branch: Branch,
}

impl Unplanned {
    /// For the compiler's thread. The recording can take looks and calls meanwhile.
    pub fn plan(self, cancel: &Cancel) -> Result<()> {
        self.steps.grow(&self.branch, cancel)
    }
}

impl Recording {
    /// Follows `BISE_CHECK`.
    pub fn new(steps: Arc<Steps>) -> Result<Self> {
        Ok(Self { steps, mode: Mode::current()?, escaped: Vec::new(), run: None })
    }

    /// Whether `call` would begin a new sequence, after which the memory of earlier calls is not needed any more.
    pub fn starts_anew(&self, call: &Call) -> bool {
        self.run.as_ref().is_none_or(|run| {
            (run.engine.identity(), run.stream) != (call.routine.engine.identity(), call.stream)
                || run.events.len() >= MOST_EVENTS
        })
    }

    /// Under `BISE_CHECK` the call is also run at once, by `plain`. While its stream is captured, that is all.
    ///
    /// # Safety
    /// The views have the layouts of the routine's fields, and share memory only as it declares. Their memory stays
    /// alive until the sequence ends.
    pub unsafe fn call(&mut self, call: &Call, plain: impl FnOnce() -> Result<()>) -> Result<()> {
        if call.routine.engine.driver().is_capturing(call.stream)? {
            // The capture may end before the step does.
            self.finish(Ending::Exception, call.stream)?;
            return plain();
        }
        if self.starts_anew(call) {
            self.end(Ending::Cut, call.stream, &mut || false)?;
        }
        let is_checked = self.mode != Mode::Off;
        let new = || Run::new(&self.steps, call.routine.engine.clone(), call.stream, is_checked);
        let run = self.run.get_or_insert_with(new);
        run.record(call)?;
        let outcome = if is_checked { plain() } else { Ok(()) };
        // SAFETY: the callers of this function vouch for the memory.
        unsafe { run.advance() }?;
        let used = || call.routine.used.iter().map(|&(field, _)| &call.views[field].span);
        let held = self.escaped.iter().filter(|held| used().any(|span| spans_meet(held, span)));
        let held: Vec<_> = held.map(|span| (span.clone(), true)).collect();
        outcome.and(self.access(&held, call.stream))
    }

    /// Launches the work that uses the view's memory. `stream` is the one that the look will use.
    /// If its array `escapes`, later calls on that memory are launched at once.
    pub fn look(&mut self, view: &View, escapes: bool, stream: Stream) -> Result<()> {
        if escapes && !self.escaped.contains(&view.span) {
            self.escaped.push(view.span.clone());
        }
        self.access(&[(view.span.clone(), true)], stream)
    }

    /// One look at several views, none of which escapes.
    pub fn look_at<'a>(&mut self, views: impl Iterator<Item = &'a View>, stream: Stream) -> Result<()> {
        self.access(&Vec::from_iter(views.map(|view| (view.span.clone(), true))), stream)
    }

    /// Nothing needs what these fields hold now: a step inside this one has returned.
    pub fn declare_dead(&mut self, scratch: &[View]) {
        let Some(run) = &mut self.run else { return };
        run.dead.extend(scratch.iter().filter_map(|view| run.buffers.find(view)));
        if let Some(shadow) = &mut run.shadow {
            scratch.iter().for_each(|view| shadow.ignore(&view.span));
        }
    }

    /// What `BISE_CHECK` was when the step began.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What runs the open sequence.
    pub fn engine(&self) -> Option<&Engine> {
        self.run.as_ref().map(|run| &run.engine)
    }

    /// Launches all work so far, as a look at all memory would.
    pub fn look_at_all(&mut self, stream: Stream) -> Result<()> {
        self.access(&[(0..u64::MAX, true)], stream)
    }

    /// Launches the work that must come before a call that this does not record.
    pub fn give_way(&mut self, call: &Call) -> Result<()> {
        let used = call.routine.used.iter().map(|&(field, is_written)| (call.views[field].span.clone(), is_written));
        self.access(&used.collect::<Vec<_>>(), call.stream)
    }

    /// Each span comes with whether it may be written.
    fn access(&mut self, spans: &[(Range<u64>, bool)], stream: Stream) -> Result<()> {
        let Some(run) = self.run.as_mut().filter(|_| !spans.is_empty()) else { return Ok(()) };
        if spans.iter().any(|(span, _)| run.buffers.is_pending(span)) {
            run.engine.driver().require_no_capture(stream, run.stream)?;
        }
        let mut seen: Vec<_> =
            spans.iter().flat_map(|(span, may_write)| run.buffers.take_pending(span, *may_write)).collect();
        if !seen.is_empty() {
            seen.sort_unstable();
            run.events.push(Seen::Look(seen));
            // SAFETY: the callers of `call` vouch for the memory.
            run.engine.driver().on_behalf_of(stream, run.stream, &mut || unsafe {
                if run.advance()? { Ok(()) } else { run.catch_up() }
            })?;
        }
        let Some(shadow) = &mut run.shadow else { return Ok(()) };
        let mut written = spans.iter().filter(|(_, may_write)| *may_write);
        let difference =
            written.try_fold(None, |first, (span, _)| Ok(first.or(shadow.release(&run.buffers, span)?)))?;
        self.report(difference)
    }

    /// Launches all work, by a new plan if it needs one. `stream` is the one that the caller goes on with.
    pub fn end(&mut self, ending: Ending, stream: Stream, interrupted: &mut dyn FnMut() -> bool) -> Result<()> {
        let Some(unplanned) = self.try_end(ending, stream)? else { return Ok(()) };
        let planned = in_background(move |cancel| unplanned.plan(cancel), interrupted);
        self.finish(ending, stream).and(planned)
    }

    /// Launches all work, unless the sequence should be planned first. Then it stays open until [`Self::finish`].
    pub fn try_end(&mut self, ending: Ending, stream: Stream) -> Result<Option<Unplanned>> {
        self.close(ending, stream, !matches!(ending, Ending::Exception))
    }

    /// Launches all work, with the plans that there are.
    pub fn finish(&mut self, ending: Ending, stream: Stream) -> Result<()> {
        self.close(ending, stream, false).map(drop)
    }

    /// The stream that the open sequence launches on.
    pub fn stream(&self) -> Option<Stream> {
        self.run.as_ref().map(|run| run.stream)
    }

    fn close(&mut self, ending: Ending, stream: Stream, may_plan: bool) -> Result<Option<Unplanned>> {
        if let Some(run) = &self.run {
            run.engine.driver().require_no_capture(stream, run.stream)?;
        }
        let Some(mut run) = self.run.take() else { return Ok(None) };
        let scratch = if let Ending::Return(scratch) = ending { scratch } else { &[] };
        let mut dead: Vec<_> = scratch.iter().filter_map(|view| run.buffers.find(view)).collect();
        dead.extend(&run.dead);
        dead.sort_unstable();
        dead.dedup();
        let plans = |events: &[Seen]| may_plan && self.steps.admits(events, matches!(ending, Ending::Cut));
        let mut branch = None;
        // SAFETY: the callers of `call` vouch for the memory.
        run.engine.driver().on_behalf_of(stream, run.stream, &mut || unsafe {
            if run.end_as_planned(dead.clone())? {
                return Ok(());
            }
            branch = run.branch(dead.clone(), plans);
            if branch.is_none() || run.is_astray() { run.catch_up() } else { Ok(()) }
        })?;
        if let Some(branch) = branch {
            self.run = Some(run);
            return Ok(Some(Unplanned { steps: self.steps.clone(), branch }));
        }
        let Some(shadow) = &mut run.shadow else { return Ok(None) };
        scratch.iter().for_each(|view| shadow.ignore(&view.span));
        self.report(shadow.release(&run.buffers, &(0..u64::MAX))?).map(|()| None)
    }

    fn report(&self, difference: Option<String>) -> Result<()> {
        let Some(field) = difference else { return Ok(()) };
        let fault = format!(
            "the whole step differs from plain execution in {field}; \
             look for a raw array of it that was taken out before the step and is written during it"
        );
        match self.mode {
            Mode::Warn => eprintln!("bise: warning: {fault}"),
            _ => refuse!("{fault}"),
        }
        Ok(())
    }
}

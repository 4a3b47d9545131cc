//! The one pass over a trace's events.

use crate::attribute::{Attribution, Placed};
use crate::exchanges::Exchanges;
use crate::sweep::{Results, Sweep};
use crate::timeline::Writer;
use crate::{About, Event, Kind, Result, Summary};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::Path;

/// In nanoseconds, 13 days. Up to here the file's microseconds hold each nanosecond.
const LONGEST: i64 = 1 << 50;
/// Each event is weighed against those under way with it, on the host and on the device.
/// A GPU runs 128 kernels at most.
const MOST_AT_ONCE: [usize; 2] = [4096, 512];

#[derive(Default)]
pub struct Pipeline {
    about: About,
    /// From which times count.
    origin: Option<i64>,
    latest: i64,
    /// Of the events under way on the host, and on the device.
    ends: [BinaryHeap<Reverse<i64>>; 2],
    attribution: Attribution,
    sweep: Sweep,
    exchanges: Exchanges,
    results: Results,
}

impl Pipeline {
    /// The timeline appears at `output` only when `finish` succeeds.
    pub fn new(about: About, output: Option<&Path>) -> Result<Self> {
        let writer = output.map(|path| Writer::new(path, &about)).transpose()?;
        let results = Results { writer, ..Results::default() };
        Ok(Self { sweep: Sweep::new(about.method), about, results, ..Self::default() })
    }

    /// For events that are all in memory, in any order.
    pub fn run(mut self, mut events: Vec<Event>) -> Result<Summary> {
        events.sort_by_key(|event| (event.start, Reverse(event.end), event.kind));
        self.origin = events.first().map(|event| event.start);
        events.into_iter().try_for_each(|event| self.push(event))?;
        self.finish()
    }

    /// Events come in order of their start, and one that holds another comes before it.
    pub fn push(&mut self, mut event: Event) -> Result<()> {
        // An export keeps the times that Nsight Systems shows, unless they are dates.
        let origin = *self.origin.get_or_insert(if (0..LONGEST / 2).contains(&event.start) { 0 } else { event.start });
        (event.start, event.end) = (event.start.saturating_sub(origin), event.end.saturating_sub(origin));
        let side = usize::from(event.kind.is_on_device());
        let (ends, most) = (&mut self.ends[side], MOST_AT_ONCE[side]);
        while ends.peek().is_some_and(|end| end.0 <= event.start) {
            ends.pop();
        }
        let fault = if event.end < event.start {
            "ends before it starts"
        } else if event.start < self.latest {
            "starts before the event ahead of it"
        } else if event.end > LONGEST {
            "lies weeks after the first"
        } else if ends.len() == most {
            &format!("exceeds the limit of {most} events under way at once")
        } else {
            self.latest = event.start;
            ends.push(Reverse(event.end));
            if let Some(placed) = self.attribution.push(event) {
                self.take(&placed);
            }
            return Ok(());
        };
        Err(format!("the event '{}' {fault}", event.name.escape_debug()))
    }

    fn take(&mut self, placed: &Placed) {
        self.exchanges.see(placed);
        // An exchange is no call, and uses no time of its own.
        if placed.event.kind != Kind::Exchange {
            self.results.tally.count(placed);
            self.sweep.push(placed, &mut self.results);
        }
        if let Some(writer) = &mut self.results.writer {
            writer.event(placed);
        }
    }

    pub fn finish(mut self) -> Result<Summary> {
        while let Some(placed) = self.attribution.pop() {
            self.take(&placed);
        }
        self.sweep.finish(&mut self.results);
        let mut summary = self.results.tally.finish(self.about).ok_or("the trace holds no step")?;
        summary.exchanges = self.exchanges.finish(summary.steps);
        self.results.writer.map(Writer::finish).transpose()?;
        Ok(summary)
    }
}

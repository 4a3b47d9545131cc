//! How much of each halo exchange was *hidden*: the time in which its messages were under way and a kernel ran.

use crate::Kind;
use crate::attribute::Placed;
use crate::summary::Exchange;

/// Further names count with the last of these.
const MOST_ROWS: usize = 200;

/// Takes events in order of their start. Its rows hold nanoseconds over all steps.
#[derive(Default)]
pub struct Exchanges {
    rows: Vec<Exchange>,
    /// The row and the end of each that is under way.
    open: Vec<(usize, i64)>,
    /// The latest end of a kernel so far.
    busy_until: i64,
}

impl Exchanges {
    pub fn see(&mut self, Placed { event, place, .. }: &Placed) {
        self.open.retain(|&(_, end)| end > event.start);
        if event.kind == Kind::Kernel {
            let from = event.start.max(self.busy_until);
            for &(row, end) in &self.open {
                self.rows[row].hidden_seconds += (end.min(event.end) - from).max(0) as f64;
            }
            self.busy_until = self.busy_until.max(event.end);
        } else if event.kind == Kind::Exchange && place.step.is_some() {
            let known = self.rows.iter().position(|row| row.name == event.name);
            if known.is_none() && self.rows.len() < MOST_ROWS {
                self.rows.push(Exchange { name: event.name.clone(), ..Exchange::default() });
            }
            let number = known.unwrap_or(self.rows.len() - 1);
            let row = &mut self.rows[number];
            row.count += 1.0;
            row.bytes += event.detail.bytes.unwrap_or(0) as f64;
            row.seconds += (event.end - event.start) as f64;
            row.hidden_seconds += (event.end.min(self.busy_until) - event.start).max(0) as f64;
            self.open.push((number, event.end));
        }
    }

    pub fn finish(self, steps: u64) -> Vec<Exchange> {
        let steps = steps as f64;
        let mean = |all: Exchange| Exchange {
            count: all.count / steps,
            bytes: all.bytes / steps,
            seconds: all.seconds / steps / 1e9,
            hidden_seconds: all.hidden_seconds / steps / 1e9,
            ..all
        };
        self.rows.into_iter().map(mean).collect()
    }
}

//! Collects what the reader of an export's form finds into launches.

use super::launch::Launch;
use super::metric::{Metric::*, SLOTS, Slot};
use super::number::{self, Number};
use super::{advice, substitutes};
use bise_ir::{Result, refuse};
use std::hash::BuildHasher;

/// Beyond any count, and far from overflowing in sums and products.
const LARGEST: f64 = 1e30;

#[derive(Default)]
pub struct Builder {
    /// The launches that are complete, until they are taken.
    pub closed: Vec<Launch>,
    pub started: u64,
    open: Option<Open>,
    /// The `rows` of the launch before.
    previous_rows: Vec<u64>,
    pub has_metrics: bool,
    pub has_failures: bool,
    /// A spreadsheet gave all numbers three decimals, so that none is ambiguous.
    pub has_fixed_decimals: bool,
}

#[derive(Default)]
struct Open {
    launch: Launch,
    /// A hash of each row's name. All launches of one run have the same rows.
    rows: Vec<u64>,
    /// The values of `substitutes::PARTS`.
    parts: Vec<Option<f64>>,
    doubtful_duration: Option<String>,
    has_nan: bool,
    has_advice: bool,
    has_source_counters: bool,
}

impl Builder {
    pub fn start(&mut self, launch: Launch) -> Result<()> {
        self.close()?;
        self.started += 1;
        self.open = Some(Open { launch, parts: vec![None; substitutes::PARTS.len()], ..Open::default() });
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Notes a row of the details page, understood or not.
    pub fn row(&mut self, name: &str) {
        if let Some(open) = self.open.as_mut().filter(|open| open.rows.len() < 1 << 16) {
            open.rows.push(rustc_hash::FxBuildHasher.hash_one(name));
        }
    }

    pub fn section(&mut self, name: &str) {
        if let Some(open) = &mut self.open {
            open.launch.is_from_details |= !name.to_lowercase().contains("command line");
            open.has_source_counters |= name.eq_ignore_ascii_case("Source Counters");
        }
    }

    pub fn advice(&mut self, text: &str) {
        if let Some(open) = &mut self.open {
            open.has_advice = true;
            advice::read(&mut open.launch, text);
        }
    }

    /// `extremes` are a summary's minimum and maximum.
    pub fn value(&mut self, slot: Slot, name: &str, unit: &str, text: &str, extremes: [&str; 2]) -> Result<()> {
        let part = slot.0.checked_sub(SLOTS);
        let is_new = |open: &&mut Open| part.map_or_else(|| open.launch.get(slot), |part| open.parts[part]).is_none();
        let Some(open) = self.open.as_mut().filter(is_new) else { return Ok(()) };
        let (value, is_ambiguous) = match number::parse(text) {
            Number::Plain(value) => (value, false),
            Number::Ambiguous(value) => (value, !self.has_fixed_decimals),
            Number::Absent => {
                // Any GPU has a duration, though it may lack other metrics.
                let text = text.to_lowercase();
                open.has_nan |= text.ends_with("nan");
                open.launch.has_failed |= slot == Duration.into() && (text.ends_with("nan") || text.ends_with("n/a"));
                return Ok(());
            }
            Number::Malformed => refuse!("'{text:.40}' is no value for {name}"),
        };
        let is_time = slot == Duration.into();
        let Some(scale) = number::scale(unit).filter(|_| !(is_time && unit.trim().is_empty())) else {
            refuse!("the unit '{unit:.40}' of {name} is unknown");
        };
        // Nsight Compute never prints three decimals, but a spreadsheet does when it drops zeros.
        let largest_plain_unit = match slot {
            _ if is_time => 1e-9,
            _ if slot == Clock.into() => 1e6,
            _ => 1.0,
        };
        let is_thousands = is_ambiguous && substitutes::is_large(slot) && scale <= largest_plain_unit;
        if is_ambiguous && is_time && !is_thousands {
            open.doubtful_duration = Some(format!("{text} {unit}"));
        }
        let value = value * scale * if is_thousands { 1e3 } else { 1.0 };
        if value > LARGEST {
            refuse!("'{text:.40}' is no value for {name}");
        }
        match part {
            Some(part) => open.parts[part] = Some(value),
            None => open.launch.set(slot, value),
        }
        if is_time {
            let seconds = |text| match number::parse(text) {
                Number::Plain(value) => Some(value * scale),
                Number::Ambiguous(value) if scale <= largest_plain_unit => Some(value * scale * 1e3),
                _ => None,
            };
            open.launch.extremes = seconds(extremes[0]).zip(seconds(extremes[1]));
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        let mut launch = open.launch;
        if let (Some(printed), Some(least)) = (open.doubtful_duration, launch.get(Duration)) {
            let Some(counted) = launch.ratio(Cycles, Clock) else {
                refuse!(
                    "the duration {printed} may have a decimal or a thousands separator; export it again with \
                     `--print-units base`"
                );
            };
            launch.set(Duration, if counted > 30.0 * least { least * 1e3 } else { least });
        }
        substitutes::fill(&mut launch, &open.parts);
        let is_measured = (0..SLOTS).map(Slot).any(|slot| slot.is_measured() && launch.get(slot).is_some());
        launch.has_failed |= open.has_nan && !is_measured;
        self.has_failures |= launch.has_failed;
        // The advice names any excess at all.
        if open.has_advice && open.has_source_counters {
            launch.offer(ExcessSectors, Some(0.0));
            launch.offer(ExcessWavefronts, Some(0.0));
        }
        self.has_metrics |= (0..SLOTS).any(|slot| launch.get(Slot(slot)).is_some());
        self.previous_rows = open.rows;
        self.closed.push(launch);
        Ok(())
    }

    /// At the end of a run's export.
    pub fn finish(&mut self) -> Result<()> {
        if let Some(Open { launch, rows, .. }) = &self.open
            && rows.len() < self.previous_rows.len()
            && self.previous_rows.starts_with(rows)
        {
            let (name, expected) = (crate::names::label(&launch.name), self.previous_rows.len());
            refuse!("the export is cut off: the last launch, {name}, has {} of {expected} metrics", rows.len());
        }
        self.close()?;
        self.previous_rows.clear();
        Ok(())
    }
}

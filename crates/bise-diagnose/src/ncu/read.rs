//! Reads an export launch by launch, in bounded memory, whichever page and form it has.
//!
//! Lines that belong to no export, such as the program's own output, are skipped. Exports may follow each other.

use super::csv::Table;
use super::launch::Launch;
use super::metric::{Metric::*, SLOTS, Slot};
use super::number::{self, Number};
use super::{advice, text};
use crate::lines::Lines;
use bise_ir::{Result, error, refuse};
use std::hash::BuildHasher;
use std::io::BufRead;

/// Collects what a form's reader finds into launches.
pub struct Builder<'a> {
    accept: &'a mut dyn FnMut(Launch) -> Result<()>,
    pub started: u64,
    open: Option<Open>,
    /// The `rows` of the launch before.
    previous_rows: Vec<u64>,
    has_metrics: bool,
}

struct Open {
    launch: Launch,
    /// A hash of each row's name. All launches of one run have the same rows.
    rows: Vec<u64>,
    doubtful_duration: Option<String>,
    has_advice: bool,
    has_source_counters: bool,
}

impl Builder<'_> {
    pub fn start(&mut self, launch: Launch) -> Result<()> {
        self.close()?;
        self.started += 1;
        let (has_advice, has_source_counters) = (false, false);
        self.open = Some(Open { launch, rows: Vec::new(), doubtful_duration: None, has_advice, has_source_counters });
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

    pub fn value(&mut self, slot: Slot, name: &str, unit: &str, text: &str) -> Result<()> {
        let Some(open) = self.open.as_mut().filter(|open| open.launch.get(slot).is_none()) else { return Ok(()) };
        let (value, is_ambiguous) = match number::parse(text) {
            Number::Plain(value) => (value, false),
            Number::Ambiguous(value) => (value, true),
            Number::Absent => return Ok(()),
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
        let is_thousands = is_ambiguous && slot.is_large() && scale <= largest_plain_unit;
        if is_ambiguous && is_time && !is_thousands {
            open.doubtful_duration = Some(format!("{text} {unit}"));
        }
        open.launch.set(slot, value * scale * if is_thousands { 1e3 } else { 1.0 });
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Open { mut launch, rows, doubtful_duration, has_advice, has_source_counters }) = self.open.take()
        else {
            return Ok(());
        };
        if let (Some(printed), Some(least)) = (doubtful_duration, launch.get(Duration)) {
            let Some(counted) = launch.ratio(Cycles, Clock) else {
                refuse!(
                    "the duration {printed} may have a decimal or a thousands separator; export it again with \
                     `--print-units base`"
                );
            };
            launch.set(Duration, if counted > 30.0 * least { least * 1e3 } else { least });
        }
        // The advice names any excess at all.
        if has_advice && has_source_counters {
            launch.offer(ExcessSectors, 0.0);
            launch.offer(ExcessWavefronts, 0.0);
        }
        self.has_metrics |= (0..SLOTS).any(|slot| launch.get(Slot(slot)).is_some());
        self.previous_rows = rows;
        (self.accept)(launch)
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

pub fn read(source: impl BufRead, accept: &mut dyn FnMut(Launch) -> Result<()>) -> Result<()> {
    let mut lines = Lines::new(source);
    let mut builder = Builder { accept, started: 0, open: None, previous_rows: Vec::new(), has_metrics: false };
    let mut hint = None;
    walk(&mut lines, &mut builder, &mut hint).map_err(|fault| error!("line {}: {fault}", lines.number))?;
    match hint {
        _ if builder.has_metrics => Ok(()),
        _ if lines.all_blank => refuse!("the file is empty"),
        _ if builder.started > 0 => {
            refuse!("no metric here is of use; profile with `--set full`, and check that the file is not cut off")
        }
        Some(hint) => refuse!("no kernel is profiled here: {hint}"),
        None => refuse!(
            "this is no export of Nsight Compute; expected is the output of `ncu`, `ncu --csv` or `ncu --csv --page \
             raw`, or a .ncu-rep file"
        ),
    }
}

fn walk(lines: &mut Lines<impl BufRead>, builder: &mut Builder, hint: &mut Option<String>) -> Result<()> {
    let (mut line, mut table, mut page) = (String::new(), None::<Table>, text::Page::default());
    while lines.read(&mut line)? {
        if let Some(header) = Table::from_header(&line) {
            page.finish(builder)?;
            builder.finish()?;
            table.replace(header).as_ref().map_or(Ok(()), Table::finish)?;
            hint.get_or_insert_with(|| "the export is cut off after its header".into());
        } else if line.starts_with("==") {
            if ["==ERROR==", "==WARNING=="].iter().any(|start| line.starts_with(start)) {
                hint.get_or_insert_with(|| format!("ncu said '{line:.300}'"));
            }
        } else if !table.as_mut().map_or(Ok(false), |table| table.read(&mut line, lines, builder))? {
            page.read(&line, builder)?;
            if builder.started == 0 && line.contains("ptxas info") {
                hint.get_or_insert_with(|| "this is a compiler's log, which `bise occupancy` reads".into());
            } else if builder.started == 0 && line.starts_with("\"ID\",") {
                hint.get_or_insert_with(|| "the header is cut off, or lacks the kernel's name or the metrics".into());
            }
        }
    }
    table.as_ref().map_or(Ok(()), Table::finish)?;
    page.finish(builder)?;
    builder.finish()
}

//! The cost of the smallest things that a host can ask of a GPU.
//!
//! Processes differ by more than the samples of one process do, so the intervals are taken over processes.

mod probe;

pub use probe::measure;

use bise_perf::stats::{self, Interval};
use bise_report::{Page, Table, row};
use serde::{Deserialize, Serialize};

/// What one process measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub gpu: String,
    /// The CUDA version of the driver.
    pub driver: String,
    pub timings: Vec<Timing>,
}

/// Samples in seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub name: String,
    /// `cold` or `warm`.
    pub variant: String,
    /// The call.
    pub host: Vec<f64>,
    /// Between two events, with the host out of the way. Empty if the call waits for the device.
    pub device: Vec<f64>,
    /// From the call until a synchronisation returns.
    pub wall: Vec<f64>,
}

/// The median of the processes' medians.
#[derive(Clone, Debug, Serialize)]
pub struct Row<'a> {
    pub name: &'a str,
    pub variant: &'a str,
    pub host: Option<Interval>,
    pub device: Option<Interval>,
    pub wall: Option<Interval>,
}

pub fn rows(runs: &[Run]) -> Vec<Row<'_>> {
    let timings = runs.first().map_or(&[][..], |run| &run.timings);
    let row = |position: usize| {
        let of = |samples: fn(&Timing) -> &Vec<f64>| {
            let each = runs.iter().filter_map(|run| stats::median(samples(run.timings.get(position)?)));
            match each.collect::<Vec<_>>()[..] {
                [only] => Some(only),
                ref all => stats::median(&all.iter().map(|median| median.value).collect::<Vec<_>>()),
            }
        };
        let Timing { name, variant, .. } = &timings[position];
        let host = of(|timing| &timing.host);
        let device = of(|timing| &timing.device);
        let wall = of(|timing| &timing.wall);
        Row { name, variant, host, device, wall }
    };
    (0..timings.len()).map(row).collect()
}

pub fn report(runs: &[Run]) -> String {
    let Some(Run { gpu, driver, .. }) = runs.first() else { return String::new() };
    let figure = |interval: Option<Interval>| {
        let text = |Interval { value, low, high }| format!("{:.2} [{:.2}, {:.2}]", value * 1e6, low * 1e6, high * 1e6);
        interval.map_or_else(|| "-".into(), text)
    };
    let mut table = Table::new(["µs", ">", ">host call", ">device", ">until done"]);
    for Row { name, variant, host, device, wall } in rows(runs) {
        row!(table, name, variant, figure(host), figure(device), figure(wall));
    }
    let intervals = match runs.len() {
        1 => "The 95 % intervals are those of one process, and say nothing of the next.".into(),
        count @ 2..6 => format!("Each interval is the range of {count} processes' medians."),
        count => format!("The 95 % intervals are of the median over {count} processes."),
    };
    let mut page = Page::default();
    page.paragraph(&format!("{gpu}, driver for CUDA {driver}"));
    page.table(&table);
    page.paragraph(&intervals);
    page.to_string()
}

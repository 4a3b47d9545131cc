//! Lines up results across runs and sources. Two results are the same thing if they have the same label.

use crate::judge::Measure;
use crate::record::{Case, Kind, Load, Measurement, Record, Status, Timing, UNNAMED};
use bise_report::units::grouped;
use indexmap::IndexMap;
use itertools::Itertools;
use std::borrow::Cow;

/// The mean of a time step's substeps, which is what ICON's timer gives.
const SUBSTEP: &str = "dycore[substep]";

/// What ICON and ICON4Py's own benchmarks call the granules. The flags are "first" and "last".
const ALIASES: [(&str, &str); 6] = [
    ("nh_solve", SUBSTEP),
    ("nh_hdiff", "diffusion"),
    ("test_benchmark_solve_nonhydro[True-False]", "dycore[first]"),
    ("test_benchmark_solve_nonhydro[False-False]", "dycore[middle]"),
    ("test_benchmark_solve_nonhydro[False-True]", "dycore[last]"),
    ("test_diffusion_benchmark", "diffusion"),
];

impl Measurement {
    pub(crate) fn label(&self) -> String {
        let parts = self.variant.iter().chain(&self.bounds);
        parts.fold(self.name.clone(), |label, part| format!("{label}[{part}]"))
    }

    pub(crate) fn timing(&self, measure: Measure) -> Option<&Timing> {
        match measure {
            Measure::Auto => self.wall.as_ref().or(self.device.as_ref()),
            Measure::Wall => self.wall.as_ref(),
            Measure::Device => self.device.as_ref(),
            Measure::Host => self.host.as_ref(),
        }
    }

    /// Why it has no time.
    pub(crate) fn fault(&self) -> Option<String> {
        match self.check.status {
            Status::Wrong => Some(["WRONG result"].into_iter().chain(self.check.detail.as_deref()).join(": ")),
            _ => self.failure.as_ref().map(|why| format!("failed: {why}")),
        }
    }
}

impl Case {
    pub(crate) fn mode(&self) -> &str {
        self.mode.as_deref().unwrap_or("plain")
    }

    /// The backend, with its mode if that is not the plain one.
    pub(crate) fn engine(&self) -> String {
        if self.mode() == "plain" { self.backend.clone() } else { format!("{}+{}", self.backend, self.mode()) }
    }

    /// The ranks and the precision, where they are not the usual ones.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let ranks = self.ranks.filter(|ranks| *ranks > 1).map(|ranks| format!("{ranks} ranks"));
        let precision = self.precision.as_ref().filter(|precision| *precision != "double");
        ranks.into_iter().chain(precision.map(|precision| format!("{precision} precision"))).collect()
    }

    pub(crate) fn engine_with_conditions(&self) -> String {
        [vec![self.engine()], self.conditions()].concat().join(", ")
    }

    /// The floor is the time that the bytes which must move take at the copy bandwidth.
    pub(crate) fn share_of_floor(&self, result: &Measurement, timing: Option<&Timing>) -> Option<f64> {
        Some(self.floor(result)?.0 / timing?.centre(false)).filter(|share| share.is_normal())
    }

    /// Its seconds, and whether arithmetic sets it.
    pub(crate) fn floor(&self, result: &Measurement) -> Option<(f64, bool)> {
        let moving = result.floor_bytes? / self.copy_bandwidth?;
        let computing = result.floor_operations.zip(self.arithmetic_rate).map_or(0.0, |(count, rate)| count / rate);
        Some((moving.max(computing), computing > moving))
    }

    pub(crate) fn title(&self) -> String {
        let engine = self.engine_with_conditions();
        let stand_in = if self.grid.stand_in { " (stand-in grid)" } else { "" };
        if self.experiment == UNNAMED {
            engine + stand_in
        } else {
            format!("{}{stand_in} on {engine}", self.experiment)
        }
    }

    pub(crate) fn size(&self) -> String {
        let sizes = [(self.grid.cells, "cells"), (self.grid.levels, "levels")];
        sizes.iter().filter_map(|(count, what)| Some(format!("{} {what}", grouped((*count)?)))).join(", ")
    }
}

impl Load {
    pub(crate) fn is_busy(&self) -> bool {
        self.other_cores >= Some(0.5) || self.gpu_processes > Some(0)
    }
}

impl Record {
    /// What the case ran on, if the record says.
    pub(crate) fn hardware(&self, case: &Case) -> Option<&str> {
        let gpu = self.machine.gpu.as_deref().filter(|_| case.device.as_deref() != Some("cpu"));
        gpu.or(self.machine.cpu.as_deref())
    }

    /// The label, the commit, or else the id.
    pub(crate) fn short_name(&self) -> String {
        self.label.clone().or(self.short_commit()).unwrap_or(self.id.clone())
    }

    pub(crate) fn short_commit(&self) -> Option<String> {
        self.commit().map(|commit| format!("{:.8}{}", commit.id, if commit.dirty { "+changes" } else { "" }))
    }

    pub(crate) fn date(&self) -> String {
        self.created.format("%Y-%m-%d %H:%M").to_string()
    }
}

/// One result in one run.
pub struct Point<'a> {
    pub record: &'a Record,
    pub case: &'a Case,
    pub result: Cow<'a, Measurement>,
    /// What its source calls it, if that is not its label.
    pub alias: Option<&'static str>,
    /// Worked out from another result, and of interest only beside one that was measured.
    pub is_derived: bool,
}

impl Point<'_> {
    pub fn kind(&self) -> Kind {
        if self.alias.is_some() { Kind::Granule } else { self.result.kind }
    }
}

/// The measure in which to set these side by side.
pub fn common_measure<'a>(points: impl Iterator<Item = &'a Point<'a>>, asked: Measure) -> Measure {
    let timed: Vec<_> = points.filter(|point| point.result.timing(Measure::Auto).is_some()).collect();
    let all_have = |measure| !timed.is_empty() && timed.iter().all(|point| point.result.timing(measure).is_some());
    let are_stencils = timed.iter().all(|point| point.kind() == Kind::Stencil);
    match asked {
        Measure::Auto if all_have(Measure::Device) && (are_stencils || !all_have(Measure::Wall)) => Measure::Device,
        Measure::Auto => Measure::Wall,
        asked => asked,
    }
}

/// The runs of one case, in the order of the records.
pub struct Series<'a> {
    pub runs: Vec<(&'a Record, &'a Case)>,
    pub results: IndexMap<String, Vec<Point<'a>>>,
}

impl<'a> Series<'a> {
    /// One series for each case. `apart` tells what else keeps runs apart.
    pub fn all(records: &'a [Record], apart: impl Fn(&Record, &Case) -> String) -> Vec<Self> {
        let mut all: IndexMap<_, Self> = IndexMap::new();
        for record in records {
            for case in &record.cases {
                let key = (case.title(), case.size(), apart(record, case));
                all.entry(key).or_insert_with(|| Self { runs: vec![], results: IndexMap::new() }).add(record, case);
            }
        }
        all.into_values().collect()
    }

    fn add(&mut self, record: &'a Record, case: &'a Case) {
        self.runs.push((record, case));
        let has = |label: &str| case.results.iter().any(|result| result.label() == label);
        for result in &case.results {
            let label = result.label();
            let alias = ALIASES.iter().find(|(theirs, ours)| label.eq_ignore_ascii_case(theirs) && !has(ours));
            let point =
                Point { record, case, result: Cow::Borrowed(result), alias: alias.map(|a| a.0), is_derived: false };
            self.results.entry(alias.map_or(label.clone(), |(_, ours)| ours.to_string())).or_default().push(point);
            if let (Some(substeps), "dycore[step]") = (case.substeps, label.as_str())
                && !has(SUBSTEP)
                && !has("nh_solve")
            {
                let result = Cow::Owned(substep(result, substeps as f64));
                let point = Point { record, case, result, alias: None, is_derived: true };
                self.results.entry(SUBSTEP.into()).or_default().push(point);
            }
        }
    }

    pub fn newest(&self) -> (&'a Record, &'a Case) {
        self.runs[self.runs.len() - 1]
    }

    pub fn case(&self) -> &'a Case {
        self.newest().1
    }
}

fn substep(step: &Measurement, substeps: f64) -> Measurement {
    let mut result = Measurement { variant: Some("substep".into()), calls: Some(substeps), ..step.clone() };
    let times = [&mut result.wall, &mut result.device, &mut result.host];
    times.into_iter().flatten().for_each(|time| time.divide(substeps));
    let amounts = [&mut result.floor_bytes, &mut result.floor_operations, &mut result.launches];
    amounts.into_iter().flatten().for_each(|amount| *amount /= substeps);
    result
}

/// The label, with the names that the sources have for it.
pub fn with_aliases<'a>(label: &str, points: impl Iterator<Item = &'a Point<'a>>) -> String {
    let aliases = points.filter_map(|point| point.alias?.split('[').next());
    [label].into_iter().chain(aliases.unique().map(|alias| alias as &str)).join(" = ")
}

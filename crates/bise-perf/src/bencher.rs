//! Records as Bencher Metric Format, and the names of Bencher's testbeds.

use crate::judge::{Measure, Rules, envelope, typical};
use crate::record::{Case, Record, Timing, UNNAMED};
use crate::series::{Point, Series};
use crate::{Result, stats};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

/// Bencher's limits, in bytes.
const TESTBED_LIMIT: usize = 64;
const BENCHMARK_LIMIT: usize = 1024;

/// Only the first is built into Bencher, which creates the others when it meets them.
pub(crate) const MEASURES: [(&str, Measure); 3] =
    [("latency", Measure::Auto), ("device-latency", Measure::Device), ("host-latency", Measure::Host)];

/// What one call of the client sends.
#[derive(Debug, Serialize)]
pub struct Upload {
    pub testbed: String,
    pub metrics: Map<String, Value>,
    pub branch: Option<String>,
    pub hash: Option<String>,
}

/// Several runs of a case give one value. A result that is wrong or failed in any is left out.
pub fn uploads(records: &[Record], rules: &Rules, warnings: &mut Vec<String>) -> Result<Vec<Upload>> {
    if let commits @ 2.. = records.iter().filter_map(Record::short_commit).unique().count() {
        return Err(format!("the runs are of {commits} commits; publish one commit at a time"));
    }
    let mut uploads: IndexMap<String, Upload> = IndexMap::new();
    for series in Series::all(records, testbed) {
        let (record, case) = series.newest();
        let commit = record.commit();
        let is_hash = |id: &String| id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let upload = uploads.entry(testbed(record, case)).or_insert_with_key(|testbed| Upload {
            testbed: testbed.clone(),
            metrics: Map::new(),
            branch: commit.and_then(|commit| commit.branch.clone()),
            hash: commit.map(|commit| commit.id.clone()).filter(is_hash),
        });
        warnings.extend(case.failure.iter().map(|why| format!("{} failed: {why}", case.title())));
        if case.experiment == UNNAMED {
            warnings
                .push("the file names no experiment; --experiment and --backend complete the testbed's name".into());
        }
        if commit.is_some_and(|commit| commit.dirty) {
            warnings.push("the run is of a checkout with uncommitted changes".into());
        }
        for points in series.results.values().filter(|points| !points[0].is_derived) {
            let label = points[0].result.label();
            if !rules.admits(&label) {
                continue;
            }
            if let Some(fault) = points.iter().find_map(|point| point.result.fault()) {
                warnings.push(format!("{}: {label} is left out: {fault}", case.title()));
                continue;
            }
            let measured = |(slug, measure): (&str, _)| Some((slug.to_owned(), metric(points, measure)?));
            let measures = Map::from_iter(MEASURES.into_iter().filter_map(measured));
            let name = shortened(&with_conditions(&label, case), BENCHMARK_LIMIT);
            if !measures.is_empty() && upload.metrics.insert(name, measures.into()).is_some() {
                return Err(format!("{} has {label} on two different grids; publish those runs apart", upload.testbed));
            }
        }
    }
    uploads.retain(|_, upload| !upload.metrics.is_empty());
    if uploads.is_empty() {
        return Err("there is no timed result to publish".into());
    }
    Ok(uploads.into_values().collect())
}

fn metric(points: &[Point], measure: Measure) -> Option<Value> {
    let runs: Vec<&Timing> = points.iter().filter_map(|point| point.result.timing(measure)).collect();
    runs.first()?;
    let times: Vec<_> = runs.iter().map(|timing| timing.centre(false)).collect();
    let across = stats::geometric_mean(&times).filter(|_| times.len() > 2).map(|mean| (mean.low, mean.high));
    let nanoseconds = |seconds: f64| (seconds * 1e12).round() / 1e3;
    let mut metric = json!({ "value": nanoseconds(typical(&runs, false)) });
    if let Some((low, high)) = across.or_else(|| envelope(runs.iter().map(|timing| timing.bounds()))) {
        (metric["lower_value"], metric["upper_value"]) = (nanoseconds(low).into(), nanoseconds(high).into());
    }
    Some(metric)
}

const STAND_IN: &str = "stand-in grid";

/// A testbed's name has no room for these, and without them unlike times would share a history.
fn with_conditions(label: &str, case: &Case) -> String {
    let levels = case.grid.levels.filter(|levels| *levels != 80).map(|levels| format!("{levels} levels"));
    let conditions =
        Vec::from_iter(case.grid.stand_in.then(|| STAND_IN.into()).into_iter().chain(levels).chain(case.conditions()));
    if conditions.is_empty() { label.to_owned() } else { format!("{label} ({})", conditions.join(", ")) }
}

/// The reverse: returns the label, and notes the conditions in `case`.
pub(crate) fn split_conditions<'a>(name: &'a str, case: &mut Case) -> &'a str {
    let Some((label, conditions)) = name.strip_suffix(')').and_then(|name| name.rsplit_once(" (")) else { return name };
    let mut found = case.clone();
    for condition in conditions.split(", ") {
        match condition.split_once(' ') {
            Some((count, "levels")) => found.grid.levels = count.parse().ok(),
            Some((count, "ranks")) => found.ranks = count.parse().ok(),
            Some((kind, "precision")) => found.precision = Some(kind.into()),
            _ => found.grid.stand_in |= condition == STAND_IN,
        }
    }
    if with_conditions(label, &found) != name {
        return name;
    }
    *case = found;
    label
}

/// `runner:system:backend:experiment`. If that is too long, the longest parts are shortened.
pub fn testbed(record: &Record, case: &Case) -> String {
    let parts = testbed_parts(record, case);
    let fits = |each: &usize| parts.iter().map(|part| part.len().min(*each) + 1).sum::<usize>() <= TESTBED_LIMIT + 1;
    let each = (15..=TESTBED_LIMIT).rev().find(fits).unwrap_or(15);
    parts.map(|part| shortened(&part, each)).join(":")
}

pub(crate) fn testbed_parts(record: &Record, case: &Case) -> [String; 4] {
    let system = record.machine.system.as_deref().or(record.hardware(case)).unwrap_or_default();
    [record.machine.runner.as_deref().unwrap_or("local"), system, &case.engine(), &case.experiment].map(part)
}

fn part(text: &str) -> String {
    let mut words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let part = words.join("-").replace(':', ".");
    if part.is_empty() { "unknown".into() } else { part }
}

/// A hash at the end keeps long names apart.
fn shortened(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let end = (0..=limit.saturating_sub(7)).rev().find(|end| name.is_char_boundary(*end)).unwrap_or(0);
    format!("{}~{:.6}", &name[..end], blake3::hash(name.as_bytes()).to_hex().as_str())
}

/// Whether a testbed belongs to one of the experiments. None if its name is not of Bise's form.
pub fn is_used(testbed: &str, experiments: &[String]) -> Option<bool> {
    let (_, _, _, theirs) = testbed.split(':').collect_tuple()?;
    let is_theirs = |experiment: &String| {
        (theirs.len()..theirs.len() + 4).any(|limit| shortened(&part(experiment), limit) == theirs)
    };
    Some(experiments.iter().any(is_theirs))
}

/// The names in the output of `bencher testbed list`, or in a list with one on each line.
pub fn testbeds_in(text: &str) -> Result<Vec<String>> {
    if !text.trim_start().starts_with(['[', '{']) {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        return Ok(lines.map(str::to_owned).collect());
    }
    let mut names = vec![];
    for page in serde_json::Deserializer::from_str(text).into_iter::<Vec<Value>>() {
        for testbed in page.map_err(|fault| format!("the list of testbeds is not valid: {fault}"))? {
            let name = testbed.as_str().or(testbed["name"].as_str()).ok_or("a testbed in the list has no \"name\"")?;
            names.extend(testbed["archived"].is_null().then(|| name.to_owned()));
        }
    }
    Ok(names)
}

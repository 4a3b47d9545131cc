//! Bencher Metric Format, and the report that `bencher run --format json` prints.
//!
//! Latencies are nanoseconds, unless a report gives other units. ICON's OpenACC timers come in the same form but in
//! milliseconds, which only their `latency_total` betrays.

use super::json::{self, number, string};
use crate::Result;
use crate::bencher::{MEASURES, split_conditions};
use crate::record::{Case, Commit, Measurement, Record, Source, Summary, Timing, UNNAMED};
use bise_report::words::first_few;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

const FOREIGN: &str = "this JSON is not a record of Bise's, pytest-benchmark's output or Bencher's";

pub fn read(document: &Value, warnings: &mut Vec<String>) -> Result<Record> {
    if let Some(iterations) = document["results"].as_array() {
        return report(document, iterations, warnings);
    }
    Ok(Record::new(Source::Bencher, cases(document.as_object().ok_or(FOREIGN)?, warnings)?))
}

fn report(document: &Value, iterations: &[Value], warnings: &mut Vec<String>) -> Result<Record> {
    let mut benchmarks = Map::new();
    for result in iterations.last().and_then(Value::as_array).ok_or(FOREIGN)? {
        let measures = result["measures"].as_array().ok_or(FOREIGN)?.iter();
        let measures = measures.filter_map(|each| {
            let mut metric = each["metric"].as_object()?.clone();
            metric.insert("units".into(), each["measure"]["units"].clone());
            Some((string(&each["measure"]["slug"])?, Value::from(metric)))
        });
        benchmarks.insert(string(&result["benchmark"]["name"]).ok_or(FOREIGN)?, measures.collect());
    }
    if iterations.len() > 1 {
        warnings.push(format!("only the last of the report's {} iterations is read", iterations.len()));
    }
    let mut record = Record::new(Source::Bencher, cases(&benchmarks, warnings)?);
    record.created = json::date(&document["start_time"])?;
    let testbed = string(&document["testbed"]["name"]);
    if let Some((runner, system, backend, experiment)) = testbed.iter().flat_map(|name| name.split(':')).collect_tuple()
    {
        (record.machine.runner, record.machine.system) = (Some(runner.into()), Some(system.into()));
        for case in &mut record.cases {
            (case.backend, case.experiment) = (backend.into(), experiment.into());
        }
    } else {
        record.machine.system = testbed;
    }
    if let Some(id) = string(&document["branch"]["head"]["version"]["hash"]) {
        let project = string(&document["project"]["slug"]).unwrap_or("project".into());
        record.commits.insert(project, Commit { id, branch: string(&document["branch"]["name"]), dirty: false });
    }
    Ok(record)
}

fn cases(benchmarks: &Map<String, Value>, warnings: &mut Vec<String>) -> Result<Vec<Case>> {
    super::require_at_most(super::MOST_RESULTS, benchmarks.len(), "results")?;
    let is_openacc = benchmarks.values().filter_map(Value::as_object).any(|all| find(all, "latency-total").is_some());
    let mut cases = IndexMap::new();
    let mut untimed = vec![];
    for (name, measures) in benchmarks {
        let measures = measures.as_object().filter(|all| all.values().all(Value::is_object)).ok_or(FOREIGN)?;
        let mut case = Case { experiment: UNNAMED.into(), backend: "bencher".into(), ..Case::default() };
        let label = split_conditions(name, &mut case);
        match result(label, measures, is_openacc).map_err(|fault| format!("{name}: {fault}"))? {
            Some(result) => cases.entry(&name[label.len()..]).or_insert(case).results.push(result),
            None => untimed.push(name.clone()),
        }
    }
    if cases.is_empty() {
        return Err(if untimed.is_empty() { "the JSON holds no results" } else { "no benchmark has a latency" }.into());
    }
    if !untimed.is_empty() {
        warnings.push(format!("left out for want of a latency: {}", first_few(untimed, 12)));
    }
    Ok(cases.into_values().collect())
}

/// Bencher turns the name `num_calls` into the slug `num-calls`.
fn find<'a>(measures: &'a Map<String, Value>, slug: &str) -> Option<&'a Value> {
    measures.iter().find(|(name, _)| name.replace(['_', ' '], "-").eq_ignore_ascii_case(slug)).map(|(_, found)| found)
}

/// Bencher writes units like `seconds (s)`, and `Measure (units)` for a measure that it was not told about.
fn per_second(metric: &Value) -> f64 {
    const UNITS: [(&str, &str, f64); 4] =
        [("second", "s", 1.0), ("milli", "ms", 1e3), ("micro", "us", 1e6), ("micro", "µs", 1e6)];
    let units = string(&metric["units"]).unwrap_or_default().to_lowercase();
    UNITS.iter().find(|(word, symbol, _)| units.starts_with(word) || units == *symbol).map_or(1e9, |found| found.2)
}

fn result(label: &str, measures: &Map<String, Value>, is_openacc: bool) -> Result<Option<Measurement>> {
    let value = |metric| number(metric, "value")?.ok_or("a measure has no \"value\"".to_owned());
    let [wall, device, host] = MEASURES.map(|(slug, _)| {
        let latency = find(measures, slug).map(|metric| -> Result<_> {
            let per_second = if is_openacc { 1e3 } else { per_second(metric) };
            let bound = |key| number(metric, key).map(|bound| bound.map(|time| time / per_second));
            let (lower, upper) = (bound("lower_value")?, bound("upper_value")?);
            Ok(Timing::Summary(Summary { mean: Some(value(metric)? / per_second), lower, upper, ..Summary::default() }))
        });
        latency.transpose()
    });
    let mut result = Measurement { wall: wall?, device: device?, host: host?, ..json::result(label) };
    result.calls = find(measures, "num-calls").map(value).transpose()?;
    // The total is rounded to whole milliseconds, so it is the second choice.
    if let (None, Some(total), Some(calls)) = (&result.wall, find(measures, "latency-total"), result.calls) {
        let mean = Some(value(total)? / 1e3 / calls);
        result.wall = (calls > 0.0).then(|| Timing::Summary(Summary { mean, ..Summary::default() }));
    }
    Ok((result.wall.is_some() || result.device.is_some() || result.host.is_some()).then_some(result))
}

//! pytest-benchmark's JSON, whose times are seconds.

use super::json::{self, number, string};
use crate::Result;
use crate::record::{Case, Commit, Measurement, Record, Source, Summary, Timing, UNNAMED};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

pub fn read(document: &Value) -> Result<Record> {
    let benchmarks = document["benchmarks"].as_array().filter(|list| !list.is_empty());
    let benchmarks = benchmarks.ok_or("pytest-benchmark's list of benchmarks is empty")?;
    let names = benchmarks.iter().map(|each| string(&each["fullname"]).or(string(&each["name"])));
    let names = names.collect::<Option<Vec<_>>>().ok_or("a benchmark has no name")?;

    super::require_at_most(super::MOST_RESULTS, names.len(), "results")?;
    let namesakes = names.iter().counts_by(|name| without_file(name));

    let mut results = vec![];
    for (benchmark, full) in benchmarks.iter().zip(&names) {
        let name = if namesakes[without_file(full)] == 1 { without_file(full) } else { full };
        results.push(result(benchmark, name).map_err(|fault| format!("{name}: {fault}"))?);
    }
    let case = Case { experiment: UNNAMED.into(), backend: "pytest".into(), results, ..Case::default() };
    let mut record = Record::new(Source::PytestBenchmark, vec![case]);
    record.created = json::date(&document["datetime"])?;

    let (machine, commit) = (&document["machine_info"], &document["commit_info"]);
    record.machine.host = string(&machine["node"]);
    record.machine.os = string(&machine["system"]);
    record.machine.cpu = string(&machine["cpu"]["brand_raw"]).or(string(&machine["processor"]));
    record.machine.cores = machine["cpu"]["count"].as_u64();
    for (name, version) in [("python", &machine["python_version"]), ("pytest-benchmark", &document["version"])] {
        record.versions.extend(string(version).map(|version| (name.to_owned(), version)));
    }
    // Outside a repository the id is a word such as "unversioned".
    if let Some(id) = string(&commit["id"]).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        let branch = string(&commit["branch"]).filter(|branch| !branch.starts_with('('));
        let project = string(&commit["project"]).unwrap_or("project".into());
        record.commits.insert(project, Commit { id, branch, dirty: commit["dirty"] == true });
    }
    Ok(record)
}

fn without_file(name: &str) -> &str {
    name.split_once(".py::").map_or(name, |(_, test)| test)
}

fn result(benchmark: &Value, name: &str) -> Result<Measurement> {
    let stats = &benchmark["stats"];
    // Where ICON4Py has GT4Py's own times, it overwrites the statistics with theirs, but leaves the data.
    let device = samples(&benchmark["extra_info"], "gtx_metrics")?;
    let wall = match samples(stats, "data")? {
        None if device.is_none() => Some(Timing::Summary(Summary {
            mean: number(stats, "mean")?,
            median: number(stats, "median")?,
            stddev: number(stats, "stddev")?,
            iqr: number(stats, "iqr")?,
            min: number(stats, "min")?,
            max: number(stats, "max")?,
            count: number(stats, "rounds")?.map(|rounds| rounds as u64),
            ..Summary::default()
        })),
        data => data,
    };
    Ok(Measurement { wall, device, ..json::result(name) })
}

fn samples(object: &Value, key: &str) -> Result<Option<Timing>> {
    let list = Option::<Vec<f64>>::deserialize(&object[key]).map_err(|fault| format!("\"{key}\": {fault}"))?;
    Ok(list.filter(|list| !list.is_empty()).map(Timing::Samples))
}

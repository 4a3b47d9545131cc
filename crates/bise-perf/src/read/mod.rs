//! Reads any file of results into records. The content tells its kind, whatever it is called.

mod bencher;
mod icon_log;
mod icon_rows;
mod icon_tables;
mod json;
mod pytest;

use crate::record::{Commit, Record};
use crate::text;
use crate::{Result, validate};
use bise_report::units;
use serde_json::Value;
use std::io::BufRead;
use std::path::Path;

// `docs/results.md` states these limits.
const MOST_LOG_BYTES: u64 = 4_000_000_000;
pub const MOST_JSON_BYTES: u64 = 250_000_000;
/// Of all the runs in a file.
const MOST_RESULTS: usize = 200_000;
const MOST_CASES: usize = 1000;
/// The largest file that is searched for JSON among other text.
const SEARCHED: u64 = 1 << 26;

/// What lies beside a log in a run's folder, by how it starts as text. Searching those would take minutes.
const OTHER_KINDS: [(&str, &str); 5] = [
    ("CDF\x01", "NetCDF"),
    ("CDF\x02", "NetCDF"),
    ("CDF\x05", "NetCDF"),
    ("\u{fffd}HDF\n", "NetCDF or HDF5"),
    ("\x1f\u{fffd}", "compressed with gzip"),
];

/// A record for each run in the file.
pub fn file(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Record>> {
    let mut noted = vec![];
    let mut source = text::open(path, MOST_LOG_BYTES)?;
    let start = source.fill_buf().map_err(|fault| text::unreadable(path, fault))?;
    let records = if start.is_empty() {
        Err("the file is empty".into())
    } else if let Some((_, kind)) = OTHER_KINDS.iter().find(|(mark, _)| start.starts_with(mark.as_bytes())) {
        Err(format!("it is {kind}, so neither JSON nor a log, and has no timer table"))
    } else if starts_like_json(start) {
        let json = text::limited(source, path, MOST_JSON_BYTES).and_then(std::io::read_to_string);
        from_text(&json.map_err(|fault| text::unreadable(path, fault))?, &mut noted)
    } else {
        let runs = icon_log::read(source, &mut noted);
        let runs = runs.and_then(|runs| runs.into_iter().zip(0..).map(|(run, index)| named(run, index)).collect());
        runs.or_else(|fault| among_text(path, &mut noted).ok_or(fault))
    };
    warnings.extend(noted.iter().map(|warning| format!("{}: {warning}", path.display())));
    records.map_err(|fault| format!("{}: {fault}", path.display()))
}

fn require_at_most(most: usize, count: usize, what: &str) -> Result<()> {
    if count > most {
        return Err(format!("it exceeds the limit of {} {what}; split it", units::grouped(most as u64)));
    }
    Ok(())
}

/// A log's lines may start with a rank in brackets.
fn starts_like_json(text: &[u8]) -> bool {
    matches!(text.iter().find(|byte| !byte.is_ascii_whitespace() && **byte != b'['), Some(b'{' | b']'))
}

/// JSON that was saved with other output around it.
fn among_text(path: &Path, warnings: &mut Vec<String>) -> Option<Vec<Record>> {
    path.is_file().then_some(())?;
    let text = text::read(path, SEARCHED).ok()?;
    let mut lines = text.match_indices('\n').map(|(at, _)| &text[at + 1..]);
    let is_json =
        |rest: &str| rest.starts_with(['{', '[']) && starts_like_json(&rest.as_bytes()[..rest.len().min(256)]);
    let rest = lines.find(|rest| is_json(rest))?;
    from_text(rest.get(..=rest.rfind(['}', ']'])?)?, warnings).ok()
}

fn from_text(text: &str, warnings: &mut Vec<String>) -> Result<Vec<Record>> {
    let (mut records, mut results) = (vec![], 0);
    for (index, document) in json::documents(text)?.into_iter().enumerate() {
        let record = from_json(document, index, warnings)?;
        require_at_most(MOST_CASES, record.cases.len(), "cases in a run")?;
        results += record.cases.iter().map(|case| case.results.len()).sum::<usize>().max(1);
        require_at_most(MOST_RESULTS, results, "results")?;
        records.push(record);
    }
    Ok(records)
}

fn from_json(document: Value, index: usize, warnings: &mut Vec<String>) -> Result<Record> {
    if document["format"].is_string() || document["cases"].is_array() {
        let record = validate::parse(document)?;
        record.validate().map(|()| record)
    } else if document["benchmarks"].is_array() {
        named(pytest::read(&document)?, index)
    } else {
        named(bencher::read(&document, warnings)?, index)
    }
}

fn named(mut record: Record, index: usize) -> Result<Record> {
    record.id = index.to_string();
    record.name_by_content();
    record.validate()?;
    Ok(record)
}

/// What a user can say about a run that its file does not.
#[derive(Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    pub experiment: Option<String>,
    pub backend: Option<String>,
    pub label: Option<String>,
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub runner: Option<String>,
    pub system: Option<String>,
    pub date: Option<String>,
}

impl Record {
    pub fn relabel(&mut self, names: &Names) -> Result<()> {
        let before = self.clone();
        for case in &mut self.cases {
            case.experiment = names.experiment.clone().unwrap_or(case.experiment.clone());
            case.backend = names.backend.clone().unwrap_or(case.backend.clone());
        }
        self.label = names.label.clone().or(self.label.take());
        self.machine.runner = names.runner.clone().or(self.machine.runner.take());
        self.machine.system = names.system.clone().or(self.machine.system.take());
        if let Some(id) = names.commit.clone() {
            self.commits = [("project".into(), Commit { id, branch: names.branch.clone(), dirty: false })].into();
        }
        if let Some(date) = &names.date {
            self.created = json::date(&date.as_str().into())?;
            self.id += date;
        }
        if *self != before {
            self.name_by_content();
        }
        self.validate()
    }

    /// Derives the id from the content and the id so far, so that a file read twice is still one run.
    pub(crate) fn name_by_content(&mut self) {
        let content = (&self.id, &self.cases, &self.commits, &self.label, &self.machine);
        let bytes = serde_json::to_vec(&content).expect("every key is a string");
        self.id = blake3::hash(&bytes).to_hex()[..12].to_owned();
    }
}

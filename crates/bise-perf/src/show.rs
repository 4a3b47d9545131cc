//! Records as tables: one run in full, or a list of runs.

use crate::judge::Measure;
use crate::record::{Case, FieldVerdict, Kind, Measurement, Record, Source, Status, Timing};
use bise_report::units::{bytes, counted, grouped, percent, seconds};
use bise_report::words::{joined, or_blank};
use bise_report::{Page, Table};
use indexmap::IndexMap;
use itertools::Itertools;

pub fn records(records: &[Record]) -> String {
    let mut page = Page::default();
    for (record, number) in records.iter().zip(1..) {
        if records.len() > 1 {
            page.heading(&format!("Run {number} of {}", records.len()));
        }
        let mut experiments: IndexMap<_, Vec<&Case>> = IndexMap::new();
        for case in &record.cases {
            experiments.entry((&case.experiment, case.size(), case.grid.stand_in)).or_default().push(case);
        }
        for cases in experiments.values() {
            page.list(cases.iter().map(|case| heading(record, case)));
            if record.source == Source::IconLog {
                cases.iter().for_each(|case| timers(&mut page, case));
            } else {
                page.table(&details(cases));
                page.table(&verdicts(cases));
            }
        }
    }
    let mut results = records.iter().flat_map(|record| &record.cases).flat_map(|case| &case.results);
    let note = "<: the backend waits for the device within a call, so this is an upper bound.";
    page.list(results.any(is_upper_bound).then_some(note));
    if records.iter().any(|record| record.source == Source::IconLog) {
        page.paragraph("Calls are summed over the ranks. Min, mean and max are for one call; totals are for one rank.");
    }
    page.to_string()
}

pub fn listing(records: &[Record]) -> String {
    let mut table =
        Table::new(["run", "date (UTC)", "label", "commit", "branch", "experiments", "backends", "results"]);
    for record in records {
        let distinct = |part: fn(&Case) -> String| joined(record.cases.iter().map(part).unique(), ", ");
        let results = || record.cases.iter().flat_map(|case| &case.results);
        let faults = results().filter(|result| result.fault().is_some()).count()
            + record.cases.iter().filter(|case| case.failure.is_some()).count();
        let faults = if faults > 0 { counted(faults, "fault") } else { String::new() };
        table.add([
            record.id.clone(),
            record.date(),
            record.label.clone().unwrap_or_default(),
            record.short_commit().unwrap_or_default(),
            record.commit().and_then(|commit| commit.branch.clone()).unwrap_or_default(),
            distinct(|case| format!("{}{}", case.experiment, if case.grid.stand_in { " (stand-in)" } else { "" })),
            distinct(Case::engine),
            joined([results().count().to_string(), faults], ", "),
        ]);
    }
    let mut page = Page::default();
    page.table(&table);
    page.to_string()
}

fn heading(record: &Record, case: &Case) -> String {
    let grid = joined([case.grid.name.clone().unwrap_or_default(), case.size()], ", ");
    let hardware = record.hardware(case).unwrap_or_default().to_owned();
    joined([case.title(), grid, hardware, or_blank(case.failure.as_ref(), |why| format!("FAILED: {why}"))], "; ")
}

pub(crate) fn is_upper_bound(result: &Measurement) -> bool {
    result.device.is_some() && result.extra.get("waits_for_device").is_some_and(|flag| flag == true)
}

/// The 95 % interval as a share of the time, or else the range.
pub(crate) fn uncertainty(timing: &Timing) -> String {
    let centre = timing.centre(false);
    match timing.bounds() {
        _ if timing.is_estimate() => "estimate".into(),
        Some((low, high)) if timing.has_spread() && centre > 0.0 => {
            format!("±{}", percent((high - centre).max(centre - low) / centre))
        }
        Some((low, high)) if low < high => format!("{} to {}", seconds(low), seconds(high)),
        _ => String::new(),
    }
}

/// All that is known of each result, with the cases' rows for it together.
pub(crate) fn details(cases: &[&Case]) -> Table {
    let headings = "result,backend,>calls,>wall,>interval,>samples,>device,>host,>exchange,>imbalance,>of floor,\
                    >launches,>compile,>peak memory,check";
    let mut table = Table::new(headings.split(','));
    let mut by_label: IndexMap<_, Vec<_>> = IndexMap::new();
    for case in cases {
        case.results.iter().for_each(|result| by_label.entry(result.label()).or_default().push((case, result)));
    }
    let time = |timing: &Option<Timing>| or_blank(timing.as_ref(), |timing| seconds(timing.centre(false)));
    let amount = |value: Option<f64>| or_blank(value, |value| ((value * 100.0).round() / 100.0).to_string());
    for (mut label, results) in by_label {
        for (case, result) in results {
            table.add([
                std::mem::take(&mut label),
                if cases.len() > 1 { case.engine_with_conditions() } else { String::new() },
                amount(result.calls),
                time(&result.wall),
                or_blank(result.timing(Measure::Auto), uncertainty),
                or_blank(result.timing(Measure::Auto).and_then(Timing::count), grouped),
                format!("{}{}", if is_upper_bound(result) { "<" } else { "" }, time(&result.device)),
                time(&result.host),
                time(&result.mpi.exchange),
                or_blank(result.mpi.imbalance, percent),
                or_blank(case.share_of_floor(result, result.device.as_ref().or(result.wall.as_ref())), percent)
                    + if matches!(case.floor(result), Some((_, true))) { " (arithmetic)" } else { "" },
                amount(result.launches),
                or_blank(result.compile_seconds, seconds),
                or_blank(result.peak_memory_bytes, |peak| bytes(peak as f64)),
                check(result),
            ]);
        }
    }
    table
}

/// For each check, the fields that are bit-identical and each other one's largest difference.
fn verdicts(cases: &[&Case]) -> Table {
    let mut table = Table::new(["checked", "backend", "field", "verdict"]);
    for case in cases {
        // The results of one time step share a check, as a program's do for its kinds of bounds.
        for checked in case.results.iter().dedup_by(|one, other| one.check.fields == other.check.fields) {
            let (same, others): (Vec<_>, Vec<_>) =
                checked.check.fields.iter().partition(|field| field.identical == Some(true));
            let same =
                same.chunks(3).map(|few| (few.iter().map(|field| &field.name).join(", "), "bit-identical".into()));
            let mut name = if checked.kind == Kind::Granule { "time step".into() } else { checked.label() };
            for (fields, verdict) in others.iter().map(|field| (field.name.clone(), verdict(field))).chain(same) {
                let backend = if cases.len() > 1 { case.engine_with_conditions() } else { String::new() };
                table.add([std::mem::take(&mut name), backend, fields, verdict]);
            }
        }
    }
    table
}

fn verdict(field: &FieldVerdict) -> String {
    let FieldVerdict { place, limit, .. } = field;
    let found = match (field.difference, field.identical) {
        (None, _) => format!("differs without bound {place}"),
        (Some(0.0), None) => "equal in all that the reference keeps".into(),
        (Some(0.0), _) => format!("differs {place}"),
        (Some(share), _) => format!("differs by {share:.1e} of its largest value {place}"),
    };
    if field.wrong { format!("WRONG: {found}; the limit is {limit:e}") } else { found }
}

fn check(result: &Measurement) -> String {
    result.fault().unwrap_or_else(|| match (result.check.status, &result.check.against) {
        (Status::Passed, Some(against)) => format!("agrees with {against}"),
        (Status::Passed, None) => "passed".into(),
        _ => "unchecked".into(),
    })
}

/// As in the log, with every time in seconds so that none loses a digit.
fn timers(page: &mut Page, case: &Case) {
    let mut tables: IndexMap<u64, Table> = IndexMap::new();
    for result in &case.results {
        let extra = |key| result.extra.get(key).and_then(serde_json::Value::as_f64);
        let times = match &result.wall {
            Some(Timing::Summary(summary)) => [summary.min, summary.mean, summary.max],
            _ => [None; 3],
        };
        let name = format!("{}{}", "  ".repeat(extra("depth").unwrap_or(0.0).min(20.0) as usize), result.name);
        let mut row = vec![name, or_blank(result.calls, |calls| calls.to_string())];
        row.extend(times.map(|time| or_blank(time, |time| format!("{time:.5}"))));
        let totals = ["total_min", "total_mean", "total_max"].map(extra);
        row.extend(totals.map(|total| or_blank(total, |time| format!("{time:.3}"))));
        row.push(or_blank(result.mpi.slowest_rank, |rank| rank.to_string()));
        row.push(result.failure.clone().unwrap_or_default());
        let headings = "timer,>calls,>min (s),>mean (s),>max (s),>total min,>total mean,>total max,>slowest rank,note";
        let number = extra("table").unwrap_or(1.0) as u64;
        tables.entry(number).or_insert_with(|| Table::new(headings.split(','))).add(row);
    }
    for (number, table) in &tables {
        page.list((tables.len() > 1).then(|| format!("Table {number} of {}", tables.len())));
        page.table(table);
    }
}

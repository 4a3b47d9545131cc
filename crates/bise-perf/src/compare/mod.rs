//! Compares two sets of runs, B against A, result by result.

mod differences;
mod pairing;
mod render;
mod why;

use crate::Result;
use crate::judge::{Basis, Judgement, Measure, Rules, judge};
use crate::record::{Kind, Record, Status};
use crate::series::{Point, Series, common_measure, with_aliases};
use crate::stats::ASSUMED_NOISE;
use bise_report::units::{counted, percent};
use bise_report::words::{applying, first_few, joined};
use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Which runs each side has.
    pub a: String,
    pub b: String,
    pub threshold: f64,
    pub rows: Vec<Row>,
    /// What is wrong or failed in B.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    /// What the intervals rest on.
    pub notes: Vec<String>,
    /// There is a regression or a fault.
    pub failed: bool,
    /// Why a regression may have gone unseen. Empty if one is shown or ruled out for all that A has.
    pub inconclusive: Vec<String>,
    /// If the rules ask for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub why: Vec<why::Why>,
    #[serde(skip)]
    is_strict: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub case: String,
    pub name: String,
    pub measure: Measure,
    pub runs: (usize, usize),
    /// Whether both sides' results were checked. A command has no result, nor has an estimate.
    pub checked: Option<bool>,
    #[serde(flatten)]
    pub judgement: Judgement,
}

pub fn compare(a: &[Record], b: &[Record], rules: &Rules) -> Result<Comparison> {
    let [all_a, all_b] = [a, b].map(|records| Series::all(records, |_, _| String::new()));
    let faults = IndexSet::<_>::from_iter(all_b.iter().flat_map(|series| faults_of(series, rules)));
    let (mut rows, mut warnings) = (vec![], IndexSet::new());
    let (pairs, alone) = pairing::pairs(&all_a, &all_b);
    let mut unjudged = IndexSet::new();
    for (side, titles) in ["A", "B"].into_iter().zip(alone).filter(|(_, titles)| !titles.is_empty()) {
        let only = format!("only {side} has {}; RUN@NAME selects a backend or an experiment", titles.join("; "));
        unjudged.extend((side == "A").then(|| only.clone()));
        warnings.insert(only);
    }
    for [a, b] in pairs {
        let case = title(a, b);
        warnings.extend(differences::between(a, b));
        let mut gaps = Vec::from_iter(faults_of(a, rules).iter().map(|fault| format!("in A, {fault}")));
        let (found, [only_a, only_b, unmeasured]) = results(&case, a, b, rules);
        let about = |why, names: Vec<_>| (!names.is_empty()).then(|| format!("{why} {}", first_few(names, 3)));
        gaps.extend(about("only A has", only_a));
        gaps.extend(about("one side lacks that measure for", unmeasured));
        warnings.extend(gaps.iter().cloned().chain(about("only B has", only_b)));
        unjudged.extend(gaps);
        rows.extend(found);
    }
    if rows.is_empty() && faults.is_empty() {
        let why = if rules.only.is_empty() { "" } else { " that matches --only" };
        let headline = format!("A and B have no timed result in common{why}");
        return Err([headline].into_iter().chain(warnings).join("\n  "));
    }
    let in_b = HashMap::<_, _>::from_iter(b.iter().map(|run| (&run.id, &run.cases)));
    if a.iter().any(|run| in_b.get(&run.id).is_some_and(|cases| run.cases.iter().any(|case| cases.contains(case)))) {
        let twice = "the same run is on both sides";
        warnings.insert(twice.into());
        unjudged.insert(twice.into());
    }
    let open =
        Vec::from_iter(rows.iter().filter(|row| !row.judgement.is_conclusive(rules)).map(|row| row.name.clone()));
    if !open.is_empty() {
        let (limit, names) = (percent(rules.threshold), first_few(open, 3));
        unjudged
            .insert(format!("a slowdown beyond {limit} is neither shown nor ruled out for {names}; take more runs"));
    }
    let is_in_doubt = |found: &Judgement| {
        found.basis == Basis::MeanOnly && !found.regression && found.ratio > Some(1.0 + rules.threshold)
    };
    if let doubts @ 1.. = rows.iter().filter(|row| is_in_doubt(&row.judgement)).count() {
        let times = counted(doubts, "time");
        let rise = percent(rules.threshold);
        warnings.insert(format!("{times} rose by more than {rise}, which a bare mean cannot tell from noise"));
    }
    Ok(Comparison {
        a: describe(a),
        b: describe(b),
        threshold: rules.threshold,
        failed: !faults.is_empty() || rows.iter().any(|row| row.judgement.regression),
        inconclusive: Vec::from_iter(unjudged),
        why: if rules.why { why::all(a, b, rules) } else { vec![] },
        is_strict: rules.strict,
        notes: notes(&rows, rules),
        rows,
        faults: Vec::from_iter(faults),
        warnings: Vec::from_iter(warnings),
    })
}

fn title(a: &Series, b: &Series) -> String {
    let [of_a, of_b] = [a, b].map(|side| side.case().title());
    if of_a == of_b { of_a } else { format!("A: {of_a}; B: {of_b}") }
}

fn faults_of(series: &Series, rules: &Rules) -> Vec<String> {
    let title = series.case().title();
    let failures =
        series.runs.iter().filter_map(|(_, case)| Some(format!("{title}: failed: {}", case.failure.as_ref()?)));
    let results = series.results.iter().filter(|(label, points)| rules.admits(&with_aliases(label, points.iter())));
    let faults = results.filter_map(|(label, points)| {
        let fault = points.iter().filter(|point| !point.is_derived).find_map(|point| point.result.fault())?;
        Some(format!("{title}: {label}: {fault}"))
    });
    failures.chain(faults).collect()
}

/// The rows, and the names that only A has, that only B has, and that lack the measure on one side.
fn results(case: &str, a: &Series, b: &Series, rules: &Rules) -> (Vec<Row>, [Vec<String>; 3]) {
    let mut rows = vec![];
    let mut left_out = [vec![], vec![], vec![]];
    for label in b.results.keys().chain(a.results.keys()).collect::<IndexSet<_>>() {
        let [x, y] = [a, b].map(|side| side.results.get(label).map_or(&[] as &[Point], Vec::as_slice));
        let both = || x.iter().chain(y);
        let name = with_aliases(label, both());
        if !rules.admits(&name) || both().all(|point| point.is_derived) || both().any(|p| p.result.fault().is_some()) {
            continue;
        }
        if x.is_empty() || y.is_empty() {
            left_out[usize::from(x.is_empty())].push(name);
            continue;
        }
        let measure = common_measure(both(), rules.measure);
        let [times_a, times_b] =
            [x, y].map(|side| Vec::from_iter(side.iter().filter_map(|p| p.result.timing(measure))));
        if times_a.is_empty() || times_b.is_empty() {
            left_out[2].push(name);
            continue;
        }
        let is_checked = |point: &Point| point.result.check.status == Status::Passed;
        let has_result = x[0].kind() != Kind::Command && !times_a.iter().chain(&times_b).all(|time| time.is_estimate());
        let checked = has_result.then(|| both().all(is_checked));
        let (runs, judgement) = ((times_a.len(), times_b.len()), judge(&times_a, &times_b, rules));
        rows.push(Row { case: case.to_owned(), name, measure, runs, checked, judgement });
    }
    (rows, left_out)
}

fn describe(records: &[Record]) -> String {
    let distinct = |part: fn(&Record) -> Option<String>| joined(records.iter().filter_map(part).unique(), ", ");
    let commits = distinct(|record| Some(format!("commit {}", record.short_commit()?)));
    joined([distinct(|record| record.label.clone()), counted(records.len(), "run"), commits], "; ")
}

fn notes(rows: &[Row], rules: &Rules) -> Vec<String> {
    let noise = percent(rules.noise.unwrap_or(ASSUMED_NOISE));
    let assumed = format!(
        "With so few runs, the intervals assume that processes differ by {noise}. Two or more runs \
         on each side measure that."
    );
    let bare = "Where a side has only a mean, there is no interval, and a difference is shown only if the two \
                ranges of times lie apart. Two or more runs on each side, or --noise, give an interval.";
    let substep = "One call of nh_solve is one substep. A standalone time step is divided by its substeps to match.";
    let rests_on = |basis| rows.iter().any(|row| row.judgement.basis == basis);
    let has_substep = rows.iter().any(|row| row.name.contains("= nh_solve"));
    applying([(rests_on(Basis::AssumedNoise), &assumed), (rests_on(Basis::MeanOnly), bare), (has_substep, substep)])
}

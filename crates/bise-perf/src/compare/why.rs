//! Says for each result, and each program within one, what changed from A's newest run to B's.

use super::{pairing, results};
use crate::changes::{self, Change};
use crate::judge::Rules;
use crate::record::{Measurement, Record};
use crate::series::{Series, with_aliases};
use crate::stats::Verdict;
use bise_report::units::{factor, seconds};
use bise_report::words::{capitalized, or_blank};
use bise_report::{Page, Style, Table};
use itertools::Itertools;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Why {
    pub case: String,
    pub name: String,
    pub finding: Finding,
    pub changes: Vec<Change>,
    /// Of its time, where both sides have one.
    pub verdict: Option<Verdict>,
    pub ratio: Option<f64>,
    /// The host's time in A and B, for a result that moved while its programs are unchanged.
    #[serde(skip)]
    host: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finding {
    Changed,
    /// The kernels are the same.
    Unchanged,
    /// No count differs, but a record lacks the kernels' code.
    Unknown,
    OnlyInA,
    OnlyInB,
}

pub fn all(a: &[Record], b: &[Record], rules: &Rules) -> Vec<Why> {
    let [a, b] = [a, b].map(Record::with_programs);
    let [all_a, all_b] = [&a, &b].map(|records| Series::all(records, |_, _| String::new()));
    let mut found = vec![];
    for [a, b] in pairing::pairs(&all_a, &all_b).0 {
        let case = super::title(a, b);
        let (rows, _) = results(&case, a, b, rules);
        for label in b.results.keys().chain(a.results.keys()).unique() {
            let points = [a, b].map(|side| side.results.get(label).and_then(|points| points.last()));
            let name = with_aliases(label, points.into_iter().flatten());
            let is_left_out = points.iter().flatten().any(|point| point.is_derived || point.result.fault().is_some());
            if is_left_out || !rules.admits(&name) {
                continue;
            }
            let (finding, changes, host) = match points.map(|point| point.map(|point| &*point.result)) {
                [Some(a), Some(b)] => {
                    let host = a.host.as_ref().zip(b.host.as_ref()).map(|(a, b)| [a.centre(false), b.centre(false)]);
                    let changes = changes::between(a, b);
                    (if changes.is_empty() { by_code(a, b) } else { Finding::Changed }, changes, host)
                }
                [Some(_), None] => (Finding::OnlyInA, vec![], None),
                _ => (Finding::OnlyInB, vec![], None),
            };
            let judged = rows.iter().find(|row| row.name == name).map(|row| row.judgement);
            let (verdict, ratio) = (judged.map(|found| found.verdict), judged.and_then(|found| found.ratio));
            found.push(Why { case: case.clone(), name, finding, changes, verdict, ratio, host });
        }
    }
    found
}

fn by_code(a: &Measurement, b: &Measurement) -> Finding {
    let code = |result: &Measurement| {
        let programs = if result.programs.is_empty() { std::slice::from_ref(result) } else { &result.programs };
        let codes = programs.iter().map(|program| Some(program.compiled.as_ref()?.code.clone()));
        codes.sorted().collect::<Option<Vec<_>>>()
    };
    match code(a).zip(code(b)) {
        Some((a, b)) if a == b => Finding::Unchanged,
        Some(_) => Finding::Changed,
        None => Finding::Unknown,
    }
}

impl Why {
    fn sentence(&self) -> String {
        let time =
            or_blank(self.ratio.zip(self.verdict), |(ratio, verdict)| format!(" ({}, {verdict})", factor(ratio)));
        let finding = match self.finding {
            Finding::OnlyInA => "only in A".into(),
            Finding::OnlyInB => "only in B".into(),
            _ if self.changes.is_empty() => "its programs have changed".into(),
            _ => changes::headlines(&self.changes),
        };
        format!("{}{time}: {finding}", self.name)
    }
}

/// What changed comes first, so that a noisy machine does not bury it.
pub fn write(page: &mut Page, all: &[Why], style: Style) {
    for case in all.chunk_by(|one, other| one.case == other.case) {
        page.heading(&format!("Why, for {}", case[0].case));
        for why in case.iter().filter(|why| !matches!(why.finding, Finding::Unchanged | Finding::Unknown)) {
            page.paragraph(&why.sentence());
            let details = why.changes.iter().map(|change| format!("{}: {}", change.what, change.detail));
            if style == Style::Text { page.bullets(details) } else { page.list(details) }
        }
        for (heading, finding) in [("unchanged", Finding::Unchanged), ("no count differs", Finding::Unknown)] {
            let mut table = Table::new([heading, ">B / A", "verdict", "host time"]);
            for why in case.iter().filter(|why| why.finding == finding) {
                let moved = why.verdict.filter(|verdict| *verdict != Verdict::NoDifferenceShown);
                let host = or_blank(moved.and(why.host), |[a, b]| format!("{} to {}", seconds(a), seconds(b)));
                let verdict = or_blank(moved, |verdict| format!("{verdict}: look at the data and the machine"));
                table.add([why.name.clone(), or_blank(why.ratio, factor), verdict, host]);
            }
            page.folded(&capitalized(heading), &table);
        }
    }
}

//! A comparison for people to read.

use super::{Comparison, Row, why};
use crate::judge::Basis;
use crate::stats::Verdict;
use bise_report::units::{counted, percent, seconds};
use bise_report::words::{joined, or_blank};
use bise_report::{Page, Style, Table};
use indexmap::IndexSet;

impl Comparison {
    pub fn render(&self, style: Style) -> String {
        let mut page = Page::new(style);
        if style == Style::Markdown {
            page.heading(&self.summary());
        }
        page.list([format!("A: {}", self.a), format!("B: {}", self.b)]);
        for rows in self.rows.chunk_by(|one, other| one.case == other.case) {
            page.paragraph(&rows[0].case);
            // A pull request has room for what changed.
            let is_news = |row: &&Row| {
                style == Style::Text || rows.len() <= 12 || row.judgement.verdict != Verdict::NoDifferenceShown
            };
            let (news, rest): (Vec<_>, Vec<_>) = rows.iter().partition(is_news);
            page.table(&table(&news));
            page.folded(&format!("No difference shown in {}", counted(rest.len(), "result")), &table(&rest));
        }
        why::write(&mut page, &self.why, style);
        page.list(self.faults.iter().map(|fault| format!("FAULT in B: {fault}")));
        let doubts = IndexSet::<_>::from_iter(self.inconclusive.iter().filter(|_| self.is_strict));
        page.list(doubts.iter().map(|doubt| format!("INCONCLUSIVE: {doubt}")));
        let others = self.warnings.iter().filter(|warning| !doubts.contains(warning));
        page.list(others.map(|warning| format!("warning: {warning}")));
        page.list(&self.notes);
        if style == Style::Text {
            page.paragraph(&self.summary());
        }
        page.to_string()
    }

    fn summary(&self) -> String {
        let counts = [Verdict::Slower, Verdict::Faster, Verdict::NoDifferenceShown].map(|verdict| {
            let count = self.rows.iter().filter(|row| row.judgement.verdict == verdict).count();
            let with = if verdict == Verdict::NoDifferenceShown { "with " } else { "" };
            or_blank((count > 0).then_some(count), |count| format!("{count} {with}{verdict}"))
        });
        let regressions = match self.rows.iter().filter(|row| row.judgement.regression).count() {
            0 if self.is_strict && !self.inconclusive.is_empty() => "Inconclusive about regressions".to_owned(),
            0 => "No regression shown".to_owned(),
            count => counted(count, "regression"),
        };
        let faults = or_blank(self.faults.first(), |_| counted(self.faults.len(), "fault"));
        let headline = joined([format!("{regressions} beyond {}", percent(self.threshold)), faults], " and ");
        joined([headline, joined(counts, ", ")], ": ")
    }
}

fn table(rows: &[&Row]) -> Table {
    let mut table = Table::new(["result", "time", ">A", ">B", ">B / A", "95 % interval", "verdict", "check"]);
    let number = |ratio: f64| if (0.1..10.0).contains(&ratio) { format!("{ratio:.3}") } else { significant(ratio) };
    for Row { name, measure, checked, judgement: found, .. } in rows {
        let interval = match (found.low.zip(found.high), found.basis) {
            (Some((low, high)), _) => format!("{} to {}", number(low), number(high)),
            (None, Basis::Zero) => "none: a time is 0".into(),
            (None, Basis::Estimates) => "none: estimates".into(),
            (None, _) => "none: only a mean".into(),
        };
        table.add([
            name.clone(),
            measure.name().into(),
            seconds(found.a),
            seconds(found.b),
            or_blank(found.ratio, number),
            interval,
            format!("{}{}", found.verdict, if found.regression { ": REGRESSION" } else { "" }),
            if *checked == Some(false) { "unchecked" } else { "" }.into(),
        ]);
    }
    table
}

fn significant(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 12.0) as usize)
}

//! A whole step's explanation in words and tables.

use super::{Compared, Dropped, Moved, Role, Sides, StepExplanation};
use crate::size;
use bise_report::units::counted;
use bise_report::words::listed;
use bise_report::{Page, Table};
use std::fmt;

/// A field has a row of its own from this share of the plain bytes, or if it is one of the first few.
const LEAST_SHARE: f64 = 0.005;
const FIRST_FIELDS: usize = 12;

const FIGURES: [&str; 5] = [">kernels plain", ">whole", ">bytes plain", ">whole", ">ratio"];

/// "call 1", "calls 1, 2 and 3".
pub fn calls(numbers: &[usize]) -> String {
    let texts: Vec<_> = numbers.iter().map(usize::to_string).collect();
    format!("call{} {}", if texts.len() > 1 { "s" } else { "" }, listed(&texts))
}

fn figures(kernels: Sides<u64>, bytes: Sides<u64>) -> Vec<String> {
    let ratio = (bytes.plain > 0).then(|| format!("{:.2}", bytes.whole as f64 / bytes.plain as f64));
    let Sides { plain, whole } = kernels.map(|count| count.to_string());
    vec![plain, whole, size(bytes.plain), size(bytes.whole), ratio.unwrap_or_default()]
}

impl fmt::Display for StepExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut page, sequences) = (Page::default(), counted(self.sequences.len(), "sequence"));
        page.heading(&format!("{} on {}, plain and as a whole step: {sequences}", self.name, self.machine));
        let mut table = Table::new(["sequence", ">runs", ">calls", ">looks"].into_iter().chain(FIGURES));
        let mut add = |name: String, of: &[(&Compared, u64)], runs: u64| {
            let count = |count: fn(&Compared) -> usize| of.iter().map(|(one, n)| count(one) as u64 * n).sum::<u64>();
            let counts = [runs, count(|one| one.calls), count(|one| one.looks)].map(|count| count.to_string());
            let kernels = Sides { plain: count(|one| one.kernels.plain), whole: count(|one| one.kernels.whole) };
            let bytes = of.iter().map(|(one, times)| one.bytes.map(|bytes| bytes * times)).sum();
            table.add([vec![name], counts.into(), figures(kernels, bytes)].concat());
        };
        for (number, one) in (1..).zip(&self.sequences) {
            add(format!("{number}"), &[(one, 1)], one.runs);
        }
        let all: Vec<_> = self.sequences.iter().map(|one| (one, one.runs)).collect();
        if let runs @ 2.. = all.iter().map(|(_, runs)| runs).sum() {
            add("all runs".into(), &all, runs);
        }
        page.table(&table);
        for (number, one) in (1..).zip(&self.sequences) {
            page.heading(&format!("Sequence {number}"));
            page.table(&one.event_table());
            page.list(one.decisions());
            page.table(&one.field_table());
        }
        page.fmt(f)
    }
}

impl Compared {
    fn event_table(&self) -> Table {
        let mut table = Table::new([">call", "program"].into_iter().chain(FIGURES).chain(["fused into"]));
        for (number, row) in (1..).zip(&self.events) {
            let hosts = self
                .fused
                .iter()
                .chain(&self.batched)
                .filter(|calls| calls[1..].contains(&number))
                .map(|calls| calls[0]);
            let hosts: Vec<_> = hosts.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
            let (name, figures) = match (&row.program, &row.looks_at[..]) {
                (Some(program), _) => (program.clone(), figures(row.kernels.map(|count| count as u64), row.bytes)),
                (None, []) => ("(a look at other memory)".into(), vec![String::new(); FIGURES.len()]),
                (None, [one]) => (format!("(a look at {one})"), vec![String::new(); FIGURES.len()]),
                (None, [one, more @ ..]) => {
                    (format!("(a look at {one} and {} more)", more.len()), vec![String::new(); FIGURES.len()])
                }
            };
            let hosts = if hosts.is_empty() { String::new() } else { calls(&hosts) };
            table.add([vec![number.to_string(), name], figures, vec![hosts]].concat());
        }
        table
    }

    fn decisions(&self) -> Vec<String> {
        let fused = self.fused.iter().map(|group| format!("{} with {}", calls(&group[..1]), calls(&group[1..])));
        let recomputed = self.recomputed.iter().map(|again| {
            format!("'{}' of call {} is computed again by {}", again.field, again.call, calls(&again.readers))
        });
        let dropped = self.dropped.iter().map(|Dropped { call, field, bytes, is_scratch }| {
            let why = match is_scratch {
                true => "it is scratch, and no later kernel reads them",
                false => "they are overwritten before a kernel or a look reads them",
            };
            format!("{} of '{field}' in call {call}: {why}", size(*bytes))
        });
        let mut sections: Vec<(_, Vec<_>)> =
            vec![("fused", fused.collect()), ("recomputed", recomputed.collect()), ("dropped", dropped.collect())];
        if !self.repeated.is_empty() {
            sections.push(("repeated", vec![format!("{}: the results are still in memory", calls(&self.repeated))]));
        }
        if !self.batched.is_empty() {
            sections.push(("batched", self.batched.iter().map(|group| calls(group)).collect()));
        }
        sections.into_iter().flat_map(|(title, lines)| crate::text::section(title, lines)).collect()
    }

    fn field_table(&self) -> Table {
        let headings = "field,role,>read plain,>whole,>written plain,>whole,>readers plain,>whole";
        let mut table = Table::new(headings.split(','));
        let mut add = |name: String, role: &str, moved: Sides<Moved>| {
            let bytes = |bytes| if bytes > 0 { size(bytes) } else { "-".into() };
            let (read, written) = (moved.map(|side| bytes(side.read)), moved.map(|side| bytes(side.written)));
            let readers = moved.map(|side| if role.is_empty() { String::new() } else { side.readers.to_string() });
            let figures = [read, written, readers].into_iter().flat_map(|sides| [sides.plain, sides.whole]);
            table.add([name, role.into()].into_iter().chain(figures));
        };
        let mut rest = Vec::new();
        for (position, field) in self.fields.iter().enumerate() {
            let most = field.moved.plain.total().max(field.moved.whole.total());
            if position >= FIRST_FIELDS && (most as f64) < LEAST_SHARE * self.bytes.plain as f64 {
                rest.push(field.moved);
                continue;
            }
            let role = match field.role {
                Role::Input => "input",
                Role::Output => "output",
                Role::Scratch => "scratch",
                Role::Intermediates => "intermediates",
            };
            add(field.name.clone(), role, field.moved);
        }
        if !rest.is_empty() {
            add(format!("{} more", rest.len()), "", rest.into_iter().sum());
        }
        add("all".into(), "", self.fields.iter().map(|field| field.moved).sum());
        table
    }
}

//! What changed in a result between two runs, apart from its time: the work that it asks for, and its kernels.

use crate::record::{Compiled, Line, Measurement};
use bise_report::units::{bytes, count, mean, percent};
use bise_report::words::{clipped, first_few, joined, or_blank};
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeMap;

/// Means over other numbers of calls differ in their last digits.
pub(crate) const ROUNDING: f64 = 1e-9;
/// Roughly what GPUs and CPUs alike do while one byte moves.
const OPERATIONS_PER_BYTE: f64 = 4.0;

#[derive(Debug, Serialize)]
pub struct Change {
    /// `calls`, `kernels`, `bytes`, `operations`, `registers`, `spills`, `occupancy` or `code`.
    pub what: &'static str,
    pub a: Option<f64>,
    pub b: Option<f64>,
    /// Such as `added arithmetic`.
    pub headline: &'static str,
    pub detail: String,
    /// Bytes or operations that take under a tenth of the time of the other's change.
    pub is_minor: bool,
}

struct Figure {
    what: &'static str,
    /// When it rose, and when it fell.
    headlines: [&'static str; 2],
    of: fn(&Measurement) -> Option<f64>,
    spelled: fn(f64) -> String,
}

const FIGURES: [Figure; 7] = [
    Figure { what: "calls", headlines: ["more calls", "fewer calls"], of: |result| result.calls, spelled: mean },
    Figure {
        what: "kernels",
        headlines: ["more kernels", "fewer kernels"],
        of: |result| result.launches,
        spelled: mean,
    },
    Figure {
        what: "bytes",
        headlines: ["added bytes", "fewer bytes"],
        of: |result| result.compiled.as_ref().map(|compiled| compiled.bytes).or(result.floor_bytes),
        spelled: bytes,
    },
    Figure {
        what: "operations",
        headlines: ["added arithmetic", "less arithmetic"],
        of: |result| result.floor_operations,
        spelled: count,
    },
    Figure {
        what: "registers",
        headlines: ["more registers", "fewer registers"],
        of: |result| Some(result.compiled.as_ref()?.registers? as f64),
        spelled: mean,
    },
    Figure {
        what: "spills",
        headlines: ["more spills", "fewer spills"],
        of: |result| Some(result.compiled.as_ref()?.spilled_bytes? as f64),
        spelled: bytes,
    },
    Figure {
        what: "occupancy",
        headlines: ["higher occupancy", "lower occupancy"],
        of: |result| result.compiled.as_ref()?.occupancy,
        spelled: percent,
    },
];

pub fn between(a: &Measurement, b: &Measurement) -> Vec<Change> {
    let compiled = a.compiled.as_ref().zip(b.compiled.as_ref());
    // What one backend's kernels move is not set against another's floor.
    let bare = |result: &Measurement| Measurement { compiled: None, programs: vec![], ..result.clone() };
    let [a, b] = if compiled.is_some() { [a.clone(), b.clone()] } else { [bare(a), bare(b)] };
    let mut changes = vec![];
    for Figure { what, headlines, of, spelled } in FIGURES {
        let Some((x, y)) = of(&a).zip(of(&b)).filter(|&(x, y)| differ(x, y)) else { continue };
        let is_amount = matches!(what, "bytes" | "operations") && x > 0.0;
        let share = or_blank(is_amount.then(|| y / x - 1.0), |share| {
            let sign = if share > 0.0 { "+" } else { "-" };
            if share.abs() < 1e-3 { "(under 0.1 %)".into() } else { format!("({sign}{})", percent(share.abs())) }
        });
        let cause = or_blank(compiled, |(a, b)| match what {
            "bytes" => in_fields(a, b, (y - x).signum()),
            "operations" => in_line(if y > x { [a, b] } else { [b, a] }),
            _ => String::new(),
        });
        let detail = joined([joined([format!("{} to {}", spelled(x), spelled(y)), share], " "), cause], ", ");
        changes.push(Change {
            what,
            a: Some(x),
            b: Some(y),
            headline: headlines[usize::from(y < x)],
            detail,
            is_minor: false,
        });
    }
    let weight = |change: &Change| match (change.what, change.a.zip(change.b)) {
        ("bytes", Some((x, y))) => Some((y - x).abs()),
        ("operations", Some((x, y))) => Some((y - x).abs() / OPERATIONS_PER_BYTE),
        _ => None,
    };
    let heaviest = changes.iter().filter_map(weight).fold(0.0, f64::max);
    for change in &mut changes {
        change.is_minor = weight(change).is_some_and(|own| own < 0.1 * heaviest);
    }
    if changes.iter().all(|change| change.what == "calls") && compiled.is_some_and(|(a, b)| a.code != b.code) {
        let detail = "with the same kernels, bytes and operations by count".into();
        changes.push(Change { what: "code", a: None, b: None, headline: "other code", detail, is_minor: false });
    }
    changes
}

/// "added arithmetic, more registers".
pub fn headlines(changes: &[Change]) -> String {
    changes.iter().filter(|change| !change.is_minor).map(|change| change.headline).join(", ")
}

fn differ(x: f64, y: f64) -> bool {
    (x - y).abs() > ROUNDING * x.abs().max(y.abs())
}

/// The fields whose bytes went the way of `sign`.
fn in_fields(a: &Compiled, b: &Compiled, sign: f64) -> String {
    let of = |side: &Compiled, name: &String| side.fields.get(name).copied().unwrap_or(0.0);
    let names = a.fields.keys().chain(b.fields.keys()).unique().filter(|name| differ(of(a, name), of(b, name)));
    let moved = names.map(|name| (sign * (of(b, name) - of(a, name)), name)).filter(|(amount, _)| *amount > 0.0);
    let names = first_few(moved.sorted_by(|x, y| y.0.total_cmp(&x.0)).map(|(_, name)| format!("'{name}'")), 3);
    if names.is_empty() { "in scratch fields or repeated reads".into() } else { format!("in {names}") }
}

/// The line that has gained most from the first side to the second. Lines match by their text, since edits move them.
fn in_line([less, more]: [&Compiled; 2]) -> String {
    let key = |line: &Line| match line.place.rsplit_once(':') {
        Some((file, _)) if !line.text.is_empty() => format!("{file} {}", line.text),
        _ => line.place.clone(),
    };
    let mut gains = BTreeMap::<_, f64>::new();
    for (side, sign) in [(less, -1.0), (more, 1.0)] {
        side.lines.iter().for_each(|line| *gains.entry(key(line)).or_default() += sign * line.operations);
    }
    let most = more.lines.iter().max_by(|x, y| gains[&key(x)].total_cmp(&gains[&key(y)]));
    or_blank(most, |line| {
        let text = or_blank((!line.text.is_empty()).then_some(&line.text), |text| format!(" `{}`", clipped(text, 80)));
        format!("most of it in {}{text}", line.place)
    })
}

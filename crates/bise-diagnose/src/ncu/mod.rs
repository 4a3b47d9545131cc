//! `bise ncu`: what limits a kernel that Nsight Compute has profiled, and why one kernel is slower than another.

mod advice;
mod bottleneck;
mod break_even;
mod builder;
mod causes;
mod csv;
mod describe;
mod factors;
mod facts;
mod launch;
mod lookup;
mod metric;
mod number;
mod read;
pub mod report;
mod select;
mod stall;
mod substitutes;
mod tables;
mod text;
mod waste;

use crate::names::{self, some_of};
use crate::{Answer, VERSION};
use bise_ir::{Result, error, refuse};
use bise_report::units::seconds;
use bise_report::{Page, Table, row};
use indexmap::IndexSet;
use itertools::Itertools;
use select::{Kernel, Selection};
use std::path::PathBuf;
use tables::or_unknown;

const MOST_BYTES: u64 = 16_000_000_000;

pub struct Export {
    pub path: PathBuf,
    /// For messages. That of the report, if the export was made from one.
    pub name: String,
}

/// The raw metrics that a diagnosis uses.
pub fn metric_names() -> Vec<String> {
    let is_raw = |name: &String| name.contains('_');
    lookup::all_names().map(|named| named.0).filter(is_raw).collect()
}

/// The sections that collect them.
pub fn sections() -> Vec<&'static str> {
    metric::ENTRIES.iter().map(|entry| entry.section).dedup().collect()
}

/// Describes the kernels of one export, or compares two kernels of one or two exports.
pub fn diagnose(exports: &[Export], patterns: &[String]) -> Result<Answer> {
    let mut notes = IndexSet::new();
    let mut answer = answer(exports, patterns, &mut notes)?;
    answer.page.section("Notes", &notes);
    answer.data["notes"] = notes.into_iter().collect();
    Ok(answer)
}

fn answer(exports: &[Export], patterns: &[String], notes: &mut IndexSet<String>) -> Result<Answer> {
    let (first, last) = (patterns.first().map(String::as_str), patterns.last().map(String::as_str));
    match (exports, patterns.len()) {
        (_, 3..) => refuse!("--kernel can be given once to select, or twice to compare, not {} times", patterns.len()),
        ([only], 0 | 1) => {
            let [kernels] = gather(only, [first], notes)?;
            Ok(describe::kernels(kernels))
        }
        ([only], _) => {
            let [a, b] = gather(only, [first, last], notes)?;
            Ok(compare([only, only], [one_of(&a, only)?, one_of(&b, only)?]))
        }
        ([before, after], _) => {
            let ([a], [b]) = (gather(before, [first], notes)?, gather(after, [last], notes)?);
            if first == last
                && a.len() + b.len() > 2
                && let Some(answer) = compare_namesakes([before, after], &a, &b)
            {
                return Ok(answer);
            }
            Ok(compare([before, after], [one_of(&a, before)?, one_of(&b, after)?]))
        }
        _ => refuse!("expected one or two exports, not {}", exports.len()),
    }
}

fn gather<const N: usize>(
    export: &Export,
    patterns: [Option<&str>; N],
    notes: &mut IndexSet<String>,
) -> Result<[Vec<Kernel>; N]> {
    let source = bise_perf::text::open(&export.path, MOST_BYTES).map_err(bise_ir::Error)?;
    let in_file = |fault| error!("{}: {fault}", export.name);
    let mut selections = patterns.map(Selection::new);
    let mut offer = |launch| selections.iter_mut().try_for_each(|selection| selection.offer(&launch));
    let complaint = read::read(source, &mut offer).map_err(in_file)?;
    let mut kernels = [const { Vec::new() }; N];
    for (selection, into) in selections.into_iter().zip(&mut kernels) {
        let (found, note) = selection.finish(complaint.as_deref()).map_err(in_file)?;
        notes.extend(note.map(|note| format!("{}: {note}.", export.name)));
        *into = found;
    }
    Ok(kernels)
}

fn one_of<'a>(kernels: &'a [Kernel], export: &Export) -> Result<&'a Kernel> {
    let choice = |kernel: &Kernel| format!("{} {}", kernel.address(), kernel.launch().shape).trim_end().into();
    kernels.iter().exactly_one().map_err(|all| {
        let Export { name, .. } = export;
        let choices = some_of(all.map(choice));
        error!("{name}: {} kernels could be meant; choose with --kernel NAME or NAME@ID among {choices}", kernels.len())
    })
}

fn compare(exports: [&Export; 2], kernels: [&Kernel; 2]) -> Answer {
    let labels = names::labels(kernels.map(|kernel| kernel.launch().name.as_str()));
    let plain = [labels[0].clone(), labels[1].clone()];
    let paths = exports.map(|export| export.name.as_str());
    let files = paths.map(|path| path.rsplit('/').next().unwrap_or(path));
    let places = if files[0] == files[1] { paths } else { files };
    let by_file = [0, 1].map(|at| format!("{} of {}", plain[at], places[at]));
    let last_resort = [format!("the first {}", plain[0]), format!("the second {}", plain[1])];
    let names = [plain, by_file, kernels.map(Kernel::address)].into_iter().find(|names| names[0] != names[1]);
    describe::pair(kernels, names.unwrap_or(last_resort))
}

/// Two profiles of one program: each kernel against the one of its name, in short. None if no name is in both.
fn compare_namesakes(exports: [&Export; 2], before: &[Kernel], after: &[Kernel]) -> Option<Answer> {
    const MOST: usize = 200;
    let dearest = before.iter().sorted_by(|a, b| b.total_seconds.total_cmp(&a.total_seconds));
    let named = |all: &'_ [Kernel], name: &str| all.iter().filter(|kernel| kernel.launch().name == name).count();
    let partner = |old: &Kernel| {
        let (name, shape) = (&old.launch().name, &old.launch().shape);
        let is_alone = named(before, name) == 1 && named(after, name) == 1;
        after.iter().find(|new| new.launch().name == *name && (is_alone || new.launch().shape == *shape))
    };
    let pairs: Vec<_> = dearest.take(MOST).filter_map(|old| Some([old, partner(old)?])).collect();
    let answers: Vec<_> = pairs.iter().map(|pair| compare(exports, *pair)).collect();
    let mut table = Table::new(["kernel", ">A", ">B", ">B over A", "why the slower is slower"]);
    for (pair, answer) in pairs.iter().zip(&answers) {
        let [a, b] = pair.map(|kernel| or_unknown(kernel.launch().seconds(), seconds));
        let ratio = or_unknown(answer.data["factors"]["ratio"].as_f64(), |ratio| format!("{ratio:.2}"));
        let causes = answer.data["causes"].as_array().into_iter().flatten().filter_map(|cause| cause["name"].as_str());
        row!(table, pair[0].address(), a, b, ratio, causes.collect::<Vec<_>>().join("; "));
    }
    let mut page = Page::default();
    let [a, b] = exports.map(|export| &export.name);
    page.heading(&format!("The kernels that are in both {a} (A) and {b} (B). --kernel NAME compares one in full."));
    page.inset(&table);
    let left_out = [(0, before), (1, after)].map(|(at, all)| {
        let mut rest = all.iter().filter(|kernel| !pairs.iter().any(|pair| std::ptr::eq(pair[at], *kernel))).peekable();
        rest.peek().is_some().then(|| format!("{}: {}.", exports[at].name, some_of(rest.map(Kernel::address))))
    });
    page.section("Not compared", left_out.into_iter().flatten());
    let comparisons: Vec<_> = answers.into_iter().map(|answer| answer.data).collect();
    (!pairs.is_empty())
        .then(|| Answer { page, data: serde_json::json!({"version": VERSION, "comparisons": comparisons}) })
}

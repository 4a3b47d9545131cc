//! A target for each parser that Bise writes itself. A target takes any bytes, passes what was read on to the code that
//! uses it, and panics only if that code does or a property fails.
//!
//! The test here damages each target's samples at random. `fuzz/run` gives the same targets to libFuzzer.

use bise_diagnose::{ncu, resources};
use bise_perf::judge::Rules;
use bise_perf::record::Record;
use bise_plan::Schedule;
use bise_report::Style;
use bise_trace::nsys::{Decoder, Origin, Row};
use std::io::{self, Write};
use std::path::Path;

pub struct Target {
    pub name: &'static str,
    /// Whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Patterns for files, from the repository's root.
    files: &'static [&'static str],
    texts: &'static [&'static [u8]],
}

const fn of_files(name: &'static str, run: fn(&[u8]) -> bool, files: &'static [&'static str]) -> Target {
    Target { name, run, files, texts: &[] }
}

const fn of_texts(name: &'static str, run: fn(&[u8]) -> bool, texts: &'static [&'static [u8]]) -> Target {
    Target { name, run, files: &[], texts }
}

pub const TARGETS: &[Target] = &[
    of_texts("text", text, &[b"a\r\nb\rc \xb5s \xe2\x82\xac", b"\xff\xfea\0\r\0\n\0"]),
    of_files("icon-log", results, &["tests/results/data/*.log"]),
    of_files("results-json", results, &["tests/results/data/*.json"]),
    of_texts("testbeds", testbeds, &[br#"[{"name": "a:b:c:d~12", "archived": null}]"#, b"# all\na:b:c:d\n"]),
    of_files("ncu-csv", profile, &["tests/diagnose/data/points*.csv", "tests/diagnose/data/gather-*.csv"]),
    of_files("ncu-text", profile, &["tests/diagnose/data/*.txt"]),
    of_texts("ncu-report", report, &[b"NVR\0\x02\0\0\0\x08\x01\x04\0\0\0\x08\x01\x28\x03abc"]),
    of_texts(
        "kernel-names",
        names,
        &[
            b"f<32, true>\n_ZN5model1fILi32ELb1EEEvPKdPd\nvoid f<(int)64, (bool)1>(double *)",
            b"k*@1\nnabla<run_gtfn_gpu>#1[-1]\nbise_apply_k10_Cell_0_9",
        ],
    ),
    of_files("ptxas-log", compiled, &["tests/diagnose/data/*.log"]),
    of_files("cubin", compiled, &["tests/diagnose/data/*.cubin"]),
    of_files("nvdisasm", listing, &["crates/bise-fuzz-readers/calls.listing"]),
    of_files("timeline", timeline, &["crates/bise-fuzz-readers/timeline.json"]),
    of_files("ir", program, &["crates/bise-fuzz/tests/cases/*.ir"]),
    of_texts("schedule", schedule, &[b"run=8,fuse_scans=0 flip=4294967295"]),
];

impl Target {
    pub fn samples(&self) -> Vec<Vec<u8>> {
        let root = glob::Pattern::escape(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        let paths = self.files.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}")).unwrap());
        let files = paths.map(|path| std::fs::read(path.unwrap()).unwrap());
        files.chain(self.texts.iter().map(|text| text.to_vec())).collect()
    }
}

fn in_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    read(file.path())
}

fn text(bytes: &[u8]) -> bool {
    let decode = |bytes| io::read_to_string(bise_perf::text::decoded(bytes)).unwrap();
    let text = decode(bytes);
    assert!(!text.contains('\r'));
    let marked = format!("\u{feff}.{text}").replace('\n', "\r\n");
    let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes));
    assert_eq!(decode(&wide), format!(".{text}"));
    true
}

fn results(bytes: &[u8]) -> bool {
    let Ok(records) = in_file(bytes, |path| bise_perf::read::file(path, &mut vec![])) else { return false };
    // What goes into the history must come out again.
    let stored = String::from_iter(records.iter().map(Record::to_json));
    assert_eq!(in_file(stored.as_bytes(), |path| bise_perf::read::file(path, &mut vec![])).unwrap(), records);
    let rules = Rules { why: true, ..Rules::default() };
    bise_perf::show::records(&records);
    let _ = bise_perf::compare::compare(&records[..1], &records, &rules).map(|found| found.render(Style::Markdown));
    let _ = bise_perf::report::write(&records, &rules, "", true);
    let _ = bise_perf::bencher::uploads(&records, &rules, &mut vec![]);
    true
}

fn testbeds(bytes: &[u8]) -> bool {
    let Ok(names) = bise_perf::bencher::testbeds_in(&String::from_utf8_lossy(bytes)) else { return false };
    for name in &names {
        bise_perf::bencher::is_used(name, &names[..1]);
    }
    true
}

fn diagnose(bytes: &[u8], selections: &[&[&str]]) -> bool {
    in_file(bytes, |path| {
        let exports = [ncu::Export { path: path.into(), name: "export".into() }];
        let patterns = |selection: &[&str]| Vec::from_iter(selection.iter().map(|pattern| pattern.to_string()));
        selections.iter().take_while(|selection| ncu::diagnose(&exports, &patterns(selection)).is_ok()).count() > 0
    })
}

fn profile(bytes: &[u8]) -> bool {
    diagnose(bytes, &[&[], &["@0", "@1"]])
}

fn report(bytes: &[u8]) -> bool {
    in_file(bytes, |path| ncu::report::is_whole(path).unwrap_or(false))
}

/// A pattern, and then a name on each line.
fn names(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Some((pattern, names)) = text.split_once('\n') else { return false };
    let mut export = String::from("ID,Kernel Name,gpu__time_duration.sum\n,,us\n");
    for (id, name) in names.lines().enumerate() {
        export += &format!("{id},\"{}\",1\n", name.replace('"', "\"\""));
        for origin in Origin::ALL {
            let text = Some(name.into());
            let row = Row {
                origin,
                start: 0,
                end: 1,
                lane: 0,
                correlation: None,
                text,
                number: 0,
                bytes: None,
                launch: None,
            };
            Decoder::default().event(row, |_| Err(())).unwrap();
        }
    }
    diagnose(export.as_bytes(), &[&[], &[pattern]])
}

const REQUEST: resources::Request =
    resources::Request { threads: None, dynamic_shared_bytes: 0, gpus: vec![], patterns: vec![] };

fn compiled(bytes: &[u8]) -> bool {
    in_file(bytes, |path| resources::of_file(path, None, &REQUEST).is_ok())
}

fn listing(bytes: &[u8]) -> bool {
    let request = resources::Request { patterns: vec!["callee_spills".into()], ..REQUEST };
    resources::of_listed_cubin(include_bytes!("../../../tests/diagnose/data/calls-32.cubin"), bytes, &request).is_ok()
}

fn timeline(bytes: &[u8]) -> bool {
    let read = |path: &Path, copy: Option<&Path>| bise_trace::read_timeline(path, copy, &mut || Ok(()));
    in_file(b"", |copy| {
        let Ok(summary) = in_file(bytes, |path| read(path, Some(copy))) else { return false };
        let kernels = summary.programs.iter().map(|program| program.kernel_seconds);
        let copies = summary.copies.iter().map(|copies| copies.seconds);
        let parts: f64 = kernels.chain(copies).chain(summary.idle.iter().map(|idle| idle.seconds)).sum();
        assert!((parts / summary.wall_seconds - 1.0).abs() < 1e-9, "the parts do not sum to the wall time");
        let again = read(copy, None).unwrap();
        assert_eq!(again.to_string(), summary.to_string());
        !bise_trace::compare(summary, again).to_string().is_empty()
    })
}

fn program(bytes: &[u8]) -> bool {
    let Ok(program) = bise_ir::parse(&String::from_utf8_lossy(bytes)) else { return false };
    !program.to_string().is_empty()
}

fn schedule(bytes: &[u8]) -> bool {
    let Ok(schedule) = Schedule::default().changed(&String::from_utf8_lossy(bytes)) else { return false };
    assert_eq!(Schedule::default().changed(&schedule.to_string()), Ok(schedule));
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    const INSERTED: [&str; 12] =
        ["\n", ",", "\"", "-", "0", ".", "e308", "18446744073709551615", "NaN", "é", "\0", "<"];

    fn damaged(sample: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = sample.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + random.usize(..200));
            let (replaced, new) = match random.u8(..5) {
                0 => (start..bytes.len(), vec![]),
                1 => (start..end, vec![]),
                2 => (start..start, bytes[start..end].to_vec()),
                3 => (start..end.min(start + 1), vec![random.u8(..)]),
                _ => (start..start, INSERTED[random.usize(..INSERTED.len())].into()),
            };
            bytes.splice(replaced, new);
        }
        bytes
    }

    #[test]
    fn damaged_samples_give_an_answer_or_an_error() {
        for target in TARGETS {
            let (samples, mut random) = (target.samples(), fastrand::Rng::with_seed(1));
            assert!(samples.iter().any(|sample| (target.run)(sample)), "{} reads none of its samples", target.name);
            let inputs = samples.iter().cycle().take(200).map(|sample| damaged(sample, &mut random));
            let refused = inputs.filter(|input| !(target.run)(input)).count();
            // Any bytes are text.
            assert_eq!(refused > 0, target.name != "text", "{}", target.name);
        }
    }
}

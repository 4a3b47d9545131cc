//! Whole steps against plain execution, on random sequences of calls and looks and on those in `tests/sequences`.

mod support;

use bise_fuzz::{Script, Size};
use std::fs;
use support::{assert_files_agree, files, fuzz, output};

const ON_ANY_ENGINE: [&str; 5] = ["fusions", "recomputations", "dropped stores", "owed stores", "branches"];

fn assert_occurred(report: &str, events: &[&str]) {
    let counts = report.lines().rev().find_map(|line| line.strip_prefix("plans ran with ")).unwrap();
    for event in events {
        let count = counts.split(", ").find_map(|count| count.strip_suffix(event)).unwrap();
        assert!(count.trim().parse::<u64>().unwrap() > 0, "no {event} in {report}");
    }
}

#[test]
fn random_sequences_agree_and_use_every_part_of_a_plan() {
    let report = output(&mut fuzz("run --sequences --engines interpreter --count 100"), 0);
    assert!(report.starts_with("100 cases from seed 0: 100 agreed"), "{report}");
    assert_occurred(&report, &ON_ANY_ENGINE);
    assert_occurred(&report, &["repeats", "batches"]);
}

#[test]
fn the_comparison_with_plain_execution_raises_no_false_alarm() {
    let report = output(fuzz("run --sequences --engines interpreter --first 100 --count 40").env("BISE_CHECK", "1"), 0);
    assert_occurred(&report, &ON_ANY_ENGINE);
    assert_files_agree(fuzz("check --engines interpreter").env("BISE_CHECK", "1"), &files("tests/sequences"));
}

#[test]
fn stored_sequences_agree_on_compiled_kernels() {
    let report = assert_files_agree(&mut fuzz("check --engines cpu,emulated"), &files("tests/sequences"));
    assert_occurred(&report, &ON_ANY_ENGINE);
    assert_occurred(&report, &["head starts"]);
}

#[test]
fn a_wrong_fused_kernel_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let (compiler, real) = (folder.path().join("cc.sh"), std::env::var("CC").unwrap_or("cc".into()));
    let is_fused = r#"for file; do case $file in *.c) grep -q _fused "$file" && wrong=-Dfloor=ceil;; esac; done"#;
    fs::write(&compiler, format!("{is_fused}\nexec {real} $wrong \"$@\"\n")).unwrap();
    let mut command = fuzz("check --engines cpu");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sequences/branches.ir"));
    let report = output(command.env("BISE_CC", format!("sh {}", compiler.display())), 1);
    // The first step has a look, and so runs plain.
    assert!(report.contains("cpu: a[Cell ") && report.contains(", in step 2 at event 7 (return b)"), "{report}");
}

#[test]
fn random_sequences_survive_their_text_form_and_are_varied() {
    let texts: Vec<_> = (0..200).map(|seed| Script::generate(seed, Size::Small).to_string()).collect();
    texts.iter().for_each(|text| assert_eq!(Script::parse(text).unwrap().to_string(), *text));
    let wanted = "  aside ,  read ,  write , escapes,:K=,  cut,  die f,  maximum most,  raise,  return f, f0=f1,field f0_,\noverlap ,slots 3,\
                  = at ,= shift K,= state ,= exp ,= power ,fuse_calls=2,recompute=2,head_start=0,\n\nprogram p";
    for wanted in wanted.split(',') {
        assert!(texts.iter().any(|text| text.contains(wanted)), "no sequence has '{wanted}'");
    }
}

#[test]
fn a_sequence_shrinks_to_what_makes_it_fail() {
    let fails =
        |script: &Script| ["  call ", "= shift K", " escapes"].iter().all(|part| script.to_string().contains(part));
    let small = (0..).map(|seed| Script::generate(seed, Size::Small)).find(fails).unwrap().shrink(fails);
    let events: Vec<_> = small.steps.iter().map(Vec::len).collect();
    assert!(fails(&small) && events.len() <= 2 && events.iter().sum::<usize>() <= 4, "{small}");
    assert!(small.programs.len() <= 2 && small.to_string().matches(" = ").count() <= 3, "{small}");
}

#[test]
fn a_file_that_names_what_is_not_there_is_refused() {
    let good = include_str!("sequences/branches.ir");
    for (old, new, cause) in [
        ("call scale 0", "call other 0", "'other' is no program"),
        ("read d", "read d:K=3..9", "'d:K=3..9' lies outside its array"),
        ("scale 3 a=e", "scale 3 a=near", "'near:Cell=0..9:K=0..5' lies outside its array"),
        ("field a float64", "field a float32", "'a' of scale does not have the layout of 'a'"),
        ("  raise", "", "step 3 must end with its only 'return' or 'raise'"),
        ("  raise", "  leave", "is not an event"),
    ] {
        let fault = Script::parse(&good.replacen(old, new, 1)).unwrap_err().0;
        assert!(fault.contains(cause), "{fault}");
    }
    let saved_on_windows = format!("\u{feff}{}", good.replace('\n', "\r\n"));
    assert_eq!(Script::parse(&saved_on_windows).unwrap().to_string(), Script::parse(good).unwrap().to_string());
}

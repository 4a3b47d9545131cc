//! The CPU code and the emulated CUDA against the interpreter. Cases run in the command-line program, so that each
//! test has its own environment and a crash names its case.

mod support;

use bise_fuzz::{Case, percent_extreme};
use bise_ir::{BinaryOp, Ty, UnaryOp};
use bise_plan::{Machine, Schedule};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use support::{assert_files_agree, files, fuzz, output};

fn program(name: &str) -> String {
    fs::read_to_string(format!("{}/../bise-plan/tests/programs/{name}.ir", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn assert_cases_agree(command: &mut Command, cases: &[Case]) {
    let folder = tempfile::tempdir().unwrap();
    let path = |(number, case): (usize, &Case)| {
        let path = folder.path().join(format!("{number} {} {}", case.program.name, case.schedule));
        fs::write(&path, case.to_string()).unwrap();
        path
    };
    assert_files_agree(command, &cases.iter().enumerate().map(path).collect::<Vec<_>>());
}

fn case(text: &str, schedule: &str) -> Case {
    Case { schedule: Schedule::default().changed(schedule).unwrap(), ..Case::parse(text).unwrap() }
}

/// The same case on fields whose last axis is the fastest, as NumPy lays them out.
fn levels_inside(mut case: Case) -> Case {
    for field in &mut case.program.fields {
        field.dims.iter_mut().rev().fold(1, |stride, dim| {
            dim.stride = stride;
            stride * dim.range.len()
        });
    }
    case
}

/// One program that applies to two fields of this type every operation and conversion, or those that round exactly.
fn every_operation(ty: Ty, only_exact: bool) -> Case {
    let is_exact = |name: &str| "neg not_ abs floor ceil trunc isfinite isinf isnan sqrt".split(' ').any(|n| n == name);
    let unary = UnaryOp::ALL.iter().filter(|op| op.accepts(ty) && (!only_exact || is_exact(op.name())));
    let binary =
        BinaryOp::ALL.iter().filter(|&&op| op.accepts(ty) && !(only_exact && op == BinaryOp::Pow && ty.is_float()));
    let results = (unary.map(|op| (op.result(ty), format!("{} %a", op.name()))))
        .chain(binary.map(|op| (op.result(ty), format!("{} %a, %b", op.name()))))
        .chain(Ty::ALL.map(|to| (to, format!("cast {to} %a"))));
    let mut text = format!("program {ty}\naxis I\nfield a {ty} [I 0..20000]\nfield b {ty} [I 0..20000]\n");
    text += "%a = load a\n%b = load b\nstatement\n";
    for (n, (ty, value)) in results.enumerate() {
        text += &format!("field out{n} {ty} [I 0..20000]\n%{n} = {value}\nstore out{n} [I 0..20000] %{n}\n");
    }
    Case { data: (0..).find(|&seed| percent_extreme(seed) >= 20).unwrap(), ..case(&text, "") }
}

#[test]
fn every_exact_operation_agrees_on_every_type_and_on_extreme_values() {
    assert_cases_agree(&mut fuzz("check"), &Ty::ALL.map(|ty| every_operation(ty, true)));
}

#[test]
#[ignore = "needs the path of libnvrtc.so in BISE_NVRTC"]
fn nvrtc_compiles_every_operation_and_random_programs() {
    assert_cases_agree(&mut fuzz("check --engines nvrtc"), &Ty::ALL.map(|ty| every_operation(ty, false)));
    assert_files_agree(&mut fuzz("check --engines nvrtc"), &files("tests/cases"));
    assert!(output(&mut fuzz("run --engines nvrtc --count 20"), 0).starts_with("20 cases"));
}

#[test]
fn random_programs_agree() {
    let text = output(&mut fuzz("run --count 50"), 0);
    assert!(text.starts_with("50 cases"), "{text}");
}

#[test]
fn cases_that_once_failed_agree() {
    assert_files_agree(&mut fuzz("check"), &files("tests/cases"));
}

#[test]
fn each_optimisation_agrees_when_on_and_when_off() {
    let switches = Schedule::OPTIONS.iter().filter(|(_, allowed)| *allowed == (0..=1));
    let settings: Vec<_> = switches.flat_map(|(name, _)| [format!("{name}=0"), format!("{name}=1")]).collect();
    let texts: Vec<_> = files("../bise-plan/tests/programs").iter().map(|f| fs::read_to_string(f).unwrap()).collect();
    for (machine, engine) in [(&Machine::X86, "cpu"), (&Machine::H100, "emulated")] {
        // Most switches leave most programs' code as it is.
        let mut seen = BTreeSet::new();
        let all = texts.iter().flat_map(|text| settings.iter().map(|setting| case(text, setting)));
        let cases: Vec<_> = all.filter(|case| seen.insert(case.code(machine).unwrap())).collect();
        assert!(cases.len() > texts.len());
        assert_cases_agree(&mut fuzz(&format!("check --engines {engine}")), &cases);
    }
}

#[test]
fn every_gpu_kernel_shape_agrees() {
    let solver = |levels: u32| program("solver").replace("..80", &format!("..{levels}"));
    let mut cases: Vec<_> = [40, 65, 80, 120, 191, 1500].map(|levels| case(&solver(levels), "")).into();
    cases.extend(["shared=0", "columns=3,rows=7", "columns=64,rows=1"].map(|schedule| case(&solver(80), schedule)));
    cases.extend(["", "shared=0"].map(|schedule| case(&program("vertical_update"), schedule)));
    for name in ["vertical_difference", "regions", "cheap_gather"] {
        cases.extend(["run=1", "run=5", "columns=7,rows=2,run=3"].map(|schedule| case(&program(name), schedule)));
    }

    let mut shapes = BTreeSet::new();
    for case in &cases {
        for kernel in bise_plan::plan(case.program.clone(), &Machine::H100, case.schedule).unwrap().kernels {
            let sweeps = kernel.parts.iter().any(|part| !part.sweeps.is_empty());
            shapes.insert((kernel.shape.tile_bytes > 0, sweeps, kernel.shape.spilled_tiles.is_some()));
        }
    }
    // No tiles; or tiles with or without sweeps, in shared memory or in scratch.
    assert_eq!(shapes.len(), 5, "{shapes:?}");
    assert_cases_agree(&mut fuzz("check --engines emulated"), &cases);
}

#[test]
fn any_number_of_threads_gives_the_interpreters_bits() {
    let sizes = [("solver", "0..700"), ("cheap_gather", "0..5000"), ("boundary_rows", "0..5000")];
    let large = sizes.map(|(name, cells)| case(&program(name).replace("0..40", cells).replace("0..60", cells), ""));
    let cases = [large.clone(), large.map(levels_inside)].concat();
    for threads in ["1", "2", "7"] {
        assert_cases_agree(fuzz("check --engines cpu").env("BISE_NUM_THREADS", threads), &cases);
    }
}

#[test]
fn two_processes_write_the_same_code() {
    for seed in 0..30 {
        for language in ["c", "cuda"] {
            let [first, second] = [(); 2].map(|()| fuzz(&format!("{language} {seed}")).output().unwrap());
            assert!(first == second && first.stdout.len() + first.stderr.len() > 0, "{language} of seed {seed}");
        }
    }
}

#[test]
fn a_wrong_kernel_is_found_and_shrunk() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case.ir");
    fs::write(&path, program("two_statements").replace("multiplies %a, %a", "floor %a")).unwrap();
    let compiler = format!("{} -Dfloor=ceil", std::env::var("CC").unwrap_or("cc".into()));
    let run = |command, status| output(fuzz(command).arg(&path).env("BISE_CC", &compiler), status);

    assert!(run("check --engines emulated", 1).contains("emulated: b[Cell 0, K "));
    assert!(run("check --engines cpu", 1).contains("cpu: b[Cell 0, K "));
    let small = Case::parse(&run("shrink --engines cpu", 0)).unwrap();
    assert_eq!(small.program.stores().map(|store| store.domain.volume()).collect::<Vec<_>>(), [1]);
    assert!(small.program.graph.len() == 2 && small.to_string().contains("floor"), "{small}");
}

#[test]
fn light_regions_in_a_launch_of_their_own_agree() {
    let large = case(&program("light_and_heavy").replace("40", "100000").replace("480", "3"), "");
    assert_eq!(bise_plan::plan(large.program.clone(), &Machine::H100, large.schedule).unwrap().kernels.len(), 2);
    assert_cases_agree(&mut fuzz("check --engines emulated"), &[large]);
}

//! Whole plans: their outlines as snapshots, their fit to each stored machine, and what the verifier refuses.

use bise_plan::{Entry, Hint, Machine, Plan, Schedule, Usage, settle, verify};
use std::fs;

fn plan(name: &str, machine: &Machine, schedule: &str) -> Plan {
    let text = fs::read_to_string(format!("{}/tests/programs/{name}.ir", env!("CARGO_MANIFEST_DIR"))).unwrap();
    bise_plan::plan(bise_ir::parse(&text).unwrap(), machine, Schedule::default().changed(schedule).unwrap()).unwrap()
}

/// After a change that is meant, `INSTA_UPDATE=always cargo test -p bise-plan` rewrites them.
#[test]
fn outlines_are_as_stored() {
    let files = fs::read_dir(format!("{}/tests/programs", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    for (label, machine) in [("h100", Machine::H100), ("x86", Machine::X86)] {
        let outline =
            |name: &String| format!("# {name}\n{}", plan(name.trim_end_matches(".ir"), &machine, "cache_hints=2"));
        insta::assert_snapshot!(label, names.iter().map(outline).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn two_blocks_of_a_tall_solver_fit_each_gpu() {
    let text = include_str!("programs/solver.ir").replace("..80", "..250");
    let columns = [Machine::A100, Machine::H100, Machine::GH200].map(|machine| {
        let plan = bise_plan::plan(bise_ir::parse(&text).unwrap(), &machine, Schedule::default()).unwrap();
        let shape = plan.kernels[0].shape;
        assert!(shape.spilled_tiles.is_none() && 2 * shape.tile_bytes <= machine.shared_bytes as usize, "{plan}");
        shape.columns
    });
    assert_eq!(columns, [8, 16, 16]);
}

#[test]
fn kernels_start_early_only_where_the_gpu_can_do_that() {
    let early = |machine| plan("two_statements", &machine, "fuse_statements=0").kernels[1].shape.starts_early;
    assert_eq!([Machine::A100, Machine::H100].map(early), [false, true]);
}

#[test]
fn a_lower_register_limit_stays_unless_it_spills() {
    let resident = |spilled_bytes| {
        let mut plan = plan("two_statements", &Machine::H100, "");
        let compile = |plan: &Plan, numbers: &[usize]| {
            let one =
                |&number: &usize| (plan.kernels[number].shape.resident, Some(Usage { registers: 72, spilled_bytes }));
            Ok(numbers.iter().map(one).collect())
        };
        let built = settle(&mut plan, compile).unwrap();
        [plan.kernels[0].shape.resident, built[0].0]
    };
    assert_eq!([resident(0), resident(100)], [[4, 4], [1, 1]]);
}

#[test]
fn the_verifier_names_each_broken_invariant() {
    let refuses = |name, cause: &str, damage: fn(&mut Plan)| {
        let mut plan = plan(name, &Machine::H100, "inline_gathers=0");
        damage(&mut plan);
        let fault = verify(&plan).unwrap_err().0;
        assert!(fault.contains(cause), "{fault}");
    };
    refuses("solver", "does not fit", |plan| plan.machine.shared_bytes = 1024);
    refuses("solver", "read before it is written", |plan| plan.kernels[0].parts[0].prologue.clear());
    refuses("regions", "reaches [Cell", |plan| plan.kernels[0].parts[0].main[0].levels.start -= 1);
    refuses("regions", "parts meet", |plan| plan.kernels[0].parts[1] = plan.kernels[0].parts[0].clone());
    refuses("cheap_gather", "nothing has written", |plan| drop(plan.kernels.remove(0)));
    refuses("cheap_gather", "no scratch memory of its own", |plan| plan.scratch_bytes -= 1);
    refuses("cheap_gather", "have a hint", |plan| {
        plan.kernels[1].parts[0].setups[1].hints.insert(plan.first_scratch, Hint::Wide);
    });
    refuses("two_statements", "not known", |plan| plan.kernels[0].parts[0].main[0].runs.listing.each_level.reverse());
    refuses("rare_branch", "not known", |plan| {
        for entry in &mut plan.kernels[0].parts[0].main[0].runs.listing.each_level {
            if let Entry::Branch(branch) = entry {
                branch.results.clear();
            }
        }
    });
}

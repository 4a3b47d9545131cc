//! Programs whose arithmetic counts: what is in which branch, the shape of their scans, and their floor.

use bise_ir::{BinaryOp, UnaryOp};
use bise_plan::{Arithmetic, Body, Entry, Inst, Machine, Plan, Schedule};

const NESTED: &str = include_str!("programs/nested_branches.ir");
const SCAN: &str = include_str!("programs/heavy_scan.ir");

fn plan(text: &str, machine: &Machine, schedule: &str) -> Plan {
    bise_plan::plan(bise_ir::parse(text).unwrap(), machine, Schedule::default().changed(schedule).unwrap()).unwrap()
}

/// The routines and the fields that are loaded, sorted, with each branch in brackets.
fn outline(plan: &Plan, body: &Body, steps: &[Entry]) -> String {
    let word = |step: &Entry| match step {
        Entry::Branch(branch) => Some(format!("[{}]", outline(plan, body, &branch.entries))),
        Entry::Value(id) => match body[*id] {
            Inst::Load { field, .. } => Some(plan.program.field(field).name.clone()),
            Inst::Unary(op, _) if body[*id].is_slow() => Some(op.name().into()),
            Inst::Binary(op, ..) if body[*id].is_slow() => Some(op.name().into()),
            _ => None,
        },
    };
    let mut words: Vec<_> = steps.iter().filter_map(word).collect();
    words.sort();
    words.join(" ")
}

/// That of the first piece of each stage that has one.
fn outlines(plan: &Plan) -> Vec<String> {
    let [kernel] = &plan.kernels[..] else { panic!("more than one kernel:\n{plan}") };
    let pieces = kernel.parts[0].stages().filter_map(<[_]>::first);
    pieces.map(|piece| outline(plan, &piece.body, &piece.runs.listing.each_level)).collect()
}

#[test]
fn branches_nest_share_a_condition_and_cover_several_arms() {
    for machine in [&Machine::X86, &Machine::H100] {
        assert_eq!(outlines(&plan(NESTED, machine, "")), ["[[c mod] b floordiv] [fmod] a"]);
        assert_eq!(outlines(&plan(NESTED, machine, "lazy_loads=0")), ["a b c floordiv fmod mod"]);
    }
}

#[test]
fn a_kernel_without_levels_has_branches_too() {
    let flat = NESTED.replace(", K 0..12 *40", "").replace(", K 0..12", "");
    assert_eq!(outlines(&plan(&flat, &Machine::H100, "")), ["[[c mod] b floordiv] [fmod] a"]);
}

#[test]
fn a_heavy_scan_computes_each_routine_once_and_only_in_its_branch() {
    for machine in [&Machine::X86, &Machine::H100] {
        assert_eq!(outlines(&plan(SCAN, machine, "")), ["[mod] q t", "[depth floordiv fmod fmod mod mod]", ""]);
    }
}

#[test]
fn a_heavy_scan_rolls_on_a_gpu_and_a_light_one_takes_tiles() {
    let shape = |text, schedule| {
        let kernel = &plan(text, &Machine::H100, schedule).kernels[0];
        (kernel.parts[0].rolling.clone().map(|rolling| rolling.leads), kernel.shape.rows, kernel.shape.tile_bytes > 0)
    };
    assert_eq!(shape(SCAN, ""), (Some(vec![1, 0, 0]), 1, false));
    assert_eq!(shape(SCAN, "roll_scans=0"), (None, 12, true));
    let light = SCAN.replace("= mod", "= minus").replace("= fmod", "= plus");
    assert_eq!(shape(&light, ""), (None, 12, true));
    assert_eq!(shape(&light, "roll_scans=2").1, 1);
    let wide = light.replace("40", "40000");
    assert_eq!(shape(&wide, "").1, 1);
    assert_eq!(shape(&wide.replace("= floordiv", "= divides"), "").1, 12);
}

#[test]
fn heavy_scans_in_opposite_directions_roll_one_after_the_other() {
    let back = "%forth = state s0 0\n%sum2 = plus %falling, %forth\nscan s1 K 0..12 backward from %zero step %sum2\n%flux = state s1 0";
    let plan = plan(&SCAN.replace("%flux = state s0 0", back), &Machine::H100, "");
    assert!(plan.kernels[0].rolls() && plan.kernels.len() > 1, "{plan}");
}

#[test]
fn powers_of_one_base_share_its_logarithm() {
    let text = NESTED.replace("mod %c, %b", "power %a, %b").replace("floordiv %b, %a", "power %a, %c");
    let count = |schedule, test: fn(&Inst) -> bool| {
        plan(&text, &Machine::H100, schedule).kernels[0].parts[0].main[0]
            .body
            .insts
            .iter()
            .filter(|inst| test(inst))
            .count()
    };
    assert_eq!(count("", |inst| matches!(inst, Inst::Unary(UnaryOp::Log2Low, _))), 1);
    assert_eq!(count("", |inst| matches!(inst, Inst::Binary(BinaryOp::Exp2Sum, ..))), 2);
    assert_eq!(count("cheap_powers=0", |inst| matches!(inst, Inst::Binary(BinaryOp::Exp2Sum, ..))), 0);
}

#[test]
fn the_floor_counts_each_value_once_and_no_unread_state() {
    let of = |text: &str| Arithmetic::of(&bise_ir::parse(text).unwrap());
    // Six routines of 50, one sum and one comparison.
    assert_eq!(of(SCAN), Arithmetic { operations: 480.0 * 302.0, unconditional: 480.0 });
    assert_eq!(of(&SCAN.replace("float64", "float32")).operations, 480.0 * 151.0);
}

#[test]
fn a_dear_gathered_value_is_stored_and_a_cheap_one_is_not() {
    let cheap = include_str!("programs/cheap_gather.ir").replace("0..40", "0..400000").replace("0..60", "0..600000");
    let line = cheap.lines().find(|line| line.contains("= multiplies")).unwrap();
    let (name, product) = line.split_once(" = ").unwrap();
    let dear = cheap.replace(line, &format!("%p = {product}\n%p1 = tanh %p\n%p2 = gamma %p1\n{name} = sin %p2"));
    assert_eq!([cheap, dear].map(|text| plan(&text, &Machine::H100, "").kernels.len()), [1, 2]);
}

#[test]
fn neighbours_outside_a_computed_region_are_read_in_one_branch() {
    let fields =
        ["a", "b", "old_a", "old_b", "out"].map(|name| format!("field {name} float64 [Cell 0..40, K 0..12]\n"));
    let text = format!(
        "program p\naxis Cell\naxis K vertical\n{}field next int32 [Cell 0..40]\n%next = load next\n\
         %a = load a\n%b = load b\n%old_a = load old_a\n%old_b = load old_b\n%new_a = neg %a\n%new_b = neg %b\n\
         %x = region Cell 5 %old_a, %new_a\n%y = region Cell 5 %old_b, %new_b\n%sum = plus %x, %y\n\
         %out = at Cell %next, %sum\nstatement\nstore out [Cell 0..40, K 0..12] %out\n",
        fields.concat()
    );
    assert_eq!(outlines(&plan(&text, &Machine::H100, "")), ["[old_a old_b] a b"]);
}

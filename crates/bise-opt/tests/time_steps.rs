//! What a model's whole time step needs: repeats, batches, inner scratch, reductions and any length.

mod support;

use bise_opt::{Decision, Event, Sequence};
use bise_plan::Machine;
use std::sync::Arc;
use support::*;

const APART: &str = "fuse_calls=0,recompute=0,batch_calls=0";

#[test]
fn a_call_whose_results_are_still_in_memory_is_dropped() {
    let events = [gather("a", "b"), gather("b", "c"), gather("a", "b"), gather("b", "d")];
    let plan = planned(&events, &[], APART);
    assert_eq!(launched(&plan), ["b < a near", "c < b near", "d < b near"]);
    assert_eq!(plan.decisions, [Decision::Repeated { call: 2 }]);
    assert_eq!(launched(&planned(&events, &[], &format!("{APART},drop_repeats=0"))).len(), 4);
}

#[test]
fn a_repeat_runs_if_its_input_or_its_output_may_have_changed() {
    for between in [negate("e", "a"), look("a"), look("b"), store("b", "3..4", "%out = neg %e")] {
        let plan = planned(&[gather("a", "b"), gather("b", "c"), between, gather("a", "b")], &[], APART);
        assert_eq!(launched(&plan).last().unwrap(), "b < a near");
    }
    let update = store("b", "0..40", "%out = plus %b, %a");
    assert_eq!(launched(&planned(&[update.clone(), update], &[], APART)).len(), 2);
}

#[test]
fn the_scratch_of_an_inner_step_is_not_stored() {
    let events = [negate("a", "b"), negate("b", "c"), gather("c", "d")];
    let plan = |deaths| planned_for(&Machine::X86, Sequence { deaths, ..sequence(&events, &[]) }, "recompute=0", 0);
    assert_eq!(launched(&plan(vec![(2, vec![buffer("b")])])), ["c < a", "d < c near"]);
    assert_eq!(launched(&plan(Vec::new())), ["b c < a", "d < c near"]);
}

#[test]
fn a_repeat_keeps_the_scratch_that_it_relies_on() {
    let events = [gather("a", "b"), negate("e", "c"), gather("a", "b"), gather("b", "d")];
    let deaths = vec![(2, vec![buffer("b")])];
    let plan = planned_for(&Machine::X86, Sequence { deaths, ..sequence(&events, &[]) }, APART, 0);
    assert_eq!(launched(&plan), ["b < a near", "c < e", "d < b near"]);
}

#[test]
fn a_call_joins_one_in_the_inner_step_before_though_it_writes_that_step_s_scratch() {
    let use_both = store("c", "0..40", "%out = plus %b, %a");
    let events = [gather("a", "b"), look("b"), use_both, negate("c", "b"), gather("b", "d")];
    let deaths = vec![(3, vec![buffer("b")])];
    let plan = planned_for(&Machine::X86, Sequence { deaths, ..sequence(&events, &[]) }, "recompute=0", 0);
    assert_eq!(launched(&plan), ["b < a near", "b c < a", "d < b near"]);
    assert!(matches!(&plan.decisions[..], [Decision::Fused { calls }] if calls.len() == 2));
}

/// Two fields are scaled by `e` into `b`, which is then gathered back into them.
fn two_tracers() -> Vec<Event> {
    let scale = |field: &str| store("b", "0..40", &format!("%out = multiplies %{field}, %e"));
    let back = |field: &str| {
        let Event::Call(mut unit) = gather("b", field) else { unreachable!() };
        Arc::make_mut(&mut Arc::make_mut(&mut unit).program).name = "back".into();
        Event::Call(unit)
    };
    vec![scale("c"), back("c"), scale("d"), back("d")]
}

#[test]
fn the_same_work_on_two_fields_shares_a_kernel_and_gets_a_temporary() {
    let plan = |scratch, settings| planned_for(&Machine::X86, sequence(&two_tracers(), scratch), settings, 0);
    let batched = plan(&["b"], "recompute=0");
    assert_eq!(launched(&batched)[0], "b < c d e");
    assert!(batched.decisions.contains(&Decision::Batched { calls: vec![0, 2] }), "{:?}", batched.decisions);
    let stage = &batched.stages[0];
    assert_eq!(stage.place(&vec![0; stage.units.len()]).1 as u64, FIELD_BYTES.next_multiple_of(512));
    assert_eq!(launched(&plan(&["b"], "recompute=0,batch_calls=0")).len(), 4);
    // The last value of `b` must be in `b`.
    assert_eq!(launched(&plan(&[], "recompute=0")).len(), 4);
}

#[test]
fn a_gpu_that_would_wait_for_the_later_call_gets_no_batch() {
    let events = vec![two_tracers(); 4].concat();
    let is_batched = |settings: &str| {
        let plan = planned(&events, &["b"], &format!("recompute=0,{settings}"));
        plan.decisions.contains(&Decision::Batched { calls: vec![0, 2] })
    };
    assert_eq!(["head_start=0", "head_start=125"].map(is_batched), [true, false]);
}

#[test]
fn a_maximum_joins_its_producer_on_a_gpu() {
    let Event::Call(mut unit) = store("c", "0..40", "%out = load b") else { unreachable!() };
    let program = Arc::make_mut(&mut Arc::make_mut(&mut unit).program);
    program.statements[0][0].is_maximum = true;
    program.fields[buffer("c")].dims[1].stride = 0;
    let maximum = Event::Call(unit);
    assert_eq!(launched(&planned(&[negate("a", "b"), maximum.clone()], &["b"], "")), ["c < a"]);
    // An earlier one counts in the later one's result.
    let twice = [maximum.clone(), look("b"), maximum];
    assert_eq!(launched(&planned(&twice, &[], "")), ["c < b", "c < b"]);
}

#[test]
fn partners_are_found_at_any_distance_and_in_any_number() {
    let between = vec![[gather("d", "e"), gather("e", "d")]; 150].concat();
    let events = [vec![negate("a", "b")], between, vec![negate("b", "c")]].concat();
    let plan = planned_for(&Machine::X86, sequence(&events, &["b"]), "recompute=0", 0);
    assert!(plan.decisions.contains(&dropped(0, "b", FIELD_BYTES, true)), "{:?}", launched(&plan));
    let chain = vec![[negate("a", "b"), negate("b", "a")]; 50].concat();
    assert_eq!(launched(&planned_for(&Machine::X86, sequence(&chain, &[]), "", 0)), ["a b <"]);
}

/// `b` holds a dear function of `a` and of `e` in turn, and each time it is gathered into `c`, which adds up.
fn alternating() -> Vec<Event> {
    let dear = |input: &str| {
        store("b", "0..40", &format!("%x = at Cell %near, %{input}; %y = exp %x; %out = at Cell %near, %y"))
    };
    let add = store("c", "0..40", "%x = at Cell %near, %b; %out = plus %c, %x");
    ["a", "e", "a", "e"].into_iter().flat_map(|input| [dear(input), add.clone()]).collect()
}

#[test]
fn a_value_is_computed_once_though_others_take_its_field() {
    let plan = |events: &[Event], settings: &str| {
        planned_for(&Machine::X86, sequence(events, &["b"]), &format!("{APART},{settings}"), 0)
    };
    let shared = plan(&alternating(), "");
    assert_eq!(launched(&shared), [" < a near", "c < near", " < e near", "c < near", "c < near", "c < near"]);
    assert_eq!(shared.decisions[..2], [4, 6].map(|call| Decision::Repeated { call }));
    assert_eq!(launched(&plan(&alternating(), "drop_repeats=0")).len(), 8);
    // Neither a changed input nor a look leaves it standing.
    for (between, launches) in [(negate("d", "a"), 8), (look("d"), 8)] {
        let mut events = alternating();
        events.insert(4, between);
        assert_eq!(launched(&plan(&events, "")).len(), launches);
    }
}

#[test]
fn values_that_share_their_gathers_are_computed_again_together() {
    let differences = "%x = at Cell %near, %a; %y = at Cell %near, %x; %z = at Cell %near, %y;\
                       %p = minus %x, %a; %q = minus %y, %a; %r = minus %z, %a; %s = multiplies %p, %q;\
                       %out = plus %s, %r; %other = minus %s, %r";
    let Event::Call(mut unit) = store("b", "0..40", differences) else { unreachable!() };
    let own = Arc::make_mut(&mut unit);
    let text = own.program.to_string();
    let last = text.lines().find_map(|line| line.split_once(" = plus ")).unwrap().1;
    let both = text
        .replace("statement", &format!("%other = minus {last}\nstatement\nstore c [Cell 0..100000, K 0..40] %other"));
    own.program = Arc::new(bise_ir::parse(&both).unwrap());
    own.buffers[buffer("c")] = Some(buffer("c"));
    let reader = store("d", "0..40", "%x = at Cell %near, %b; %y = at Cell %near, %c; %out = multiplies %x, %y");
    assert_eq!(launched(&planned(&[Event::Call(unit), reader], &["b", "c"], "")), ["d < a near"]);
}

#[test]
fn an_update_from_other_points_reads_a_temporary_unless_its_writer_would_mostly_copy() {
    let has_temporary = |levels| {
        let events = [store("b", levels, "%out = neg %a"), gather("b", "b")];
        let plan = planned(&events, &[], "fuse_calls=0,recompute=0");
        plan.stages.iter().flat_map(|stage| &stage.units).any(|unit| !unit.temporaries.is_empty())
    };
    assert_eq!(["0..40", "0..30", "0..2"].map(has_temporary), [true, true, false]);
}

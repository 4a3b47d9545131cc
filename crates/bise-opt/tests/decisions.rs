//! Each optimisation across calls happens where it should, and nowhere else. `bise-fuzz` checks the numbers.

mod support;

use bise_opt::{Decision, Sequence};
use bise_plan::Machine;
use support::*;

const APART: &str = "fuse_calls=0,recompute=0";
const EAGER: &str = "fuse_calls=2,recompute=2";

#[test]
fn a_consumer_joins_its_producer_on_each_target() {
    for machine in [&Machine::X86, &Machine::H100] {
        let plan = |settings| planned_for(machine, sequence(&[negate("a", "b"), negate("b", "c")], &[]), settings, 0);
        assert_eq!(launched(&plan("")), ["b c < a"]);
        assert!(matches!(&plan("").decisions[..], [Decision::Fused { calls }] if calls.len() == 2));
        assert_eq!(launched(&plan(APART)), ["b < a", "c < b"]);
        assert_eq!(plan(APART).decisions, []);
    }
}

#[test]
fn readers_of_one_field_are_joined() {
    assert_eq!(launched(&planned(&[negate("a", "b"), negate("a", "c")], &[], "")), ["b c < a"]);
}

#[test]
fn a_consumer_of_the_next_level_is_joined() {
    let difference = store("c", "0..39", "%next = shift K 1 %b; %out = minus %next, %b");
    assert_eq!(launched(&planned(&[negate("a", "b"), difference], &["b"], "")), ["c < a"]);
}

#[test]
fn a_scratch_field_between_two_joined_calls_is_never_stored() {
    let plan = planned(&[negate("a", "b"), negate("b", "c")], &["b"], "");
    assert_eq!(launched(&plan), ["c < a"]);
    assert!(plan.decisions.contains(&dropped(0, "b", FIELD_BYTES, true)), "{:?}", plan.decisions);
}

#[test]
fn a_store_that_is_overwritten_is_dropped() {
    let events = [negate("a", "b"), negate("c", "b")];
    assert_eq!(launched(&planned(&events, &[], APART)), ["b < c"]);
    assert_eq!(planned(&events, &[], APART).decisions, [dropped(0, "b", FIELD_BYTES, false)]);
    assert_eq!(launched(&planned(&events, &[], &format!("{APART},drop_dead=0"))), ["b < a", "b < c"]);
}

#[test]
fn only_the_levels_that_nothing_reads_are_dropped() {
    let events = [negate("a", "b"), store("c", "0..5", "%out = neg %b"), store("b", "0..30", "%out = neg %d")];
    assert_eq!(planned(&events, &[], APART).decisions, [dropped(0, "b", 25 * LEVEL_BYTES, false)]);
}

#[test]
fn a_store_that_a_look_sees_stays() {
    assert_eq!(planned(&[negate("a", "b"), look("b"), negate("c", "b")], &["a"], EAGER).decisions, []);
    assert_eq!(launched(&planned(&[negate("a", "b"), look("b")], &["b"], EAGER)), ["b < a"]);
}

#[test]
fn a_gather_computes_a_scratch_value_again() {
    let events = [negate("a", "b"), gather("b", "c")];
    let plan = planned(&events, &["b"], "");
    assert_eq!(launched(&plan), ["c < a near"]);
    let recomputed = Decision::Recomputed { call: 0, field: "b".into(), readers: vec![1] };
    assert_eq!(plan.decisions, [recomputed, dropped(0, "b", FIELD_BYTES, true)]);
    // Where the store must stay, that would gain nothing.
    assert_eq!(launched(&planned(&events, &[], "")), ["b < a", "c < b near"]);
    assert_eq!(launched(&planned(&events, &["b"], "recompute=0")), ["b < a", "c < b near"]);
}

#[test]
fn no_value_is_computed_again_from_an_input_that_has_changed() {
    let events = [negate("a", "b"), gather("d", "a"), gather("b", "c")];
    assert_eq!(launched(&planned(&events, &["b"], "fuse_calls=0,recompute=2")), ["b < a", "a < d near", "c < b near"]);
    let events = [negate("a", "b"), look("a"), gather("b", "c")];
    assert_eq!(launched(&planned(&events, &["b"], EAGER)), ["b < a", "c < b near"]);
}

#[test]
fn a_constant_does_not_reach_a_library_function() {
    let plan = |function: &str| {
        let events =
            [store("b", "0..40", "%out = const float64 0.3"), store("c", "0..40", &format!("%out = {function} %b"))];
        launched(&planned(&events, &["b"], EAGER))
    };
    assert_eq!(plan("exp"), ["b <", "c < b"]);
    assert_eq!(plan("sqrt"), ["c <"]);
}

#[test]
fn a_slice_counts_as_its_field_but_another_view_does_not() {
    let (events, pair) = ([negate("a", "b"), store("c", "0..10", "%out = neg %low")], (buffer("b"), buffer("low")));
    let plan = |aligned| {
        planned_for(&Machine::H100, Sequence { overlaps: vec![pair], aligned, ..sequence(&events, &["b"]) }, EAGER, 2)
    };
    assert_eq!(launched(&plan(vec![pair])), ["c < a"]);
    assert_eq!(launched(&plan(Vec::new())), ["b < a", "c < low"]);
    assert_eq!(plan(Vec::new()).stages[0].dependencies, [vec![], vec![0]]);
}

//! When a plan launches its work, what may run side by side, and what it owes if the sequence goes another way.

mod support;

use bise_opt::Planned;
use bise_plan::Machine;
use support::*;

/// Each stage as its event, its units and those that it owes.
fn stages(planned: &Planned) -> Vec<String> {
    let stages = planned.stages.iter();
    stages.map(|s| format!("{}: {} | {}", s.after, outline(&s.units).join(", "), outline(&s.owed).join(", "))).collect()
}

#[test]
fn a_look_gets_the_work_before_it() {
    let plan = planned(&[negate("a", "b"), look("b"), negate("b", "c")], &[], "");
    assert_eq!(stages(&plan), ["1: b < a | ", "3: c < b | "]);
}

#[test]
fn a_producer_waits_for_its_consumer_past_a_look_at_another_field() {
    let plan = planned(&[negate("a", "b"), look("e"), negate("b", "c")], &[], "fuse_calls=2");
    assert_eq!(stages(&plan), ["1:  | b < a", "3: b c < a | "]);
}

#[test]
fn a_store_that_will_be_overwritten_is_owed_until_then() {
    let plan = planned(&[negate("a", "b"), look("e"), negate("c", "b")], &[], "");
    assert_eq!(stages(&plan), ["1:  | b < a", "3: b < c | "]);
}

#[test]
fn a_store_that_could_not_be_made_later_is_not_dropped() {
    let plan = planned(&[negate("a", "b"), look("a"), negate("c", "b")], &[], "");
    assert_eq!(stages(&plan), ["1: b < a | ", "3: b < c | "]);
}

#[test]
fn a_gpu_gets_a_head_start_but_not_before_the_earliest_event() {
    let events = [gather("a", "b"), gather("b", "c"), gather("c", "d")];
    let launches = |machine, settings, earliest| {
        let plan = planned_for(machine, sequence(&events, &[]), settings, earliest);
        plan.stages.iter().map(|stage| (stage.after, stage.units.len())).collect::<Vec<_>>()
    };
    assert_eq!(launches(&Machine::H100, "head_start=0", 0), [(0, 1), (1, 1), (3, 1)]);
    assert_eq!(launches(&Machine::H100, "head_start=0", 1), [(1, 2), (3, 1)]);
    assert_eq!(launches(&Machine::H100, "head_start=1000", 0), [(3, 3)]);
    assert_eq!(launches(&Machine::X86, "head_start=0", 0), [(3, 3)]);
}

#[test]
fn small_units_wait_only_for_those_that_share_their_memory() {
    let small = |input: &str, output| store(output, "0..1", &format!("%out = neg %{input}"));
    let events = [small("a", "b"), small("a", "c"), small("b", "d"), small("e", "a"), small("e", "c")];
    let plan = planned(&events, &["e"], "fuse_calls=0,recompute=0,drop_dead=0,head_start=1000");
    assert_eq!(plan.stages[0].dependencies, [vec![], vec![], vec![0], vec![0, 1], vec![1]]);
}

#[test]
fn large_units_take_turns() {
    let plan = planned(&[negate("a", "b"), negate("c", "d")], &[], "fuse_calls=0,head_start=1000");
    assert_eq!(plan.stages[0].dependencies, [vec![], vec![0]]);
}

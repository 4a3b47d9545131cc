//! When a plan launches its work, what may run side by side, and what it owes if the sequence goes another way.

mod support;

use bise_opt::{Event, Planned};
use bise_plan::Machine;
use std::sync::Arc;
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
    assert_eq!(launches(&Machine::H100, "head_start=2500", 0), [(3, 3)]);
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

#[test]
fn a_store_beside_an_update_is_owed_in_terms_of_what_the_update_left() {
    // `b` is the change of `a`, and `c` follows from that.
    let plan = |last_value: &str| {
        let Event::Call(mut unit) = store("b", "0..40", "%out = minus %e, %a") else { unreachable!() };
        let own = Arc::make_mut(&mut unit);
        let text = own.program.to_string();
        let value = |of: &str| text.lines().find(|line| line.contains(of)).unwrap().split(' ').next().unwrap();
        let (e, all) = (value("load e"), "[Cell 0..100000, K 0..40]");
        let more = format!("%more = neg {}\nstatement\nstore a {all} {e}\nstore c {all} %more", value(last_value));
        own.program = Arc::new(bise_ir::parse(&text.replace("statement", &more)).unwrap());
        own.buffers[buffer("c")] = Some(buffer("c"));
        stages(&planned(&[Event::Call(unit), look("a"), negate("d", "c")], &[], ""))
    };
    assert_eq!(plan("minus"), ["1: a b < e | c < b", "3: c < d | "]);
    // Nothing is left of the old `a` itself.
    assert_eq!(plan("load a"), ["1: a b c < e | ", "3: c < d | "]);
}

#[test]
fn a_dead_store_stays_if_dropping_it_would_keep_a_gpu_waiting() {
    let mut events = vec![gather("a", "b"), gather("c", "a")];
    events.extend(vec![[gather("d", "e"), gather("e", "d")]; 10].concat());
    let first = |settings| {
        launched(&planned(&events, &["b"], &format!("recompute=0,fuse_calls=0,batch_calls=0,{settings}")))[0].clone()
    };
    assert_eq!(first("head_start=0"), "a < c near");
    assert_eq!(first("head_start=125"), "b < a near");
}

#[test]
fn a_gpu_has_no_work_left_when_the_host_has_waited_for_a_send() {
    let launches = |axis: &str| {
        let Event::Call(mut pack) = store("low", "0..1", "%out = neg %e") else { unreachable!() };
        let program = Arc::make_mut(&mut Arc::make_mut(&mut pack).program);
        program.axes.push(bise_ir::AxisDecl { name: axis.into(), vertical: false });
        let mut events = vec![[gather("a", "b"), gather("b", "a")]; 10].concat();
        events.extend([Event::Call(pack), look("low"), gather("a", "c"), gather("c", "d"), gather("d", "e")]);
        let plan = planned(&events, &[], "head_start=20,recompute=0,fuse_calls=0");
        Vec::from_iter(plan.stages.iter().map(|stage| stage.after).filter(|&after| after > 21))
    };
    assert_eq!(launches("Other"), [25]);
    assert_eq!(launches(bise_opt::SENT), [22, 25]);
}

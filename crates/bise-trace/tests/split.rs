//! Which use each moment is given to.

mod common;

use bise_trace::Kind::*;
use bise_trace::{Pipeline, read_timeline};
use common::{Timeline, about, parts, rounded};

#[test]
fn idle_time_is_the_hosts_until_the_next_work_is_launched() {
    let mut t = Timeline::default();
    t.add(Step, "step", (0, 100));
    t.add(Program, "p", (5, 30));
    t.add(Allocation, "cudaMalloc", (7, 14));
    t.add(Allocation, "cuMemAlloc", (8, 13));
    t.work(Kernel, "first", (15, 18), (20, 40));
    t.work(Kernel, "second", (22, 25), (41, 60));
    t.work(Copy, "down", (62, 66), (67, 75));
    t.add(Synchronization, "sync", (70, 79));
    let summary = t.summary("a");
    let idle = "Allocations 7, BetweenPrograms 28, CopyCalls 4, InPrograms 3, Launches 3, Queued 4, Synchronizations 4";
    assert_eq!(parts(&summary), format!("{idle}, down 8, p 39"));
    let p = &summary.programs[0];
    assert_eq!((p.calls, p.launches, p.allocations, p.synchronizations), (1.0, 2.0, 1.0, 0.0));
    assert_eq!([p.host_seconds, p.idle_seconds].map(rounded), [25.0, 13.0]);
}

#[test]
fn kernels_side_by_side_share_the_time_and_hide_copies() {
    let mut t = Timeline::default();
    t.add(Step, "step", (0, 40));
    t.add(Kernel, "a", (0, 20));
    t.add(Kernel, "b", (10, 30)).lane = 2;
    t.add(Copy, "up", (5, 40)).lane = 3;
    assert_eq!(parts(&t.summary("a")), "a 15, b 15, up 10");
}

#[test]
fn a_step_has_the_work_that_it_launches_and_no_other() {
    let mut t = Timeline::default();
    t.work(Kernel, "warm_up", (0, 1), (2, 30));
    t.add(Step, "step", (10, 20));
    t.work(Kernel, "ours", (11, 12), (32, 50));
    t.work(Kernel, "later", (21, 22), (51, 90));
    assert_eq!(parts(&t.summary("a")), "Queued 2, ours 18");
}

#[test]
fn a_kernel_belongs_to_the_innermost_program_of_the_thread_that_launched_it() {
    let mut t = Timeline::default();
    t.add(Program, "main", (0, 200));
    t.add(Step, "step", (1, 100));
    t.add(Program, "dycore", (2, 50));
    t.add(Program, "nabla", (3, 20));
    t.add(Program, "nabla<dace>#1[7]", (4, 19)).variant = Some(7);
    t.add(Program, "state_3", (5, 18));
    t.add(Program, "reader", (6, 60)).lane = 2;
    t.work(Kernel, "map_1", (7, 8), (60, 70));
    t.add(Program, "flux", (21, 30));
    t.add(Program, "flux k0 [Cell 0..9]", (22, 29));
    t.work(Kernel, "bise_flux_k0_Cell", (23, 24), (70, 75));
    t.work(Kernel, "cupy_max", (31, 32), (75, 77));
    // The device's clock puts it before its launch.
    t.work(Kernel, "cupy_min", (80, 81), (79, 82));
    let summary = t.summary("a");
    let found: Vec<_> = summary.programs.iter().map(|p| (&*p.name, p.calls, rounded(p.kernel_seconds))).collect();
    let expected = [("nabla", 1., 10.), ("flux", 1., 5.), ("cupy_min", 0., 3.), ("dycore", 1., 2.), ("reader", 1., 0.)];
    assert_eq!(found, expected);
}

#[test]
fn a_graphs_kernels_go_to_the_programs_in_their_names() {
    let mut t = Timeline::default();
    t.add(Step, "step", (0, 30));
    t.add(Program, "replay", (0, 3));
    t.add(Launch, "cuGraphLaunch", (0, 2)).correlation = Some(9);
    for (name, run) in [("bise_p_k0_Cell", (2, 10)), ("bise_q_k0", (10, 20)), ("bise_p_k1", (21, 25)), ("x", (25, 30))]
    {
        t.add(Kernel, name, run).correlation = Some(9);
    }
    assert_eq!(parts(&t.summary("a")), "Launches 2, Queued 1, p 12, q 10, replay 5");
}

#[test]
fn a_whole_steps_branches_count_once_and_its_fused_kernels_go_to_the_heaviest_program() {
    let calls = |t: &mut Timeline| {
        t.add(Step, "step", (0, 60));
        for (name, call) in [("heavy", (0, 3)), ("light", (3, 6)), ("my_fused", (6, 9))] {
            t.add(Program, name, call);
        }
    };
    let (mut plain, mut whole) = (Timeline::default(), Timeline::default());
    calls(&mut plain);
    plain.work(Kernel, "bise_heavy_k0", (1, 2), (2, 30));
    plain.work(Kernel, "bise_light_k0", (4, 5), (30, 50));
    plain.work(Kernel, "bise_my_fused_k0", (7, 8), (50, 60));
    calls(&mut whole);
    whole.add(Launch, "cuGraphLaunch", (9, 10)).correlation = Some(9);
    for (lane, name, run) in [(7, "bise_heavy_fused_k0_Cell", (10, 50)), (8, "bise_my_fused_k0", (10, 20))] {
        let detail = whole.add(Kernel, name, run);
        (detail.lane, detail.correlation) = (lane, Some(9));
    }
    let whole = whole.summary("whole");
    assert_eq!(parts(&whole), "BetweenPrograms 10, InPrograms 9, Launches 1, heavy 35, my_fused 5");
    let counts: Vec<_> = whole.programs.iter().map(|p| (p.calls, p.launches_in_graphs, p.fused_launches)).collect();
    assert_eq!(counts, [(1., 1., 1.), (1., 1., 0.), (1., 0., 0.)]);
    let text = bise_trace::compare(plain.summary("plain"), whole).to_string();
    for words in [
        "It runs 3 kernels.",
        "It runs 2 kernels, 2 of them in graphs.",
        "whole calls it, but launches no kernel under its name, as when a whole step fuses it",
        "For whole that includes calls that are fused with it.",
    ] {
        assert!(text.contains(words), "{text}");
    }
    assert!(!text.contains("Warnings"), "{text}");
}

#[test]
fn work_that_is_launched_during_a_recorded_call_goes_by_its_name() {
    let mut t = Timeline::default();
    t.add(Step, "step", (0, 30));
    t.add(Program, "next", (0, 30)).recorded = true;
    t.work(Kernel, "bise_earlier_k0", (0, 1), (1, 10));
    t.add(Launch, "__field_operator_other_fused", (10, 30)).correlation = Some(9);
    t.add(Kernel, "__field_operator_other_fused", (10, 30)).correlation = Some(9);
    assert_eq!(parts(&t.summary("a")), "Launches 1, earlier 9, other 20");
}

#[test]
fn random_timelines_agree_with_a_count_of_each_microsecond_and_with_their_file() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..200 {
        let (mut random, mut t) = (fastrand::Rng::with_seed(seed), Timeline::default());
        let mut running = [[0; 2]; 300];
        t.add(Step, "step", (0, 300));
        for _ in 0..random.usize(..25) {
            let launch = random.i64(0..250);
            let start = launch + random.i64(0..20);
            let run = (start, start + random.i64(0..30));
            let kind = random.choice([Kernel, Kernel, Copy, Program, Api]).unwrap();
            let name = ["a", "b", "c"][random.usize(..3)];
            if kind.is_on_device() {
                t.work(kind, name, (launch, launch + random.i64(0..5)), run).lane = random.u64(..2);
                (run.0..run.1).for_each(|moment| running[moment as usize][usize::from(kind == Copy)] += 1);
            } else {
                t.add(kind, name, run).lane = random.u64(1..3);
            }
        }
        let path = folder.path().join("t.json");
        let summary = Pipeline::new(about("a"), Some(&path)).unwrap().run(t.0).unwrap();
        let count = |test: fn(&&[i32; 2]) -> bool| running.iter().filter(test).count() as f64;
        let kernels = summary.programs.iter().map(|program| program.kernel_seconds).sum();
        let copies = summary.copies.iter().map(|copies| copies.seconds).sum();
        let idle = summary.idle.iter().map(|idle| idle.seconds).sum();
        let expected = [count(|n| n[0] > 0), count(|n| n[0] == 0 && n[1] > 0), count(|n| **n == [0, 0]), 300.0];
        assert_eq!([kernels, copies, idle, summary.wall_seconds].map(rounded), expected, "seed {seed}");
        let again = read_timeline(&path, None, &mut || Ok(())).unwrap();
        assert_eq!(serde_json::to_value(again).unwrap(), serde_json::to_value(summary).unwrap(), "seed {seed}");
    }
}

#[test]
fn a_trace_longer_than_every_table_loses_no_time() {
    let mut t = Timeline::default();
    for step in 0..70_000 {
        let at = 10 * step;
        t.add(Step, "step", (at, at + 10));
        t.add(Program, &if step % 2 == 0 { "even".into() } else { format!("odd {step}") }, (at, at + 2));
        t.work(Kernel, "k", (at + 1, at + 2), (at + 3, at + 9));
    }
    let summary = t.summary("a");
    assert_eq!((summary.steps, rounded(summary.wall_seconds)), (70_000, 10.0));
    assert_eq!((&*summary.programs[0].name, rounded(summary.programs[0].kernel_seconds)), ("even", 3.0));
    assert_eq!((summary.programs.len(), &*summary.programs[1].name), (2001, "(others)"));
    assert_eq!(rounded(summary.programs.iter().map(|program| program.kernel_seconds).sum()), 6.0);
}

/// Kernels cover 10..30 of the first exchange, twice in part, and 50..55 of the second. A copy hides nothing.
fn with_exchanges() -> Timeline {
    let mut timeline = Timeline::default();
    timeline.add(Step, "step", (0, 100));
    timeline.work(Kernel, "a", (0, 1), (5, 25));
    timeline.work(Kernel, "b", (1, 2), (20, 30));
    timeline.work(Copy, "copy", (2, 3), (30, 40));
    timeline.work(Kernel, "c", (3, 4), (50, 70));
    timeline.add(Exchange, "Cell", (10, 40)).lane = 9;
    timeline.add(Exchange, "Edge", (45, 55)).lane = 9;
    timeline
}

#[test]
fn an_exchange_is_hidden_while_a_kernel_runs_and_takes_no_time_of_its_own() {
    let mut timeline = with_exchanges();
    let summary = timeline.summary("one");
    let rows = summary.exchanges.iter().map(|row| (&*row.name, rounded(row.seconds), rounded(row.hidden_seconds)));
    assert_eq!(Vec::from_iter(rows), [("Cell", 30.0, 20.0), ("Edge", 10.0, 5.0)]);
    timeline.0.retain(|event| event.kind != Exchange);
    assert_eq!(parts(&summary), parts(&timeline.summary("one")));
}

#[test]
fn ranks_get_lanes_of_their_own_and_the_first_one_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let own = Pipeline::new(about("one"), Some(&path)).unwrap().run(with_exchanges().0).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    bise_trace::ranks::join(&[text.clone(), text], &path).unwrap();
    let joined = std::fs::read_to_string(&path).unwrap();
    assert!(joined.contains("Rank 0, Device: a GPU") && joined.contains("Rank 1, Host: one"));
    assert_eq!(joined.matches("\"exchange\"").count(), 4);
    assert_eq!(read_timeline(&path, None, &mut || Ok(())).unwrap().to_string(), own.to_string());
    let report = bise_trace::ranks::report(&[serde_json::to_string(&own).unwrap()]).unwrap();
    assert_eq!(
        Vec::from_iter(report.lines().last().unwrap().split_whitespace()),
        ["0", "100.0", "45.0", "40.0", "15.0", "62"]
    );
}

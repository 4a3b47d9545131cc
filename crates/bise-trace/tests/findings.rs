//! Anomalies, and the causes that a comparison names.

mod common;

use bise_trace::Kind::*;
use bise_trace::{Summary, compare};
use common::{Timeline, rounded};

/// Ten steps of 10 ms, each with one call of `p`. `body` gets the step's number and start.
fn steps(label: &str, body: impl Fn(&mut Timeline, i64, i64)) -> Summary {
    let mut t = Timeline::default();
    for step in 0..10 {
        t.add(Step, "step", (10_000 * step, 10_000 * (step + 1)));
        body(&mut t, step, 10_000 * step);
    }
    t.summary(label)
}

fn call(t: &mut Timeline, at: i64, variant: u32, bytes: u64, kernel: i64) {
    let detail = t.add(Program, "p", (at, at + 10));
    (detail.bytes, detail.variant) = (Some(bytes), Some(variant));
    t.work(Kernel, "k", (at + 5, at + 9), (at + 10, at + 10 + kernel));
}

fn anomalies(summary: &Summary) -> Vec<&str> {
    summary.anomalies.iter().map(|anomaly| anomaly.text.as_str()).collect()
}

#[test]
fn a_program_is_flagged_from_twice_its_floor() {
    let taking = |kernel| steps("a", |t, _, at| call(t, at, 0, 500_000_000, kernel));
    assert_eq!(anomalies(&taking(990)), [""; 0]);
    assert_eq!(anomalies(&taking(1500)), ["p takes 3.0 times its floor: 1.50 ms against 500.0 µs."]);
}

#[test]
fn a_call_is_judged_against_those_of_its_variant() {
    let with = |variant: fn(i64) -> u32| {
        steps("a", |t, step, at| call(t, at, variant(step), 10_u64.pow(9), if step == 6 { 3000 } else { 1000 + step }))
    };
    let expected = "The kernels of the call of p at 60.000 ms in step 7 took 3.00 ms; the median of 10 is 1.00 ms.";
    assert_eq!(anomalies(&with(|_| 0)), [expected]);
    assert_eq!(anomalies(&with(|step| u32::from(step == 6))), [""; 0]);
}

#[test]
fn a_slow_call_on_the_host_names_what_held_it() {
    let summary = steps("a", |t, step, at| {
        let length = if step == 2 { 900 } else { 10 };
        t.add(Program, "p", (at, at + length + 10));
        t.add(Allocation, "cudaMalloc", (at + 1, at + length));
    });
    let start = "On the host, the call of p at 20.000 ms in step 3, mostly in cudaMalloc, took 910.0 µs";
    assert_eq!(anomalies(&summary), [format!("{start}; the median of 10 is 20.00 µs.")]);
}

#[test]
fn work_that_starts_late_is_flagged() {
    let summary = steps("a", |t, _, at| _ = t.work(Kernel, "k", (at, at + 5), (at + 2005, at + 2100)));
    assert!(anomalies(&summary)[0].contains("waits 2.00 ms over 1 start. Another process"));
}

fn repeated(label: &str, kernels: &[i64], copy: i64, host: i64) -> Summary {
    let (mut t, mut now) = (Timeline::default(), 0);
    for _ in 0..5 {
        let start = now;
        t.add(Program, "p", (now, now + host)).bytes = Some(100_000_000);
        let launch = (now + host - 1, now + host);
        now += host;
        for (number, length) in kernels.iter().enumerate() {
            t.work(Kernel, &format!("k{number}"), launch, (now, now + length));
            now += length;
        }
        if copy > 0 {
            t.work(Copy, "device to device", (start, start), (now, now + copy)).bytes = Some(4_000_000);
        }
        now += copy;
        t.add(Step, "step", (start, now));
    }
    t.summary(label)
}

#[test]
fn a_difference_is_split_into_parts_that_sum_to_it() {
    let (fused, split) = (repeated("fused", &[150], 0, 60), repeated("split", &[200, 100, 50], 80, 20));
    let comparison = compare(fused.clone(), split.clone());
    let parts: Vec<_> = comparison.parts.iter().map(|part| rounded(part.difference_seconds)).collect();
    assert_eq!((parts, rounded(comparison.difference_seconds)), (vec![200.0, 80.0, -40.0, 0.0], 240.0));
    let causes = [
        "split spends 200.0 µs more in the kernels of p: 350.0 µs against 150.0 µs. That is 3.50 times the floor \
         against 1.50. It launches 3 kernels against 1. Its longest, k0, takes 200.0 µs against 150.0 µs; the others \
         take 150.0 µs against 0 s.",
        "split spends 80.00 µs more in copies (device to device): 80.00 µs against 0 s. It makes 1 of them, 4.00 MB \
         in all, against 0 and 0 B.",
        "On the other hand, fused spends 40.00 µs more idle, for host code in programs' calls: 59.00 µs against \
         19.00 µs.",
    ];
    assert_eq!(comparison.causes, causes);
    assert!(comparison.warnings.is_empty());
    let headline = "split takes 240.0 µs longer than fused, 2.14 times as long: 200.0 µs in kernels, 80.00 µs in \
                    copies, -40.00 µs waiting on the host and 0 s between work already launched.\n";
    assert!(comparison.to_string().contains(headline));
    let reversed = compare(split, fused);
    assert!(reversed.to_string().contains(headline));
    assert_eq!(reversed.causes, causes);
}

#[test]
fn a_difference_within_the_noise_is_called_so() {
    let text = compare(repeated("a", &[1000], 0, 10), repeated("b", &[1010], 0, 10)).to_string();
    assert!(text.contains("Noise could explain"), "{text}");
}

#[test]
fn traces_of_different_work_get_warnings() {
    let mut twice = steps("a", |t, _, at| [at, at + 500].into_iter().for_each(|at| call(t, at, 0, 1, 100)));
    twice.about.device = "another GPU".into();
    let comparison = compare(steps("a", |t, _, at| call(t, at, 0, 1, 100)), twice);
    let warnings =
        ["The devices differ: a GPU and another GPU.", "The steps may not hold the same work: p has 1 call and 2."];
    assert_eq!(comparison.warnings, warnings);
    assert_eq!([&comparison.a.about.label, &comparison.b.about.label], ["a (A)", "a (B)"]);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let summary = steps("a\u{1b}[2J", |t, _, at| _ = t.add(Kernel, "k\u{1b}[0m\nx", (at, at + 5000)));
    let text = summary.to_string() + &compare(summary, repeated("b", &[1], 0, 2)).to_string();
    assert!(!text.contains('\u{1b}') && text.contains("k [0m x"), "{text}");
}

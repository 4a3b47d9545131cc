//! How often `judge` errs, on seeded times whose truth is known.

use bise_perf::judge::{Judgement, Rules, judge};
use bise_perf::record::{Summary, Timing};
use bise_perf::stats::{self, Verdict};
use fastrand::Rng;

const TRIALS: usize = 10_000;

/// Standard deviations, as shares of the time.
#[derive(Clone, Copy)]
struct Machine {
    between_processes: f64,
    between_samples: f64,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

impl Machine {
    /// One sample in twenty is interrupted, and takes up to three times as long.
    fn samples(self, rng: &mut Rng, time: f64) -> Vec<f64> {
        let own = time * (self.between_processes * normal(rng)).exp();
        let sample = |_| {
            let interruption = if rng.f64() < 0.05 { 1.0 + 2.0 * rng.f64() } else { 1.0 };
            own * (self.between_samples * normal(rng)).exp() * interruption
        };
        (0..40).map(sample).collect()
    }

    /// Of the trials, the share in which `holds`.
    fn rate(self, runs: (usize, usize), slowdown: f64, holds: fn(Judgement) -> bool) -> f64 {
        share(|rng| {
            let mut side = |count, time| Vec::from_iter((0..count).map(|_| Timing::Samples(self.samples(rng, time))));
            holds(judged(&side(runs.0, 1e-3), &side(runs.1, 1e-3 * slowdown)))
        })
    }
}

fn judged(a: &[Timing], b: &[Timing]) -> Judgement {
    judge(&Vec::from_iter(a), &Vec::from_iter(b), &Rules::default())
}

fn share(mut trial: impl FnMut(&mut Rng) -> bool) -> f64 {
    let mut rng = Rng::with_seed(1);
    (0..TRIALS).filter(|_| trial(&mut rng)).count() as f64 / TRIALS as f64
}

fn differs(found: Judgement) -> bool {
    found.verdict != Verdict::NoDifferenceShown
}

const QUIET: Machine = Machine { between_processes: 0.015, between_samples: 0.02 };
const NOISY: Machine = Machine { between_processes: 0.05, between_samples: 0.02 };

/// 5 %, and three standard errors of a share of `TRIALS`.
const NOMINAL: f64 = 0.0565;

#[test]
fn one_run_a_side_is_enough_on_a_quiet_machine() {
    assert!(QUIET.rate((1, 1), 1.0, differs) < 0.03);
    assert!(QUIET.rate((1, 1), 1.1, |found| found.regression) > 0.93);
}

#[test]
fn the_samples_alone_would_raise_false_alarms_there() {
    let alarms = share(|rng| {
        let (a, b) = (QUIET.samples(rng, 1.0), QUIET.samples(rng, 1.0));
        let [a, b] = [a, b].map(|samples| stats::Process::of(&samples).unwrap());
        (b.time / a.time).ln().abs() > 1.96 * a.error.hypot(b.error)
    });
    assert!(alarms > 0.4, "{alarms}");
}

#[test]
fn several_runs_keep_false_alarms_rare_on_a_noisy_machine() {
    for runs in [(2, 2), (3, 3), (8, 1), (3, 10), (10, 10)] {
        let alarms = NOISY.rate(runs, 1.0, differs);
        assert!(alarms < NOMINAL, "{runs:?}: {alarms}");
    }
    assert!(NOISY.rate((10, 10), 1.1, |found| found.regression) > 0.93);
}

#[test]
fn several_runs_resolve_less_than_the_assumed_noise() {
    let steady = Machine { between_processes: 0.003, between_samples: 0.005 };
    assert_eq!(steady.rate((1, 1), 1.02, differs), 0.0);
    assert!(steady.rate((4, 4), 1.02, |found| found.verdict == Verdict::Slower && !found.regression) > 0.99);
}

#[test]
fn drift_within_a_process_widens_the_interval() {
    let drifting = Timing::Samples(Vec::from_iter((0..400).map(|index| 0.8 + 0.001 * f64::from(index))));
    let steady = Timing::Samples(vec![1.1; 400]);
    assert!(!differs(judged(&[drifting], std::slice::from_ref(&steady))));
    assert!(judged(&[Timing::Samples(vec![1.0; 400])], &[steady]).regression);
}

#[test]
fn bare_means_of_several_runs_have_the_nominal_rate() {
    let alarms = share(|rng| {
        let mut run = |_| Timing::Summary(Summary { mean: Some((0.05 * normal(rng)).exp()), ..Summary::default() });
        differs(judged(&[0, 1, 2].map(&mut run), &[0, 1, 2].map(&mut run)))
    });
    assert!((0.02..NOMINAL).contains(&alarms), "{alarms}");
}

#[test]
fn the_interval_of_a_median_covers_it_for_skewed_times() {
    for count in [6, 10, 30, 200] {
        let misses = share(|rng| {
            let found = stats::median(&Vec::from_iter((0..count).map(|_| normal(rng).exp()))).unwrap();
            !(found.low..=found.high).contains(&1.0)
        });
        assert!((0.001..NOMINAL).contains(&misses), "{count}: {misses}");
    }
}

//! Medians and ratios with 95 % confidence intervals.
//!
//! Samples of one process share its memory layout, clocks and neighbours, so they understate how much the next process
//! will differ. A ratio between processes therefore counts each process as one observation. Ratios are worked out on
//! logarithms, where noise that is proportional to the time has one size.

use distrs::StudentsT;
use itertools::Itertools;
use serde::Serialize;
use std::fmt;

pub(crate) const Z: f64 = 1.959_964;

/// The standard deviation between processes, as a share of the time, that is assumed where it cannot be measured.
pub const ASSUMED_NOISE: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    #[serde(rename = "no difference shown")]
    NoDifferenceShown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(to)
    }
}

impl Interval {
    fn from_logarithm(centre: f64, half_width: f64) -> Self {
        // Wider says no more, and would overflow.
        let half_width = half_width.min(1e3_f64.ln());
        Self { value: centre.exp(), low: (centre - half_width).exp(), high: (centre + half_width).exp() }
    }

    /// Of a ratio of times.
    pub fn verdict(&self) -> Verdict {
        match (self.high < 1.0, self.low > 1.0) {
            (true, _) => Verdict::Faster,
            (_, true) => Verdict::Slower,
            _ => Verdict::NoDifferenceShown,
        }
    }
}

fn sorted(samples: &[f64]) -> Vec<f64> {
    samples.iter().copied().sorted_unstable_by(f64::total_cmp).collect()
}

fn interpolate(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share.clamp(0.0, 1.0) * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + place.fract() * (above - below))
}

pub fn quantile(samples: &[f64], share: f64) -> Option<f64> {
    interpolate(&sorted(samples), share)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Zero for a single value.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64
}

/// The interval lies between two order statistics, and so assumes no distribution. Fewer than six samples cannot give
/// 95 %, and get their whole range.
pub fn median(samples: &[f64]) -> Option<Interval> {
    let sorted = sorted(samples);
    let value = interpolate(&sorted, 0.5)?;
    let count = sorted.len() as f64;
    // The binomial quantile, by the normal one with a continuity correction.
    let outside = ((count - 1.0 - Z * count.sqrt()) / 2.0).floor() as usize;
    Some(Interval { value, low: sorted[outside], high: sorted[sorted.len() - 1 - outside] })
}

/// Whether the median is known to within `width`, a share of it.
pub fn is_tight(samples: &[f64], width: f64) -> bool {
    samples.len() >= 8 && median(samples).is_some_and(|m| (m.high - m.value).max(m.value - m.low) <= width * m.value)
}

/// What one process says about a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    /// Positive.
    pub time: f64,
    /// The standard error of the time's logarithm.
    pub error: f64,
    /// How much stretches of the process differ from each other, as a standard deviation of logarithms.
    pub drift: f64,
}

impl Process {
    /// None if the median is not positive.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let median = median(samples).filter(|median| median.value > 0.0)?;
        let count = samples.len() as f64;
        let spread = if samples.len() < 6 { StudentsT::ppf(0.975, (count - 1.0).max(1.0)) / count.sqrt() } else { 1.0 };
        let error = spread.max(1.0) * (median.high - median.low) / median.value / (2.0 * Z);
        // Of the stretches' variance, `STRETCHES` times the error's is mere sampling.
        const STRETCHES: usize = 4;
        let stretches = samples.chunks(samples.len().div_ceil(STRETCHES)).filter_map(|part| quantile(part, 0.5));
        let relative: Vec<_> = stretches.map(|time| time / median.value).collect();
        let drift = (variance(&relative) - STRETCHES as f64 * error * error).max(0.0).sqrt();
        Some(Self { time: median.value, error, drift })
    }
}

/// The ratio `b` over `a`, with a list of samples for each process.
pub fn ratio_of_processes(a: &[Vec<f64>], b: &[Vec<f64>]) -> Option<Interval> {
    let side =
        |processes: &[Vec<f64>]| processes.iter().map(|samples| Process::of(samples)).collect::<Option<Vec<_>>>();
    between(&side(a)?, &side(b)?, ASSUMED_NOISE)
}

/// Whether so many processes show how much processes differ.
pub fn measures_noise(a: usize, b: usize) -> bool {
    a + b >= 4
}

/// The ratio of geometric means, `b` over `a`. `noise` counts only where the processes are too few to measure it.
pub fn between(a: &[Process], b: &[Process], noise: f64) -> Option<Interval> {
    if a.is_empty() || b.is_empty() {
        return None;
    }
    if !measures_noise(a.len(), b.len()) {
        return Some(assuming(a, b, noise));
    }
    let (x, y) = (Side::of(a), Side::of(b));
    let mut half_width = student(x.pooled(&y) * (1.0 / x.count + 1.0 / y.count), x.count + y.count - 2.0);
    if x.count.min(y.count) >= 3.0 {
        // Welch's interval allows for unequal noise, but alone it is too narrow for a few runs against many.
        let (u, v) = (x.variance / x.count, y.variance / y.count);
        half_width =
            half_width.max(student(u + v, (u + v).powi(2) / (u * u / (x.count - 1.0) + v * v / (y.count - 1.0))));
    }
    Some(Interval::from_logarithm(y.mean - x.mean, half_width.max(Z * (x.sampling + y.sampling).sqrt())))
}

/// The same, if processes differ by `noise`, or by more where the data show it.
pub(crate) fn assuming(a: &[Process], b: &[Process], noise: f64) -> Interval {
    let (x, y) = (Side::of(a), Side::of(b));
    // Two processes differ at least as much as two stretches of one.
    let drift = mean(&a.iter().chain(b).map(|process| process.drift.powi(2)).collect::<Vec<_>>());
    let between = (noise * noise).max(drift).max(x.pooled(&y)) * (1.0 / x.count + 1.0 / y.count);
    Interval::from_logarithm(y.mean - x.mean, Z * (x.sampling + y.sampling + between).sqrt())
}

/// The logarithms of some processes' times.
struct Side {
    count: f64,
    mean: f64,
    variance: f64,
    /// The variance of the mean that the samples alone account for.
    sampling: f64,
}

impl Side {
    fn of(processes: &[Process]) -> Self {
        let logarithms: Vec<_> = processes.iter().map(|process| process.time.ln()).collect();
        let count = processes.len() as f64;
        let sampling = processes.iter().map(|process| (process.error / count).powi(2)).sum();
        Self { count, mean: mean(&logarithms), variance: variance(&logarithms), sampling }
    }

    fn pooled(&self, other: &Self) -> f64 {
        let squares = (self.count - 1.0) * self.variance + (other.count - 1.0) * other.variance;
        squares / (self.count + other.count - 2.0).max(1.0)
    }
}

/// The same for processes that ran in pairs, which cancels what both of a pair suffered.
pub fn paired(a: &[Process], b: &[Process]) -> Option<Interval> {
    geometric_mean(&a.iter().zip(b).map(|(a, b)| b.time / a.time).collect::<Vec<_>>())
}

/// Of two or more positive values.
pub fn geometric_mean(values: &[f64]) -> Option<Interval> {
    let logarithms: Vec<_> = values.iter().map(|value| value.ln()).collect();
    let count = values.len() as f64;
    (count >= 2.0 && logarithms.iter().all(|logarithm| logarithm.is_finite()))
        .then(|| Interval::from_logarithm(mean(&logarithms), student(variance(&logarithms) / count, count - 1.0)))
}

fn student(variance: f64, freedom: f64) -> f64 {
    if variance > 0.0 { StudentsT::ppf(0.975, freedom) * variance.sqrt() } else { 0.0 }
}

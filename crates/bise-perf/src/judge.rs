//! Weighs one result's times against another's, with a timing for each run, and says what the verdict rests on.

use crate::changes::ROUNDING;
use crate::record::Timing;
use crate::stats::{self, ASSUMED_NOISE, Interval, Verdict, Z};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// Device time for stencils that have it, and else wall time.
    #[default]
    Auto,
    Wall,
    Device,
    Host,
}

impl Measure {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Measure::Auto | Measure::Wall => "wall",
            Measure::Device => "device",
            Measure::Host => "host",
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The slowdown, as a share, beyond which a slower result is a regression.
    pub threshold: f64,
    /// The user's figure for `ASSUMED_NOISE`. With it, bare means get an interval too.
    pub noise: Option<f64>,
    pub measure: Measure,
    /// The runs alternated, so that the n-th of each side belong together.
    pub paired: bool,
    /// Patterns for the results' names. Without any, all results count.
    pub only: Vec<String>,
    /// A comparison that is inconclusive says so.
    pub strict: bool,
    /// A comparison says what changed in each program.
    pub why: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            threshold: 0.05,
            noise: None,
            measure: Measure::Auto,
            paired: false,
            only: vec![],
            strict: false,
            why: false,
        }
    }
}

impl Rules {
    pub(crate) fn admits(&self, name: &str) -> bool {
        let fits = |pattern: &String| {
            // Brackets are part of names.
            let pattern = pattern.split('*').map(glob::Pattern::escape).collect::<Vec<_>>().join("*");
            glob::Pattern::new(&format!("*{}*", pattern.trim_matches('*'))).is_ok_and(|pattern| pattern.matches(name))
        };
        self.only.is_empty() || self.only.iter().any(fits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The interval comes from how the runs differ.
    Runs,
    /// The interval comes from the samples, and from an assumed difference between runs.
    AssumedNoise,
    /// There is no interval. A difference is shown only if the two ranges lie apart.
    MeanOnly,
    /// Both sides are estimates, which have no noise. The last of each counts.
    Estimates,
    /// A time is zero, so that there is no ratio.
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Judgement {
    pub a: f64,
    pub b: f64,
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    pub regression: bool,
    pub basis: Basis,
}

impl Judgement {
    /// Whether a slowdown beyond the threshold is either shown or ruled out.
    pub(crate) fn is_conclusive(&self, rules: &Rules) -> bool {
        let is_within = self.high.is_some_and(|high| high <= 1.0 + rules.threshold);
        self.regression || is_within || self.basis == Basis::Estimates || self.verdict == Verdict::Faster
    }
}

/// Neither side may be empty.
pub fn judge(a: &[&Timing], b: &[&Timing], rules: &Rules) -> Judgement {
    // A mean is set against a mean, since a median would leave out the slow calls that it includes.
    let by_mean = a.iter().chain(b).any(|timing| timing.median().is_none());
    let [time_a, time_b] = [a, b].map(|side| typical(side, by_mean));
    let (verdict, basis) = (Verdict::NoDifferenceShown, Basis::Zero);
    let unjudged =
        Judgement { a: time_a, b: time_b, ratio: None, low: None, high: None, verdict, regression: false, basis };
    let [Some(x), Some(y)] = [a, b].map(|side| side.iter().map(|run| run.process(by_mean)).collect::<Option<Vec<_>>>())
    else {
        return unjudged;
    };

    if a.iter().chain(b).all(|timing| timing.is_estimate()) {
        return between_estimates(x[x.len() - 1].time, y[y.len() - 1].time, rules);
    }
    let noise = rules.noise.unwrap_or(ASSUMED_NOISE);
    let is_bare = |side: &[&Timing]| side.iter().any(|timing| !timing.has_spread());
    // The other side's runs say nothing about how a bare mean, from another kind of measurement, varies.
    let bare_runs = [a, b].into_iter().filter(|side| is_bare(side)).map(<[_]>::len).max();
    let (interval, basis) = if stats::measures_noise(a.len(), b.len()) && bare_runs != Some(1) {
        (if rules.paired { stats::paired(&x, &y) } else { stats::between(&x, &y, noise) }, Basis::Runs)
    } else if bare_runs.is_none() || rules.noise.is_some() {
        (Some(stats::assuming(&x, &y, noise)), Basis::AssumedNoise)
    } else {
        (None, Basis::MeanOnly)
    };
    let ratio = time_b / time_a;
    let verdict = interval.or_else(|| ratio_of_ranges(a, b, noise)).map_or(verdict, |found| found.verdict());
    let regression = verdict == Verdict::Slower && ratio > 1.0 + rules.threshold;
    let (low, high) = interval.map(|interval| (interval.low, interval.high)).unzip();
    Judgement { ratio: Some(ratio), low, high, verdict, regression, basis, ..unjudged }
}

fn between_estimates(a: f64, b: f64, rules: &Rules) -> Judgement {
    let ratio = b / a;
    let verdict = Interval { value: ratio, low: ratio - ROUNDING, high: ratio + ROUNDING }.verdict();
    let regression = ratio > 1.0 + rules.threshold + ROUNDING;
    Judgement { a, b, ratio: Some(ratio), low: None, high: None, verdict, regression, basis: Basis::Estimates }
}

/// The geometric mean over the runs.
pub(crate) fn typical(runs: &[&Timing], by_mean: bool) -> f64 {
    let times: Vec<_> = runs.iter().map(|timing| timing.centre(by_mean)).collect();
    stats::geometric_mean(&times).map_or_else(|| stats::mean(&times), |mean| mean.value)
}

/// The most and the least that one call can differ from another, with room for the noise between runs.
fn ratio_of_ranges(a: &[&Timing], b: &[&Timing], noise: f64) -> Option<Interval> {
    let [a, b] = [a, b].map(|side| envelope(side.iter().map(|timing| timing.range())));
    let ((a, b), room) = (a.zip(b)?, (Z * noise * 2f64.sqrt()).exp());
    Some(Interval { value: f64::NAN, low: b.0 / a.1 / room, high: b.1 / a.0 * room })
}

/// None if any range is.
pub(crate) fn envelope(mut ranges: impl Iterator<Item = Option<(f64, f64)>>) -> Option<(f64, f64)> {
    ranges.try_fold((f64::INFINITY, 0.0), |all, range| range.map(|(low, high)| (low.min(all.0), high.max(all.1))))
}

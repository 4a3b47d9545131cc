//! One result over its runs, with the changes marked.
//!
//! Each run is judged as `compare` would, against the runs before it since the last change. So a lasting step is marked
//! once, where it began.

use crate::judge::{Measure, Rules, judge};
use crate::record::{Record, Timing};
use crate::series::Point;
use crate::stats::Verdict;

/// The most runs that a run is judged against.
const BASELINE: usize = 8;

pub struct Trend<'a> {
    pub steps: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub record: &'a Record,
    pub timing: &'a Timing,
    /// The ratio to the runs before, if a change beyond the threshold is shown.
    pub change: Option<f64>,
}

impl<'a> Trend<'a> {
    pub fn of(points: &'a [Point<'a>], measure: Measure, rules: &Rules) -> Self {
        let mut baseline: Vec<&Timing> = vec![];
        let mut steps = vec![];
        for point in points.iter().filter(|point| point.result.fault().is_none()) {
            let Some(timing) = point.result.timing(measure) else { continue };
            let before = &baseline[baseline.len().saturating_sub(BASELINE)..];
            let change = (!before.is_empty()).then(|| judge(before, &[timing], rules)).and_then(|found| {
                let has_improved =
                    found.verdict == Verdict::Faster && found.ratio < Some(1.0 / (1.0 + rules.threshold));
                found.ratio.filter(|_| found.regression || has_improved)
            });
            if change.is_some() {
                baseline.clear();
            }
            baseline.push(timing);
            steps.push(Step { record: point.record, timing, change });
        }
        Self { steps }
    }

    /// The last change, if it was for the worse, and is not the return from one unusually fast run.
    pub fn standing_regression(&self) -> Option<(&'a Record, f64)> {
        let (at, ratio) = self.steps.iter().enumerate().rev().find_map(|(at, step)| Some((at, step.change?)))?;
        let is_return = self.steps[at - 1].change.is_some_and(|before| (before * ratio).ln().abs() < ratio.ln() / 2.0);
        (ratio > 1.0 && !is_return).then_some((self.steps[at].record, ratio))
    }
}

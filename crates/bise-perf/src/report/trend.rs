//! One result over its runs, with the changes marked.
//!
//! Each run is judged as `compare` would, against the runs before it since the last change. So a lasting step is marked
//! once, where it began.

use crate::changes;
use crate::judge::{Measure, Rules, judge};
use crate::record::{Record, Timing};
use crate::series::Point;
use crate::stats::Verdict;

/// The most runs that a run is judged against.
const BASELINE: usize = 8;

pub struct Trend<'a> {
    pub runs: Vec<Run<'a>>,
    /// Where a slowdown that has not been made up began, and its ratio.
    pub standing_regression: Option<(&'a Record, f64)>,
}

pub struct Run<'a> {
    pub record: &'a Record,
    pub timing: &'a Timing,
    /// The ratio to the runs before, if a change beyond the threshold is shown.
    pub change: Option<f64>,
    /// How its work or its kernels differ from those of the run before, if they do.
    pub cause: Option<String>,
}

impl<'a> Trend<'a> {
    pub fn of(points: &'a [Point<'a>], measure: Measure, rules: &Rules) -> Self {
        let mut baseline: Vec<&Timing> = vec![];
        let mut runs = vec![];
        let mut previous = None;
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
            let changes = previous.replace(point).map(|before| changes::between(&before.result, &point.result));
            let cause = changes.filter(|found| !found.is_empty()).map(|found| changes::headlines(&found));
            runs.push(Run { record: point.record, timing, change, cause });
        }
        Self { standing_regression: standing_regression(&runs, rules), runs }
    }
}

/// Judges the present level against the one before the last regression, since an improvement may make up only part.
fn standing_regression<'a>(runs: &[Run<'a>], rules: &Rules) -> Option<(&'a Record, f64)> {
    let levels = Vec::from_iter(runs.chunk_by(|_, next| next.change.is_none()));
    let at = levels.iter().rposition(|level| level[0].change > Some(1.0))?;
    // One unusually fast run is no level to return to.
    let is_dip = matches!(levels[at - 1], [only] if only.change.is_some_and(|ratio| ratio < 1.0));
    let before = levels[at - 1 - usize::from(is_dip)];
    let now = levels[levels.len() - 1];
    // The regression was shown when it was marked, which one wild run after it must not undo.
    if at == levels.len() - 1 && !is_dip {
        return Some((now[0].record, now[0].change?));
    }
    let [before, now] =
        [before, now].map(|level| Vec::from_iter(level.iter().rev().take(BASELINE).map(|run| run.timing)));
    let found = judge(&before, &now, rules);
    Some((levels[at][0].record, found.ratio.filter(|_| found.regression)?))
}

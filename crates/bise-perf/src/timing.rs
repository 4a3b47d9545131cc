//! What can be said about one run's time, whether its samples were kept or only a summary.

use crate::record::{Summary, Timing};
use crate::stats::{self, Process, Z};

impl Timing {
    pub(crate) fn median(&self) -> Option<f64> {
        match self {
            Timing::Samples(samples) => stats::quantile(samples, 0.5),
            Timing::Summary(summary) => summary.median,
        }
    }

    /// The median, or the mean. If the one asked for is not known, the other.
    pub(crate) fn centre(&self, by_mean: bool) -> f64 {
        let mean = match self {
            Timing::Samples(samples) => Some(stats::mean(samples)),
            Timing::Summary(summary) => summary.mean,
        };
        if by_mean { mean.or_else(|| self.median()) } else { self.median().or(mean) }.unwrap_or_default()
    }

    pub(crate) fn is_estimate(&self) -> bool {
        matches!(self, Timing::Summary(summary) if summary.estimated)
    }

    /// Whether it is known how the calls scatter, which an interval needs.
    pub(crate) fn has_spread(&self) -> bool {
        match self {
            Timing::Samples(samples) => samples.len() > 1,
            Timing::Summary(summary) => summary.stddev.or(summary.iqr).is_some() && summary.count > Some(1),
        }
    }

    /// None if the time is zero.
    pub(crate) fn process(&self, by_mean: bool) -> Option<Process> {
        let time = Some(self.centre(by_mean)).filter(|time| *time > 0.0)?;
        let error = match self {
            Timing::Samples(samples) if by_mean => (stats::variance(samples) / samples.len() as f64).sqrt(),
            Timing::Samples(samples) => return Process::of(samples),
            Timing::Summary(summary) => standard_error(summary, by_mean).hypot(summary.resolution.unwrap_or(0.0) / 2.0),
        };
        Some(Process { time, error: error / time, drift: 0.0 })
    }

    /// From the fastest call to the slowest, or else the bounds that the file gave.
    pub(crate) fn range(&self) -> Option<(f64, f64)> {
        match self {
            Timing::Samples(samples) if samples.len() < 2 => None,
            Timing::Samples(samples) => stats::quantile(samples, 0.0).zip(stats::quantile(samples, 1.0)),
            Timing::Summary(Summary { count: Some(0 | 1), .. }) => None,
            Timing::Summary(summary) => {
                let (low, high) = summary.min.zip(summary.max).or(summary.lower.zip(summary.upper))?;
                let rounding = summary.resolution.unwrap_or(0.0);
                (low..=high).contains(&self.centre(false)).then_some(((low - rounding).max(0.0), high + rounding))
            }
        }
    }

    /// The 95 % interval of the centre where there is one, and else the range.
    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        match self {
            Timing::Samples(samples) => stats::median(samples).map(|median| (median.low, median.high)),
            Timing::Summary(summary) if self.has_spread() => {
                let (centre, half) = (self.centre(false), Z * standard_error(summary, summary.median.is_none()));
                Some(((centre - half).max(0.0), centre + half))
            }
            Timing::Summary(summary) => {
                let given = summary.min.zip(summary.max).or(summary.lower.zip(summary.upper));
                given.filter(|(low, high)| (low..=high).contains(&&self.centre(false)))
            }
        }
    }

    pub(crate) fn count(&self) -> Option<u64> {
        match self {
            Timing::Samples(samples) => Some(samples.len() as u64),
            Timing::Summary(summary) => summary.count,
        }
    }

    pub(crate) fn divide(&mut self, by: f64) {
        match self {
            Timing::Samples(samples) => samples.iter_mut().for_each(|sample| *sample /= by),
            Timing::Summary(Summary { mean, median, stddev, iqr, min, max, lower, upper, resolution, .. }) => {
                let times = [mean, median, stddev, iqr, min, max, lower, upper, resolution];
                times.into_iter().flatten().for_each(|time| *time /= by);
            }
        }
    }
}

/// Zero if the summary does not tell. The factors are those of a normal distribution.
fn standard_error(summary: &Summary, by_mean: bool) -> f64 {
    let robust = summary.iqr.map(|iqr| iqr / 1.349);
    let spread = if by_mean { summary.stddev.or(robust) } else { robust.or(summary.stddev).map(|sd| 1.253 * sd) };
    spread.unwrap_or(0.0) / (summary.count.unwrap_or(1).max(1) as f64).sqrt()
}

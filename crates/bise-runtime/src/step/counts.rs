//! Counts what plans have done in this process. A plan that is made but never followed counts for nothing.

use super::plans::{Branch, Seen};
use crate::statistics::Counter;
use bise_step::Decision;

/// A plan's decisions count each time that it is followed to its end.
pub static FUSED: Counter = Counter::new();
pub static RECOMPUTED: Counter = Counter::new();
pub static DROPPED: Counter = Counter::new();
/// Programs that ran late, because a sequence went on otherwise than its plan.
pub static OWED: Counter = Counter::new();
/// Sequences that went on by another plan than the one that they began with.
pub static BRANCHES: Counter = Counter::new();
/// Launches that neither a look nor the return asked for.
pub static HEAD_STARTS: Counter = Counter::new();

/// What goes up by one when the edge for these of a branch's events is followed.
pub(super) fn of_edge(
    branch: &Branch,
    events: std::ops::Range<usize>,
    decisions: &[Decision],
) -> Vec<&'static Counter> {
    let mut counters = Vec::new();
    if events.start == 0 && !branch.before.is_empty() {
        counters.extend(branch.node.owed.iter().map(|_| &OWED).chain([&BRANCHES]));
    }
    match branch.after[events.end - 1] {
        Seen::Call { .. } => counters.push(&HEAD_STARTS),
        Seen::Look(_) => {}
        Seen::End(_) => counters.extend(decisions.iter().map(|decision| match decision {
            Decision::Fused { .. } => &FUSED,
            Decision::Recomputed { .. } => &RECOMPUTED,
            Decision::Dropped { .. } => &DROPPED,
        })),
    }
    counters
}

//! Counts what plans have done in this process. A plan that is made but never followed counts for nothing.

use crate::statistics::Counter;

/// A plan's decisions count each time that it is followed to its end.
pub static FUSED: Counter = Counter::new();
pub static REPEATED: Counter = Counter::new();
pub static BATCHED: Counter = Counter::new();
pub static RECOMPUTED: Counter = Counter::new();
pub static DROPPED: Counter = Counter::new();
/// Programs that ran late, because a sequence went on otherwise than its plan.
pub static OWED: Counter = Counter::new();
/// Sequences that went on by another plan than the one that they began with.
pub static BRANCHES: Counter = Counter::new();
/// Launches that neither a look nor the return asked for.
pub static HEAD_STARTS: Counter = Counter::new();

//! Timelines of host and device activity, and their comparison.

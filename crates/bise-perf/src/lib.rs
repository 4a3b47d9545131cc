//! Benchmark records, their statistics, readers and reports.

pub mod history;
pub mod record;
pub mod stats;
pub mod text;
pub mod units;
mod validate;

/// An error is a sentence for the user that names the cause.
pub type Result<T> = std::result::Result<T, String>;

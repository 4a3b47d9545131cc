//! Benchmark records, their statistics, readers and reports.
//!
//! `read` and `select` find records, `series` lines up their results, and `judge` weighs one result's times against
//! another's. `compare`, `report` and `bencher` build on those.

pub mod bencher;
mod changes;
pub mod compare;
pub mod draft;
pub mod history;
pub mod judge;
pub mod lines;
mod programs;
pub mod read;
pub mod record;
pub mod report;
pub mod select;
mod series;
pub mod show;
pub mod stats;
pub mod text;
mod timing;
mod validate;

/// An error is a sentence for the user that names the cause.
pub type Result<T> = std::result::Result<T, String>;

//! Differential testing: random programs, data and schedules, run on each engine and compared with the interpreter.
//!
//! [`generate`] makes a [`Case`] from a seed, [`check`] runs it, and [`shrink`] makes a failing one small.
//! A [`Script`] does the same for sequences of calls, which run as whole steps and are compared with plain execution.

mod case;
mod check;
mod data;
mod expressions;
mod foreign;
mod generate;
mod image;
mod layouts;
mod memory;
mod sequences;
mod shrink;

pub use case::Case;
pub use check::{Outcome, Runner, check, interpreted};
pub use data::percent_extreme;
pub use foreign::Foreign;
pub use generate::{Size, generate};
pub use sequences::Script;
pub use shrink::shrink;

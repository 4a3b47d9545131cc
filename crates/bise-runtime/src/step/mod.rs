//! Whole steps: records a function's calls, and runs them by plans that are made once for each sequence.

mod batch;
mod buffers;
pub mod counts;
mod plans;
mod recording;
mod run;
mod shadow;

pub use plans::Steps;
pub use recording::{Call, Ending, Recording, Unplanned};

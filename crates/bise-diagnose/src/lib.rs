//! Reads Nsight Compute profiles and compiler output, and names a kernel's limits.

mod answer;
mod names;
pub mod ncu;
pub mod resources;

pub use answer::Answer;
pub use bise_machine::occupancy::{self, Occupancy};

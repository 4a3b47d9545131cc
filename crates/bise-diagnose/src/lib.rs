//! Reads Nsight Compute profiles and compiler output, and names a kernel's limits.

mod names;
pub mod ncu;
mod page;
pub mod resources;

pub use bise_machine::occupancy::{self, Occupancy};
pub use page::Answer;

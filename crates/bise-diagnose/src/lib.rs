//! Reads Nsight Compute profiles and compiler output, and names a kernel's limits.

pub mod occupancy;

pub use occupancy::{Occupancy, occupancy};

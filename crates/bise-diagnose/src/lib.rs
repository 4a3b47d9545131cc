//! Reads Nsight Compute profiles and compiler output, and names a kernel's limits.

mod names;
pub mod ncu;
pub mod resources;

pub use bise_machine::occupancy::{self, Occupancy};

/// Of the JSON. Keys may be added without raising it.
const VERSION: u32 = 1;

/// An answer in words, and the same for programs.
pub struct Answer {
    pub page: bise_report::Page,
    pub data: serde_json::Value,
}
